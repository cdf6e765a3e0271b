"""The setting in which the release was recorded, and in which later ones are tried."""

import contextlib
import functools
import json
import os
import shlex
import subprocess
import sys
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mock_hub import Injection, MockHub, json_reply

RELEASED = Path(__file__).parent / "released"
ARCHIVE = RELEASED / "stored.tar.xz"

# What made the stored files. The tests repeat these commands.
PARTIAL_GGUF = "quantize acme/large --to Q8_0 -o {}/large.gguf"
PARTIAL_FOLDER = "quantize acme/large --to mlx-8bit -o {}/large"
CALIBRATION = "--calibrate text.txt --effort fast"
MEASURE = "--text text.txt --tokens 256 -c 64 --max-kld 9"
EVAL = f"eval acme/tiny acme/tiny-gguf {MEASURE}"
EVAL_WITH_CHECKS = f"{EVAL} --checks checks.jsonl"
SIZED = f"quantize acme/tiny --bits 6 {CALIBRATION} -o sized.gguf"


def released(name: str) -> Any:
    return json.loads((RELEASED / f"{name}.json").read_text())


@functools.cache
def archived() -> dict[str, bytes]:
    with tarfile.open(ARCHIVE) as archive:
        return {member.name: file.read() for member in archive if (file := archive.extractfile(member))}


def unpack(folder: Path, *prefixes: str) -> None:
    """Takes from the archive the files whose names start so."""
    for prefix in prefixes:
        names = [name for name in archived() if name.startswith(prefix)]
        assert names, f"nothing is stored under {prefix}"
        for name in names:
            path = folder / name.removeprefix("inputs/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archived()[name])


def encodings(output: dict[str, Any]) -> dict[str, str]:
    """Of a dry run's tensors. MLX stores every width as U32, so the bytes tell them apart."""
    return {tensor["name"]: f"{tensor['type']} {tensor['bytes']}" for tensor in output["tensors"]}


@dataclass
class Workplace:
    binary: Path
    folder: Path
    env: dict[str, str]
    hub: MockHub

    def run(self, line: str) -> subprocess.CompletedProcess[str]:
        words = [str(self.binary), *shlex.split(line.replace("$SERVER", self.hub.url))]
        return subprocess.run(
            words, capture_output=True, text=True, cwd=self.folder, env=self.env, timeout=300
        )

    def json(self, line: str) -> Any:
        result = self.run(f"{line} --json")
        assert result.returncode == 0, f"{line}: {result.stderr}"
        return json.loads(result.stdout)

    def fetched_bytes(self) -> int:
        """Of weight files, since the last call."""
        endings = (".safetensors", ".gguf")
        total = sum(request.sent_bytes for request in self.hub.log if request.path.endswith(endings))
        self.hub.log.clear()
        return total

    def use_engine(self) -> None:
        """Cache keys hold the engine's account of its build and the CPU, so a wrapper gives a fixed one."""
        engine = self.binary.with_name("weigh-engine")
        assert engine.exists(), f"{engine} is missing. Run scripts/test --all."
        words = shlex.join([sys.executable, "-I", str(RELEASED.parent / "pinned_engine.py"), str(engine)])
        wrapper = self.folder / "engine"
        wrapper.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        wrapper.chmod(0o755)
        self.env["WEIGH_ENGINE"] = str(wrapper)
        if peers := os.environ.get("WEIGH_PEERS"):  # for llama-server
            self.env["PATH"] += f":{peers}/bin"


def chat_server(name: str, answer: str, stall: float = 0) -> Injection:
    reply = json_reply({"choices": [{"message": {"content": answer}}]})
    return Injection(lambda request: request.path.startswith(f"/{name}/v1/"), 1000, reply, stall)


@contextlib.contextmanager
def open_workplace(binary: Path, folder: Path, env: Mapping[str, str]) -> Iterator[Workplace]:
    """Serves the models in `folder` as a Hub, where their identities do not depend on inodes and times."""
    repos = {f"acme/{name}": folder / name for name in ("tiny", "tiny-gguf", "large")}
    with MockHub(repos) as hub:
        hub.faults.no_redirects = True
        hub.injections += [chat_server("right", "4"), chat_server("wrong", "5")]
        own = {
            # Cache keys hold the endpoint, so that stays fixed and the mock, on any port, is its proxy.
            "HF_ENDPOINT": "http://127.0.0.1:1",
            "http_proxy": hub.url,
            "HOME": str(folder / "home"),
            "WEIGH_CACHE": str(folder / "cache"),
            "WEIGH_ENGINE": str(folder / "no-engine"),
        }
        yield Workplace(binary.resolve(), folder, {**env, **own}, hub)
