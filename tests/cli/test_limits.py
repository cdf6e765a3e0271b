"""Past each stated limit weigh names it, under a cap on memory and time."""

import json
import os
import resource
import struct

import pytest

from checkpoints import TINY_LLAMA, write_sparse, write_tiny_model
from foreign_files import field, legacy_pytorch, onnx_model, zipped_pytorch
from mock_hub import Injection, MockHub, Reply

MIB = 2**20
SERVER = "http://127.0.0.1:1/v1#never-asked"


def capped(mebibytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MIB, mebibytes * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return {"preexec_fn": limit}


def sparse(path, head, size):
    path.write_bytes(head)
    os.truncate(path, size)
    return path


def gguf(tensors, keys):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return onnx_model(graph)


HUGE = 2**34
FILES = {
    "safetensors header": ("m.safetensors", struct.pack("<Q", 257 * MIB) + b'{"', HUGE, "256 MiB"),
    "GGUF header": ("m.gguf", gguf(0, 1) + struct.pack("<Q", 2**33), HUGE, "256 MiB"),
    "index": ("model.safetensors.index.json", b'{"', HUGE, "256 MiB"),
    "config": ("config.json", b'{"', HUGE, "32.0 MiB"),
    "tensors": ("m.gguf", gguf(4_000_001, 0), HUGE, "4,000,000"),
    "keys": ("m.gguf", gguf(0, 1_000_001), HUGE, "1,000,000"),
    "rank": ("m.gguf", gguf(1, 0) + struct.pack("<QcI", 1, b"t", 17), HUGE, "16"),
    "pickle": ("m.pt", legacy_pytorch(b"\x80\x02X\0\0\0\x7f"), HUGE, "256 MiB"),
    "pickle steps": ("m.pt", legacy_pytorch(b"\x80\x02" + b"N0" * 4_000_001 + b"N."), None, "8,000,000"),
    "pickle depth": ("m.pt", legacy_pytorch(b"\x80\x02N" + b"\x85" * 100_000 + b"."), None, "256"),
    "config depth": ("config.json", b'{"a":' * 1_000_000, None, "100"),
    "ONNX depth": ("m.onnx", nested_graphs(5000), None, "64"),
    "layers": ("config.json", json.dumps(TINY_LLAMA | {"num_hidden_layers": 10**9}).encode(), None, "10,000"),
    "experts": ("config.json", b'{"model_type": "mixtral", "num_local_experts": 1000000}', None, "1,000,000"),
}


@pytest.mark.parametrize("case", FILES)
def test_a_file_past_a_limit(weigh, tmp_path, case):
    name, head, size, limit = FILES[case]
    error = weigh.error(sparse(tmp_path / name, head, size or len(head)), **capped(128))
    assert "limit" in error and limit in error


def test_a_pickle_that_unpacks_past_the_limit(weigh, tmp_path):
    (tmp_path / "m.pt").write_bytes(zipped_pytorch(bytes(257 * MIB), 8))
    assert "256 MiB" in weigh.error(tmp_path / "m.pt", **capped(128))


@pytest.mark.parametrize(
    "figures", [{"num_key_value_heads": 32_000}, {"head_dim": 10**5}, {"num_local_experts": 30_000}]
)
@pytest.mark.parametrize("runtime", ["llama.cpp", "vllm", "mlx"])
def test_a_small_config_cannot_ask_for_gigabytes(weigh, tmp_path, figures, runtime):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mixtral"} | figures))
    report = weigh.json("fit", tmp_path, "--vram", 24, "--runtime", runtime, status=1, **capped(512))
    assert report["recommended"] is None


def test_rows_too_long_to_hold(weigh, tmp_path):
    write_sparse(tmp_path / "m/model.safetensors", [("w", "F32", [1, 2**32])])
    command = ["quantize", tmp_path / "m", "--to", "safetensors", "--dtype", "f16", "-o", tmp_path / "out"]
    assert "16,777,216" in weigh.error(*command, **capped(128))


@pytest.mark.parametrize("target", ["Q8_0", "fp8"])
def test_too_many_files(weigh, tmp_path, target):
    model = write_tiny_model(tmp_path / "m", num_hidden_layers=80, hidden_size=32, intermediate_size=32)
    assert "500" in weigh.error(
        "quantize", model, "--to", target, "--split-size", "1kB", status=2, cwd=tmp_path, **capped(128)
    )


def test_checks_recipes_and_tokens(weigh, tmp_path):
    model = write_tiny_model(tmp_path / "m")
    (tmp_path / "long").write_bytes(b" " * (65 * MIB))
    assert "64.0 MiB" in weigh.error("eval", SERVER, SERVER, "--checks", tmp_path / "long", **capped(512))
    assert "32.0 MiB" in weigh.error("quantize", model, "--recipe", tmp_path / "long", **capped(512))
    assert "16,777,216" in weigh.error("eval", model, model, "--tokens", "17m", status=2, **capped(128))


def test_a_folder_is_listed_only_so_far(weigh, tmp_path):
    model = write_tiny_model(tmp_path / "m")
    clean = weigh.json(model)
    (model / "data").mkdir()
    for number in range(50_001):
        os.link(model / "config.json", model / f"data/{number}")
    write_sparse(model / "a/b/c/d/e/f/g/model.safetensors", [("w", "F32", [1])])
    assert weigh.json(model, **capped(128)) == clean


def test_a_hub_past_its_limits(weigh, tmp_path):
    """Redirects, retries and waits are in test_hub.py."""
    with MockHub({"acme/m": write_tiny_model(tmp_path / "m")}) as hub:
        weigh.env["HF_ENDPOINT"] = hub.url
        hub.faults.no_sizes = True
        page = Reply(200, {"Link": f'<{hub.url}/api/models/acme/m/tree/main>; rel="next"'}, b"[]")
        hub.injections.append(Injection(lambda request: "/tree/" in request.path, 10_000, page))
        assert "1,000" in weigh.error("acme/m", **capped(128))
        hub.faults.no_sizes = False
        sparse(tmp_path / "m/model.safetensors", struct.pack("<Q", 2**31) + b'{"', HUGE)
        assert "256 MiB" in weigh.error("acme/m", **capped(128))
        assert sum(request.sent_bytes for request in hub.log) < 10 * MIB


def test_half_a_million_names_in_an_index_of_60_mb_are_within_the_limits(weigh, tmp_path):
    shard = "model-00001-of-00001.safetensors"
    names = [
        f"model.language_model.layers.{i // 5000}.mlp.experts.{i % 5000}.gate_up_projection_of_it.weight"
        for i in range(500_000)
    ]
    write_sparse(tmp_path / shard, [(name, "BF16", [2]) for name in names])
    (tmp_path / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": dict.fromkeys(names, shard)}, indent=2)
    )
    assert (tmp_path / "model.safetensors.index.json").stat().st_size > 60e6
    assert weigh.json(tmp_path, **capped(1024))["parameters"]["total"] == 1_000_000
