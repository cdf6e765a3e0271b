"""A Hugging Face Hub on loopback, with its CDN and its faults.

    with MockHub({"acme/tiny": folder}, delay=0.05) as hub:
        hub.faults.ignore_range = True
        run(..., env={**os.environ, **hub.environment()})
        assert len(hub.log) < 10

Files are read from the folders by range, so sparse files of any size cost nothing. As on the Hub, weights
redirect to a signed address on a second origin, and small files to a relative one. The CDN also serves
`/files/owner/name/path` as a plain web server would.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import hashlib
import io
import json
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

LARGE_FILE_ENDINGS = (".safetensors", ".gguf", ".bin", ".pt", ".pth", ".onnx")
SEND_BYTES = 256 * 1024
RESOLVE = re.compile(r"(?:/datasets)?/([^/]+/[^/]+)/(?:resolve|raw)/([^/]+)/(.+)")
RESOLVE_CACHE = re.compile(r"/api/resolve-cache/(?:models|datasets)/([^/]+/[^/]+)/([^/]+)/(.+)")
API = re.compile(r"/api/(?:models|datasets)/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?")
CDN = re.compile(r"/(signed|files)/([^/]+/[^/]+)/(.+)")


@dataclass
class Request:
    server: str  # "hub" or "cdn"
    connection: int
    method: str
    path: str  # still percent-encoded
    query: dict[str, str]
    headers: dict[str, str]  # names in lower case
    status: int = 0
    sent_bytes: int = 0
    filters: list[str] = field(default_factory=list)  # of a search, which may repeat the key

    @property
    def first_byte(self) -> int:
        return int(self.headers.get("range", "bytes=0-").removeprefix("bytes=").split("-")[0])


@dataclass
class Reply:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    file: tuple[Path, int, int] | None = None  # path, offset and length, in place of `body`


@dataclass
class Injection:
    """Spoils the next `times` requests that `when` accepts."""

    when: Callable[[Request], bool]
    times: int = 1
    reply: Reply | None = None  # sent in place of the real one
    stall: float = 0  # seconds of silence first
    cut_after: int | None = None  # bytes of the body sent before the connection closes
    flip: int | None = None  # the offset in the file of a byte that arrives changed
    trickle: float = 0  # seconds between one byte of the file and the next


@dataclass
class Faults:
    no_api: bool = False  # a mirror with only /resolve/
    no_sizes: bool = False  # the API ignores blobs=true, so files must be listed page by page
    no_commit_header: bool = False
    no_error_codes: bool = False
    no_head: bool = False
    no_redirects: bool = False
    ignore_range: bool = False
    max_range_bytes: int | None = None  # longer ranges are answered in part
    signature_uses: int | None = None  # a signed address expires after this many requests
    moved_to: str | None = None  # everything is a 308 to this endpoint
    gated: bool = False
    private: bool = False
    page_size: int = 1000
    etag: str | None = None  # a format of a file's `time` and `size`, in place of a hash


def refusal(status: int, code: str = "", message: str = "") -> Reply:
    headers = {"X-Error-Code": code, "X-Error-Message": message}
    return Reply(status, {name: value for name, value in headers.items() if value}, message.encode())


def json_reply(value: object) -> Reply:
    return Reply(200, {"Content-Type": "application/json"}, json.dumps(value).encode())


def made_up_hash(text: str, digits: int) -> str:
    """Stands for a commit or an ETag. Hashing the content would take hours on a sparse file."""
    return hashlib.sha256(text.encode()).hexdigest()[:digits]


class MockHub:
    TOKEN = "hf_mockTokenWithAccess"
    TOKEN_WITHOUT_ACCESS = "hf_mockTokenWithoutAccess"

    def __init__(self, repos: Mapping[str, Path] | None = None, delay: float = 0) -> None:
        self.repos = dict(repos or {})
        self.delay = delay  # seconds added to each request
        self.branches = {"main"}
        self.sha256: dict[str, str] = {}  # what the listing publishes, by path
        self.git_ids: dict[str, str] = {}  # likewise
        self.quants: dict[str, list[dict[str, Any]]] = {}  # by base model, each with id, downloads and tags
        self.faults = Faults()
        self.injections: list[Injection] = []
        self.log: list[Request] = []
        self.url = self.cdn_url = ""
        self._signatures: list[tuple[str | None, int]] = []  # the Range each is tied to, and its uses
        self._connections = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._servers: list[asyncio.Server] = []

    def __enter__(self) -> MockHub:
        self.url, self.cdn_url = (self._loop.run_until_complete(self._listen(s)) for s in ("hub", "cdn"))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def commit(self, repo: str) -> str:
        return made_up_hash(repo, 40)

    def publish_hashes(self) -> None:
        """Lists every file's real hash, as the Hub does. That is too slow for sparse files."""
        for repo, root in self.repos.items():
            for path, size in self._files(repo):
                content = (root / path).read_bytes()
                if path.endswith(LARGE_FILE_ENDINGS):
                    self.sha256[path] = hashlib.sha256(content).hexdigest()
                else:
                    self.git_ids[path] = hashlib.sha1(b"blob %d\0" % size + content).hexdigest()

    def open_file(self, path: Path) -> io.RawIOBase:
        return path.open("rb", buffering=0)

    def weight_bytes_sent(self) -> int:
        return sum(request.sent_bytes for request in self.log if request.path.endswith(LARGE_FILE_ENDINGS))

    def environment(self) -> dict[str, str]:
        """Points a client here, and keeps the user's token and proxy out of it."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": "",
            "HUGGING_FACE_HUB_TOKEN": "",
            "HF_TOKEN_PATH": "/dev/null",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "no_proxy": "127.0.0.1",
        }

    async def _listen(self, name: str) -> str:
        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._connections += 1
            ended = (ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError)
            with contextlib.closing(writer), contextlib.suppress(*ended):
                await self._converse(name, self._connections, reader, writer)

        server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
        self._servers.append(server)
        return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"

    async def _close(self) -> None:
        for server in self._servers:
            server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _converse(
        self, server: str, connection: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        while True:
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
            method, target, _ = first.split(" ")
            headers = {name.lower(): value.strip() for name, _, value in (h.partition(":") for h in lines)}
            await reader.readexactly(int(headers.get("content-length", 0)))
            url = urlsplit(target)
            request = Request(server, connection, method, url.path, dict(parse_qsl(url.query)), headers)
            request.filters = [value for key, value in parse_qsl(url.query) if key == "filter"]
            self.log.append(request)
            injection = self._take_injection(request)
            await asyncio.sleep(self.delay + injection.stall)
            reply = injection.reply or (self._hub(request) if server == "hub" else self._cdn(request))
            await self._send(request, reply, writer, injection)
            if injection.cut_after is not None:
                return

    def _take_injection(self, request: Request) -> Injection:
        for injection in self.injections:
            if injection.times > 0 and injection.when(request):
                injection.times -= 1
                return injection
        return Injection(bool)

    async def _send(
        self, request: Request, reply: Reply, writer: asyncio.StreamWriter, injection: Injection
    ) -> None:
        cut_after = injection.cut_after
        request.status = reply.status
        length = reply.file[2] if reply.file else len(reply.body)
        headers = {**reply.headers, "Content-Length": str(length)}
        if self.faults.no_commit_header:
            headers.pop("X-Repo-Commit", None)
        if self.faults.no_error_codes:
            headers = {name: value for name, value in headers.items() if not name.startswith("X-Error")}
        lines = [f"HTTP/1.1 {reply.status} -", *(f"{name}: {value}" for name, value in headers.items())]
        writer.write("\r\n".join([*lines, "", ""]).encode())
        if request.method == "HEAD":
            return
        length = length if cut_after is None else min(length, cut_after)
        if not reply.file:
            request.sent_bytes = length
            writer.write(reply.body[:length])
            return
        with self.open_file(reply.file[0]) as file:
            file.seek(reply.file[1])
            while chunk := file.read(
                min(1 if injection.trickle else SEND_BYTES, length - request.sent_bytes)
            ):
                if injection.flip is not None and 0 <= (
                    at := injection.flip - file.tell() + len(chunk)
                ) < len(chunk):
                    chunk = chunk[:at] + bytes([chunk[at] ^ 1]) + chunk[at + 1 :]
                request.sent_bytes += len(chunk)
                writer.write(chunk)
                await writer.drain()
                await asyncio.sleep(injection.trickle)  # also lets a lost connection be noticed

    def _hub(self, request: Request) -> Reply:
        if self.faults.moved_to:
            query = "&".join(f"{name}={quote(value)}" for name, value in request.query.items())
            return Reply(308, {"Location": f"{self.faults.moved_to}{request.path}?{query}"})
        if request.method == "HEAD" and self.faults.no_head:
            return Reply(405)
        if found := RESOLVE_CACHE.fullmatch(request.path) or RESOLVE.fullmatch(request.path):
            repo, revision, path = map(unquote, found.groups())
            return self._refuse(request, repo, revision, True) or self._resolve(request, repo, path)
        if request.path == "/api/models" and not self.faults.no_api:
            return self._search(request)
        if (found := API.fullmatch(request.path)) and not self.faults.no_api:
            repo, route, revision = found.groups()
            answer = self._tree if route == "tree" else self._info
            return self._refuse(request, repo, unquote(revision or "main"), False) or answer(request, repo)
        return Reply(404)

    def _search(self, request: Request) -> Reply:
        if text := request.query.get("search"):
            return json_reply([{"id": repo} for repo in self.repos if text.lower() in repo.lower()])
        found = [
            entry
            for base, entries in self.quants.items()
            for entry in entries
            if set(request.filters) <= {f"base_model:quantized:{base}", *entry["tags"]}
        ]
        return json_reply(sorted(found, key=lambda entry: -entry["downloads"]))

    def _refuse(self, request: Request, repo: str, revision: str, wants_file: bool) -> Reply | None:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in ("", self.TOKEN, self.TOKEN_WITHOUT_ACCESS):
            return refusal(401, message="Invalid credentials in Authorization header")
        if repo not in self.repos or (self.faults.private and token != self.TOKEN):
            return refusal(404, "RepoNotFound") if token else refusal(401, message="Invalid username.")
        if self.faults.gated and wants_file and token != self.TOKEN:
            return refusal(403 if token else 401, "GatedRepo", f"Access to model {repo} is restricted.")
        if revision not in self.branches and revision != self.commit(repo):
            return refusal(404, "RevisionNotFound")
        return None

    def _files(self, repo: str) -> list[tuple[str, int]]:
        root = self.repos[repo]
        return sorted(
            (p.relative_to(root).as_posix(), p.stat().st_size) for p in root.rglob("*") if p.is_file()
        )

    def _info(self, request: Request, repo: str) -> Reply:
        sized = "blobs" in request.query and not self.faults.no_sizes
        siblings: list[dict[str, Any]] = [
            {"rfilename": path, **({"size": size} if sized else {})} for path, size in self._files(repo)
        ]
        for sibling in siblings:
            if sized and sibling["rfilename"] in self.sha256:
                sibling["lfs"] = {"sha256": self.sha256[sibling["rfilename"]]}
            if sized and sibling["rfilename"] in self.git_ids:
                sibling["blobId"] = self.git_ids[sibling["rfilename"]]
        return json_reply({"id": repo, "sha": self.commit(repo), "siblings": siblings})

    def _tree(self, request: Request, repo: str) -> Reply:
        files = self._files(repo)
        start = int(request.query.get("cursor", 0))
        end = start + self.faults.page_size
        entries: list[dict[str, Any]] = [
            {
                "type": "file",
                "path": path,
                "size": size,
                "oid": self.git_ids.get(path, made_up_hash(path, 40)),
            }
            | ({"lfs": {"oid": self.sha256[path]}} if path in self.sha256 else {})
            for path, size in files[start:end]
        ]
        reply = json_reply(entries)
        if end < len(files):
            reply.headers["Link"] = f'<{self.url}{request.path}?recursive=true&cursor={end}>; rel="next"'
        return reply

    def _find(self, repo: str, path: str) -> Path | None:
        if repo not in self.repos or path.startswith("/") or ".." in path.split("/"):
            return None
        return file if (file := self.repos[repo] / path).is_file() else None

    def _resolve(self, request: Request, repo: str, path: str) -> Reply:
        file = self._find(repo, path)
        if not file:
            reply = refusal(404, "EntryNotFound")
        elif self.faults.no_redirects or request.path.startswith(("/api/", f"/{repo}/raw/")):
            reply = self._serve(request, file)
        elif path.endswith(LARGE_FILE_ENDINGS):
            self._signatures.append((request.headers.get("range"), 0))
            target = f"{self.cdn_url}/signed/{repo}/{quote(path)}?Signature={len(self._signatures) - 1}"
            reply = Reply(302, {"Location": target, "X-Linked-Size": str(file.stat().st_size)})
            reply.headers["X-Linked-Etag"] = f'"{self.sha256.get(path, made_up_hash(path, 40))}"'
        else:
            target = f"/api/resolve-cache/models/{repo}/{self.commit(repo)}/{quote(path)}?etag=1"
            reply = Reply(307, {"Location": target})
        reply.headers["X-Repo-Commit"] = self.commit(repo)
        return reply

    def _cdn(self, request: Request) -> Reply:
        found = CDN.fullmatch(request.path)
        if not found or not (file := self._find(found[2], unquote(found[3]))):
            return Reply(404)
        if found[1] == "signed":
            number = int(request.query["Signature"])
            tied_range, uses = self._signatures[number]
            self._signatures[number] = (tied_range, uses + 1)
            if tied_range not in (None, request.headers.get("range")):
                return Reply(403, body=b"Auth failed: invalid range")
            if self.faults.signature_uses is not None and uses >= self.faults.signature_uses:
                return Reply(403, body=b"Request has expired")
        return self._serve(request, file)

    def _serve(self, request: Request, file: Path) -> Reply:
        status = file.stat()
        size = status.st_size
        headers = {"ETag": f'"{made_up_hash(f"{file}{status.st_mtime_ns}", 40)}"'}
        if self.faults.etag is not None:
            headers = {"ETag": self.faults.etag.format(time=int(status.st_mtime), size=size)}
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("range", ""))
        if not asked or self.faults.ignore_range:
            return Reply(200, headers, file=(file, 0, size))
        start = int(asked[1])
        if start >= size:
            return Reply(416, {"Content-Range": f"bytes */{size}"})
        end = min(size, int(asked[2] or size) + 1, start + (self.faults.max_range_bytes or size))
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        return Reply(206, headers, file=(file, start, end - start))


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves folders as a Hub, and prints its HF_ENDPOINT.")
    parser.add_argument("repos", nargs="+", metavar="OWNER/NAME=FOLDER")
    parser.add_argument("--delay", type=float, default=0, help="seconds added to each request")
    arguments = parser.parse_args()
    repos = {name: Path(folder) for name, _, folder in (r.partition("=") for r in arguments.repos)}
    with MockHub(repos, arguments.delay) as hub, contextlib.suppress(KeyboardInterrupt):
        print(hub.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
