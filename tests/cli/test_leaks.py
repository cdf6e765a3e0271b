"""Secrets and local paths stay out of messages, pages, plain HTTP and other programs' arguments."""

import contextlib
import http.client
import json
import re
import signal
import stat
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from checkpoints import write_tiny_model
from mock_hub import MockHub

SIGNED = "http://me:SECRET@127.0.0.1:1/a/my file?sig=SECRET/SECRET"


@pytest.mark.parametrize(
    "option", ["--imatrix", "--recipe", "--chat-template", "--lora", "--calibrate", "--to", "--unknown", ""]
)
def test_no_message_repeats_a_secret(weigh, tmp_path, option):
    model = write_tiny_model(tmp_path / "model")
    words = [*([] if option == "--recipe" else ["--to", "Q8_0"]), *option.split(), SIGNED]
    result = weigh.run("quantize", model, *words, cwd=tmp_path, status=(2, 3), env={"WEIGH_PATIENCE": "1"})
    assert "secret" not in result.stderr.lower()


def test_a_page_names_no_folder(weigh, tmp_path):
    private = tmp_path / "Ann's private folder"
    first, second = (write_tiny_model(private / owner / "tiny") for owner in ("hidden", "unseen"))
    weigh.run("quantize", first, "--to", "Q8_0", "-o", private / "q.gguf")
    (second / "config.json").write_text("{")
    weigh.run("view", first, f"{second}/", private / "q.gguf", "hidden/tiny", "-o", "page.html", cwd=private)
    data = re.search(r'id="data">(.*?)</script>', (private / "page.html").read_text(), re.S)[1]
    assert not re.findall(rf".{{0,40}}(?:{tmp_path.name}|private|hidden/|unseen)", data)
    assert len({model["source"] for model in json.loads(data)["models"]}) == 4


def test_the_token_does_not_leave_the_machine_in_the_clear(weigh, tmp_path):
    # The mock is the proxy, so that nothing is sent to the mirror's name.
    with MockHub({"acme/tiny": write_tiny_model(tmp_path / "tiny")}) as hub:
        hub.faults.private = hub.faults.no_redirects = True
        env = {"HF_TOKEN": MockHub.TOKEN, "HF_ENDPOINT": "http://mirror.invalid", "http_proxy": hub.url}
        assert "WEIGH_TOKEN_OVER_HTTP" in weigh.error("acme/tiny", env=env)
        weigh.error("acme/tiny", env=env | {"HF_ENDPOINT": "http://127.0.0.1:1"})
        assert hub.log and not any("authorization" in request.headers for request in hub.log)
        weigh.run("acme/tiny", env=env | {"WEIGH_TOKEN_OVER_HTTP": "1"})


@contextlib.contextmanager
def serving(weigh, folder):
    """Gives the address, and the argument that the browser got."""
    browser = folder / "browser"
    browser.write_text('#!/bin/sh\necho "$1" >argument\n')
    browser.chmod(0o755)
    subprocess.run(["mkfifo", folder / "argument"], check=True)
    env = weigh.env | {"BROWSER": str(browser)}
    words = [weigh.binary, "view", "phi-4", "--serve"]
    with subprocess.Popen(words, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip(), (folder / "argument").read_text().strip()
        finally:
            server.send_signal(signal.SIGINT)


def test_the_browser_gets_the_key_from_a_private_file(weigh, tmp_path):
    with serving(weigh, tmp_path) as (address, argument):
        link = Path(argument)
        assert address.partition("key=")[2] not in argument
        assert f"url={address}" in link.read_text()
        assert stat.S_IMODE(link.parent.stat().st_mode) == 0o700
    assert not link.parent.exists()


def test_the_servers_limit_holds_for_a_chunked_body(weigh, tmp_path):
    order = json.dumps({"command": "fit", "source": "phi-4", "options": {"gpu": "4090"}}).encode()
    with serving(weigh, tmp_path) as (address, _):
        url = urlsplit(address)

        def status(method, path, spaces):
            with contextlib.closing(http.client.HTTPConnection(url.netloc)) as connection:
                with contextlib.suppress(ConnectionError):
                    connection.request(method, f"{path}?{url.query}", iter([order, b" " * spaces]))
                return connection.getresponse().status

        assert status("POST", "/jobs", 60_000) == 200
        assert [status("POST", path, 70_000) for path in ("/jobs", "/jobs/1/cancel", "/other")] == [413] * 3
        assert status("PUT", "/jobs", 70_000) == 403
