"""Work is never continued, nor shared out, on a source that may have become another."""

import os

import pytest

from checkpoints import contents, write_tiny_model
from mock_hub import Injection, MockHub, made_up_hash, refusal

REPO = "acme/tiny"


@pytest.fixture
def model(tmp_path):
    return write_tiny_model(tmp_path / "tiny", num_hidden_layers=12, tie_word_embeddings=True)


@pytest.fixture
def hub(weigh, model, tmp_path):
    with MockHub({REPO: model}) as mock:
        weigh.env |= {"HF_ENDPOINT": mock.url, "HF_HUB_CACHE": str(tmp_path / "hf")}
        yield mock


def change_in_secret(model):
    path = model / "model.safetensors"
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(200_000)
        file.write(bytes(4000))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def cut_off(weigh, hub, model, *command):
    late = (model / "model.safetensors").stat().st_size * 0.55
    hub.injections.append(Injection(lambda request: request.first_byte > late, 1000, refusal(410)))
    weigh.run(*command, status=3)
    hub.injections.clear()


@pytest.mark.parametrize("etag", ['"{time:x}-{size:x}"', '"{size:x}-{time:x}"', 'W/"abc"', ""])
def test_a_tag_that_says_nothing_of_the_content_resumes_nothing(weigh, hub, model, tmp_path, etag):
    hub.faults.etag = etag
    command = ["quantize", f"{hub.cdn_url}/files/{REPO}/", "--to", "Q8_0", "-o"]
    cut_off(weigh, hub, model, *command, tmp_path / "resumed.gguf")
    change_in_secret(model)
    for name in ("resumed.gguf", "fresh.gguf"):
        weigh.run(*command, tmp_path / name)
    assert (tmp_path / "resumed.gguf").read_bytes() == (tmp_path / "fresh.gguf").read_bytes()


@pytest.mark.parametrize("has_hash", [False, True])
def test_a_download_is_resumed_only_with_its_hash(weigh, hub, model, tmp_path, has_hash):
    if has_hash:
        hub.publish_hashes()
    command = ["quantize", REPO, "--to", "Q8_0", "--keep-source", "-o", tmp_path / "q.gguf"]
    cut_off(weigh, hub, model, *command)
    assert any(tmp_path.glob("hf/*/blobs/*.weigh-partial")) == has_hash
    weigh.run(*command)
    (kept,) = tmp_path.glob("hf/*/snapshots/*/model.safetensors")
    assert kept.read_bytes() == (model / "model.safetensors").read_bytes()


@pytest.mark.parametrize("digits", [40, 64])
def test_a_part_needs_a_commit(weigh, hub, tmp_path, monkeypatch, digits):
    commit = made_up_hash(REPO, digits)
    monkeypatch.setattr(hub, "commit", lambda _: commit)
    part = ["--to", "Q8_0", "--split-size", "1MB", "--part", "1/2", "-o"]
    assert f"--revision {commit}" in weigh.error("quantize", REPO, *part, f"{tmp_path}/a/", status=2)
    address = f"{hub.cdn_url}/files/{REPO}/"
    assert "--allow unpinned" in weigh.error("quantize", address, *part, f"{tmp_path}/a/", status=2)
    assert not (tmp_path / "a").exists()

    assert weigh.json("quantize", REPO, *part, f"{tmp_path}/a/", "--allow", "unpinned")["revision"] == commit
    assert all(commit in request.path for request in hub.log if "/resolve/" in request.path)
    weigh.run("quantize", f"{REPO}@{commit}", *part, f"{tmp_path}/b/")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
