"""Faults that users have reported against other tools, each on the smallest input that shows it."""

import json
import os
import struct

import pytest

from checkpoints import (
    TINY_LLAMA,
    safetensors_header,
    write_sharded,
    write_sparse,
    write_sparse_gguf,
    write_tiny_model,
)
from fit_reports import by_quant
from mock_hub import Injection, MockHub, Reply


def configure(folder, config):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def option(weigh, source, quant, *more):
    return by_quant(weigh.json("fit", source, "--vram", 80, *more))[quant]


def test_a_quantization_config_only_under_text_config(weigh, tmp_path):
    module = "model.layers.0.mlp.up_proj"
    write_sparse(
        tmp_path / "model.safetensors",
        [(f"{module}.weight_packed", "I32", [8, 4]), (f"{module}.weight_scale", "BF16", [8, 1])],
    )
    settings = {"config_groups": {"group_0": {"targets": ["Linear"], "weights": {"num_bits": 4}}}}
    assert (
        weigh.json(configure(tmp_path, {"text_config": {"quantization_config": settings}}))["parameters"][
            "total"
        ]
        == 256
    )


def test_a_declared_total_is_only_a_claim(weigh, tmp_path):
    index = write_sharded(tmp_path, [("w", "F32", [4, 4])], 1) / "model.safetensors.index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"metadata": {"total_parameters": 1}}))
    report = weigh.json(tmp_path)
    assert report["parameters"]["total"] == 16 and "16" in report["warnings"][0]


def test_a_consolidated_copy_is_named_and_not_added(weigh, tmp_path):
    write_sharded(tmp_path, [("w", "F32", [4, 4])], 1)
    write_sparse(tmp_path / "consolidated.safetensors", [("v", "F32", [4, 4])])
    report = weigh.json(tmp_path)
    assert (report["bytes"], report["other_weight_sets"][0]["name"]) == (64, "consolidated")


def test_the_configs_dtype_does_not_change_a_targets_size(weigh, tmp_path):
    sizes = {
        option(weigh, configure(tmp_path, TINY_LLAMA | {"torch_dtype": dtype}), "BF16")["weights_bytes"]
        for dtype in ("float32", "bfloat16")
    }
    assert len(sizes) == 1 and sizes.pop() >= 2 * weigh.json(tmp_path)["parameters"]["total"]


def sliding(kinds):
    layers = {"layer_types": [f"{kind}_attention" for kind in kinds], "num_hidden_layers": len(kinds)}
    return (
        TINY_LLAMA
        | layers
        | {"model_type": "gemma3_text", "sliding_window": 512, "max_position_embeddings": 2**16}
    )


def test_sliding_layers_are_charged(weigh, tmp_path):
    one, six = (
        option(weigh, configure(tmp_path, sliding(kinds)), "BF16", "-c", 1)
        for kinds in (["full"], 5 * ["sliding"] + ["full"])
    )
    assert six["kv_bytes"] == 6 * one["kv_bytes"] > 0


@pytest.mark.parametrize("runtime", ["llama.cpp", "vllm", "mlx"])
def test_each_runtime_states_what_it_assumes_of_a_window(weigh, tmp_path, runtime):
    report = weigh.json(
        "fit",
        configure(tmp_path, sliding(["sliding", "full"])),
        "--vram",
        80,
        "-c",
        "64k",
        "--runtime",
        runtime,
    )
    full_layer = 2**16 * 2 * 2 * 64 * 2
    assert full_layer < report["options"][0]["kv_bytes"] <= 2 * full_layer
    assert report["runtime"] == runtime and any("window" in line.lower() for line in report["assumptions"])


def llama_gguf(path, name="llama", **figures):
    figures = {
        "vocab_size": 64,
        "block_count": 2,
        "embedding_length": 512,
        "attention.head_count": 8,
        "context_length": 8192,
    } | figures
    keys = {"general.architecture": name} | {f"{name}.{key}": value for key, value in figures.items()}
    return write_sparse_gguf(path, {"token_embd.weight": 512, "blk.1.attn_k.weight": 512}, keys)


def test_a_per_layer_array_is_summed(weigh, tmp_path):
    source = llama_gguf(
        tmp_path / "m.gguf", **{"attention.head_count_kv": [0, 8], "feed_forward_length": [64, 128]}
    )
    for context in (1024, 4096):
        assert (
            weigh.json("fit", source, "--vram", 8, "-c", context)["options"][0]["kv_bytes"]
            == context * 8 * 64 * 2 * 2
        )


def test_an_encoder_or_a_file_without_metadata_gets_no_estimate(weigh, tmp_path):
    for source in (
        llama_gguf(tmp_path / "e.gguf", "t5encoder"),
        write_sparse_gguf(tmp_path / "c.gguf", {"v.patch_embd.weight": 1024}),
    ):
        assert weigh.json(source)["parameters"]["total"] == 1024
        report = weigh.json("fit", source, "--vram", 8)
        assert report["weights_only"] and report["warnings"] and report["options"][0]["kv_bytes"] == 0


def test_a_stated_head_size_wins(weigh, tmp_path):
    configure(tmp_path, TINY_LLAMA | {"hidden_size": 64, "head_dim": 32})
    assert option(weigh, tmp_path, "BF16", "-c", 512)["kv_bytes"] == 2 * 512 * 2 * 32 * 2 * 2
    # Latent attention keeps 512 + 64 values for each token of 61 layers, whatever its heads.
    assert (
        weigh.json("fit", "deepseek-v3", "--vram", 2000, "-c", 512)["options"][0]["kv_bytes"]
        == 61 * 512 * 576 * 2
    )


def test_the_bytes_of_an_mlx_repository_come_from_its_offsets(weigh, tmp_path):
    parts = [("m.weight", "U32", [64, 8]), ("m.scales", "F16", [64, 1]), ("m.biases", "F16", [64, 1])]
    write_sparse(
        configure(tmp_path, {"quantization": {"bits": 4, "group_size": 64}}) / "model.safetensors", parts
    )
    with MockHub({"acme/mlx": tmp_path}) as hub:
        report = weigh.json("acme/mlx", env={"HF_ENDPOINT": hub.url})
    assert (report["parameters"]["total"], report["bytes"]) == (4096, 2048 + 256)


def test_a_rare_type_is_known_and_a_future_one_is_sized(weigh, tmp_path):
    header, size = safetensors_header([("a", "F8_E8M0", [8]), ("b", "F8_E9M9", [8])])
    (tmp_path / "m.safetensors").write_bytes(header + bytes(size))
    report = weigh.json(tmp_path / "m.safetensors")
    assert report["types"]["F8_E8M0"]["bytes"] == 8 and report["bytes"] == 16
    assert "F8_E9M9" in report["warnings"][0]


@pytest.mark.parametrize("infinity", [float("inf"), {"__float__": "Infinity"}])
def test_infinity_in_a_config(weigh, tmp_path, infinity):
    report = weigh.json(write_tiny_model(tmp_path / "m", time_step_limit=[0.0, infinity]))
    assert (report["formula"]["status"], report["warnings"]) == ("agrees", [])


def test_a_git_lfs_pointer(weigh, tmp_path):
    (tmp_path / "model.safetensors").write_text(
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1\n"
    )
    assert "git lfs pull" in weigh.error(tmp_path)


@pytest.mark.parametrize("adds", [False, True])
def test_the_bos_flag_is_carried_over(weigh, tmp_path, adds):
    settings = write_tiny_model(tmp_path / "m") / "tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"add_bos_token": adds}))
    weigh.run("quantize", tmp_path / "m", "--to", "Q8_0", "-o", tmp_path / "m.gguf")
    assert b"tokenizer.ggml.add_bos_token" + struct.pack("<I?", 7, adds) in (tmp_path / "m.gguf").read_bytes()


def test_every_tensor_is_written_or_listed_and_no_output_is_empty(weigh, tmp_path):
    model = write_tiny_model(tmp_path / "m")
    tensors = [(t["name"], t["type"], t["shape"]) for t in weigh.json(model, "--tensors")["tensors"]]
    tower = [("model.vision_tower.blocks.0.attn.qkv.weight", "BF16", [96, 32])]
    write_sparse(model / "model.safetensors", tensors + tower)
    report = weigh.json("quantize", model, "--to", "Q8_0", "--dry-run")
    assert (
        len(report["outputs"][0]["tensors"]) == len(tensors) and report["dropped"][0]["name"] == tower[0][0]
    )
    write_sparse(model / "model.safetensors", tower)
    weigh.error("quantize", model, "--to", "Q8_0", "-o", tmp_path / "m.gguf")


@pytest.fixture
def hub(weigh, tmp_path):
    with MockHub({"acme/m": write_tiny_model(tmp_path / "m")}) as mock:
        weigh.env |= {"HF_ENDPOINT": mock.url, "HF_HOME": str(tmp_path / "hf")}
        yield mock


@pytest.mark.parametrize("extra", [0, 100])
def test_a_partial_download_as_long_as_its_target(weigh, hub, tmp_path, extra):
    command = ["quantize", "acme/m", "--to", "Q8_0", "--keep-source", "--force", "-o", tmp_path / "m.gguf"]
    weigh.run(*command)
    (kept,) = (tmp_path / "hf").glob("**/snapshots/*/model.safetensors")
    blob, size = kept.resolve(), kept.stat().st_size
    blob.unlink()
    for ending in (".weigh-partial", ".incomplete"):
        blob.with_name(blob.name + ending).write_bytes(os.urandom(size + extra))
    weigh.run(*command)
    assert kept.read_bytes() == (tmp_path / "m/model.safetensors").read_bytes()
    assert 416 not in {request.status for request in hub.log}


def test_weights_are_fetched_only_in_bounded_ranges(weigh, hub, tmp_path):
    def is_unbounded(request):
        return request.server == "cdn" and request.headers.get("range", "-").endswith("-")

    hub.injections.append(Injection(is_unbounded, 1000, Reply(400)))
    weigh.run("quantize", "acme/m", "--to", "Q8_0", "--keep-source", "-o", tmp_path / "m.gguf")
    hub.injections.append(Injection(lambda request: request.server == "cdn", 1000, Reply(400)))
    assert "400" in weigh.error(
        "acme/m", env={"HF_HOME": str(tmp_path / "none"), "WEIGH_CACHE": str(tmp_path / "none")}
    )


def test_a_rate_limit_does_not_hide_a_cached_model(weigh, hub):
    clean = weigh.json("acme/m")
    hub.injections.append(Injection(bool, 1000, Reply(429, {"RateLimit": '"api";r=0;t=300'})))
    report = weigh.json("acme/m")
    assert report["parameters"] == clean["parameters"] and "cache" in report["warnings"][0]
