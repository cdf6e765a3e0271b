"""A matrix of 128 outputs and 256 inputs counts the same in every scheme."""

import json

import pytest

from checkpoints import write_sparse

MODULE = "model.layers.0.mlp.up_proj"
INT4 = {"config_groups": {"group_0": {"targets": ["Linear"], "weights": {"num_bits": 4}}}}
MIXED = {
    "config_groups": {
        "a": {"targets": ["Linear"], "weights": {"num_bits": 4}},
        "b": {"targets": [r"re:.*\d\.mlp\.up_proj$"], "weights": {"num_bits": 8}},
    }
}


def gptq(bits):
    return {"qweight": ("I32", 8 * bits, 128), "qzeros": ("I32", 2, 4 * bits), "scales": ("F16", 2, 128)}


def mlx(bits, group):
    floats = ("BF16", 128, 256 // group)
    return {"weight": ("U32", 128, 8 * bits), "scales": floats, "biases": floats}


def bitsandbytes(*codes):
    state = {"weight.quant_state.bitsandbytes__nf4": ("U8", 80), "weight.quant_map": ("F32", 16)}
    return {"weight": codes, "weight.absmax": ("F32", 512)} | state


CASES = [
    ("GPTQ 4-bit", gptq(4) | {"g_idx": ("I32", 256)}, {}),
    ("GPTQ 3-bit", gptq(3), {}),
    ("AWQ 4-bit", {"qweight": ("I32", 256, 16), "qzeros": ("I32", 2, 16), "scales": ("F16", 2, 128)}, {}),
    (
        "AWQ GEMV 4-bit",
        {"qweight": ("I32", 128, 32), "qzeros": ("I32", 128, 1), "scales": ("F16", 128, 8)},
        {},
    ),
    ("bitsandbytes 4-bit", bitsandbytes("U8", 16384, 1), {}),
    ("bitsandbytes 4-bit", bitsandbytes("BF16", 8192, 1), {}),
    ("bitsandbytes 8-bit", {"weight": ("I8", 128, 256), "SCB": ("F32", 128), "weight_format": ("U8",)}, {}),
    ("compressed-tensors 4-bit", {"weight_packed": ("I32", 128, 32), "weight_scale": ("BF16", 128, 2)}, INT4),
    (
        "compressed-tensors 8-bit",
        {"weight_packed": ("I32", 128, 64), "weight_scale": ("BF16", 128, 2)},
        MIXED,
    ),
    ("NVFP4", {"weight_packed": ("U8", 128, 128), "weight_scale": ("F8_E4M3", 128, 16)}, {}),
    ("MXFP4", {"weight_packed": ("U8", 128, 128), "weight_scale": ("U8", 128, 8)}, {}),
    ("F8_E4M3", {"weight": ("F8_E4M3", 128, 256), "weight_scale_inv": ("F32", 1, 2)}, {}),
    ("I8", {"weight": ("I8", 128, 256), "weight_scale": ("BF16", 128, 1), "input_scale": ("F32",)}, {}),
    ("MLX 4-bit", mlx(4, 64), {"bits": 4, "group_size": 64}),
    ("MLX 6-bit", mlx(6, 64), {"bits": 6, "group_size": 64}),
    ("MLX 8-bit", mlx(8, 32), {"bits": 4, "group_size": 64, MODULE: {"bits": 8, "group_size": 32}}),
    ("MXFP4", {"weight": ("U32", 128, 32), "scales": ("U8", 128, 8)}, {"bits": 4, "group_size": 32}),
    (
        "EXL2",
        {"q_weight": ("I32", 37, 128), "q_invperm": ("I32", 256), "q_scale": ("I32", 4, 16)},
        {"bits": 4.65},
    ),
    ("EXL3 3-bit", {"trellis": ("I16", 16, 8, 48), "suh": ("F16", 256), "svh": ("F16", 128)}, {}),
]


def write(folder, parts, settings):
    entries = [(f"{MODULE}.{ending}", dtype, shape) for ending, (dtype, *shape) in parts.items()]
    write_sparse(folder / "model.safetensors", entries)
    (folder / "config.json").write_text(json.dumps({"text_config": {"quantization_config": settings}}))
    return folder


@pytest.mark.parametrize(("name", "parts", "settings"), CASES)
def test_packed_values_count_and_scales_do_not(weigh, tmp_path, name, parts, settings):
    report = weigh.json("inspect", write(tmp_path, parts, settings))
    tally = {"parameters": 128 * 256, "bytes": report["bytes"], "tensors": len(parts)}
    assert report["groups"] == {"mlp": tally}
    assert report["types"] == {name: tally}
    assert report["warnings"] == []


def test_an_unknowable_width_is_said(weigh, tmp_path):
    assert "too few parameters" in weigh.json("inspect", write(tmp_path, mlx(4, 64), {}))["warnings"][0]


def test_a_learned_scale_is_a_parameter(weigh, tmp_path):
    report = weigh.json("inspect", write(tmp_path, {"weight": ("BF16", 4, 4), "scale": ("BF16", 4)}, {}))
    assert report["parameters"]["total"] == 20
