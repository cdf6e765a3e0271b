"""Jobs share the cache and a folder without harm, and a damaged download does not enter it."""

import json
import os
import subprocess

import pytest

from checkpoints import write_tiny_model
from mock_hub import Injection, MockHub

SHORT = ["--tokens", "1024", "--max-kld", "100"]


@pytest.fixture
def tiny(tmp_path):
    return write_tiny_model(tmp_path / "tiny")


def test_two_jobs_at_once_both_finish(weigh, tiny, tmp_path):
    with MockHub({"acme/tiny": tiny}, delay=0.1) as hub:
        weigh.env["HF_ENDPOINT"] = hub.url
        command = [
            weigh.binary,
            "pick",
            "acme/tiny",
            "--vram",
            "8",
            "--effort",
            "fast",
            *SHORT,
            "--json",
            "-o",
        ]
        jobs = [
            subprocess.Popen([*command, tmp_path / "out" / name], env=weigh.env, stdout=subprocess.PIPE)
            for name in "ab"
        ]
        assert [bool(json.loads(job.communicate()[0])["chosen"]) for job in jobs] == [True, True]
        assert hub.weight_bytes_sent() < 1.2 * (tiny / "model.safetensors").stat().st_size
    assert sorted(os.listdir(tmp_path / "out")) == ["a", "b"]
    assert (tmp_path / "out" / "a").read_bytes() == (tmp_path / "out" / "b").read_bytes()


def test_a_changed_byte_does_not_poison_the_baseline(weigh, tiny, tmp_path):
    weigh.run("quantize", tiny, "--to", "BF16", "-o", tmp_path / "same.gguf")
    with MockHub({"acme/tiny": tiny}) as hub:
        weigh.env["HF_ENDPOINT"] = hub.url
        hub.publish_hashes()
        hub.injections.append(Injection(lambda request: request.server == "cdn", 1000, flip=1_000_001))
        command = ["eval", "acme/tiny", tmp_path / "same.gguf", *SHORT]
        assert "hash" in weigh.run(*command, status=3).stderr
        hub.injections.clear()
        assert weigh.json(*command)["candidates"][0]["kld"]["mean"] == 0
