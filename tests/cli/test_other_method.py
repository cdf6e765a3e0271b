"""A partial file or a cache entry of another method is made again."""

import struct

from checkpoints import write_tiny_model
from mock_hub import Injection, MockHub, refusal

# What 426cfda recorded for the command below, whose bytes it would have finished in its own way.
OLD_FINGERPRINT = 10219650515186667602


def test_a_partial_file_and_cached_headers_are_made_again(weigh, tmp_path):
    model = write_tiny_model(tmp_path / "tiny", num_hidden_layers=12, tie_word_embeddings=True)
    late = (model / "model.safetensors").stat().st_size * 0.6
    command, cache = ["quantize", "acme/tiny", "--to", "Q8_0", "-o"], tmp_path / "cache"
    with MockHub({"acme/tiny": model}) as hub:
        weigh.env |= {"HF_ENDPOINT": hub.url, "WEIGH_CACHE": str(cache)}
        fresh = weigh.json(*command, tmp_path / "fresh.gguf")
        hub.injections.append(Injection(lambda request: request.first_byte > late, 1000, refusal(410)))
        assert "resumes" in weigh.error(*command, tmp_path / "old.gguf")
        hub.injections.clear()

        partial = tmp_path / "old.gguf.weigh-partial"
        stored = bytearray(partial.read_bytes())
        stored[100_000:200_000] = b"\1" * 100_000
        struct.pack_into("<Q", stored, len(stored) - 24, OLD_FINGERPRINT)
        partial.write_bytes(stored)
        (headers,) = cache.glob("headers-v*")
        headers.rename(cache / "headers-v1")
        report = weigh.json(*command, tmp_path / "old.gguf")

    assert report["resumed_share"] == 0 and "another method" in report["warnings"][0]
    assert (tmp_path / "old.gguf").read_bytes() == (tmp_path / "fresh.gguf").read_bytes()
    assert report["transfer"]["requests"] == fresh["transfer"]["requests"]
    entries = [path for path in cache.glob("headers-v*/**/*") if path.is_file()]
    assert headers.is_dir() and weigh.json("cache", "--clear")["kinds"]["headers"]["files"] == len(entries)
    assert list(cache.iterdir()) == []
