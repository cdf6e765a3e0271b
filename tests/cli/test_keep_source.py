import hashlib
import os

import pytest

from checkpoints import write_tiny_model
from mock_hub import MockHub

REPO = "acme/tiny"


@pytest.fixture
def hub(weigh, tmp_path):
    with MockHub({REPO: write_tiny_model(tmp_path / "repo")}) as mock:
        weigh.env |= {"HF_ENDPOINT": mock.url, "HF_HUB_CACHE": str(tmp_path / "hf")}
        yield mock


def test_the_original_is_stored_only_on_request_and_fetched_once(weigh, hub, tmp_path):
    weights = (tmp_path / "repo/model.safetensors").read_bytes()
    hub.sha256["model.safetensors"] = hashlib.sha256(weights).hexdigest()
    weigh.run("quantize", REPO, "--to", "Q8_0", "-o", tmp_path / "streamed.gguf")
    assert not (tmp_path / "hf").exists()

    hub.log.clear()
    weigh.run("quantize", REPO, "--to", "Q8_0", "-o", tmp_path / "kept.gguf", "--keep-source")
    assert len(weights) < sum(request.sent_bytes for request in hub.log) < 1.1 * len(weights)
    assert (tmp_path / "kept.gguf").read_bytes() == (tmp_path / "streamed.gguf").read_bytes()
    cache = tmp_path / "hf/models--acme--tiny"
    snapshot = cache / "snapshots" / (cache / "refs/main").read_text()
    assert sorted(os.listdir(snapshot)) == sorted(os.listdir(tmp_path / "repo"))
    assert os.readlink(snapshot / "model.safetensors") == f"../../blobs/{hub.sha256['model.safetensors']}"
    weigh.run("quantize", REPO, "--to", "Q4_0", "-o", tmp_path, env={"HF_HUB_OFFLINE": "1"})


def test_a_download_with_the_wrong_hash_is_not_kept(weigh, hub, tmp_path):
    hub.sha256["model.safetensors"] = "0" * 64
    assert "SHA-256" in weigh.error("quantize", REPO, "--to", "Q8_0", "-o", tmp_path, "--keep-source")
    assert list(tmp_path.glob("hf/**/model.safetensors")) == []
