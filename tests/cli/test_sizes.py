"""Quantizing to a size and saved recipes, without the engine."""

import json
import math

import pytest

from checkpoints import decoder_shapes, write_tiny_model
from fit_reports import by_quant

ANYWAY = ["--allow", "uncalibrated"]


@pytest.fixture
def source(weigh, tmp_path):
    weigh.env["WEIGH_ENGINE"] = str(tmp_path / "no-engine")
    return write_tiny_model(tmp_path / "tiny", num_hidden_layers=8)


@pytest.mark.parametrize("target", [[], ["--to", "mlx"]])
@pytest.mark.parametrize("size", [2_000_000, 2_777_777, 4_500_000])
def test_never_over_and_within_a_hundredth(weigh, source, tmp_path, size, target):
    report = weigh.json("quantize", source, "--size", f"{size}B", *target, *ANYWAY, "-o", tmp_path / "out")
    written = sum(
        path.stat().st_size for path in ((tmp_path / "out").iterdir() if target else [tmp_path / "out"])
    )
    assert 0.99 * size <= written <= size
    assert any("weight error" in warning for warning in report["warnings"])


def test_bits_a_device_and_a_pinned_type(weigh, source, tmp_path):
    (output,) = weigh.json("quantize", source, "--bits", 4.25, "--tensor-type", "attn_k=Q8_0", "--dry-run")[
        "outputs"
    ]
    assert 0.99 * 4.25 <= output["bits_per_weight"] <= 4.25
    assert {tensor["type"] for tensor in output["tensors"] if "attn_k" in tensor["name"]} == {"Q8_0"}
    option = by_quant(weigh.json("fit", source, "--vram", 1))["Q4_K_M"]
    memory = ["--vram", f"{option['total_bytes']}B"]
    weigh.run("quantize", source, *memory, *ANYWAY, "-o", tmp_path / "out.gguf")
    (fitted,) = weigh.json("fit", tmp_path / "out.gguf", *memory)["options"]
    assert fitted["fits"] and fitted["weights_bytes"] >= 0.99 * option["weights_bytes"]


def test_what_cannot_be_met_names_the_least(weigh, source):
    assert "smaller than" in weigh.error("quantize", source, "--bits", 1, status=2)
    assert "smaller than" in weigh.error("quantize", source, "--vram", "100MiB", status=1)
    assert "one of them" in weigh.error("quantize", source, "--bits", 4, "--size", "1GB", status=2)


def test_a_recipe_of_version_1_is_applied(weigh, source, tmp_path):
    matrices = [
        f"blk.{i}.{name}"
        for i in range(8)
        for name in ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    ]
    types = {f"{name}.weight": "Q5_K" for name in matrices} | {
        "token_embd.weight": "q4_0",
        "output.weight": "F16",
    }
    recipe = {"format": "weigh-recipe", "version": 1, "target": "gguf", "calibrated": False, "tensors": types}
    path = tmp_path / "recipe.json"
    path.write_text(json.dumps(recipe), encoding="utf-8-sig")
    (output,) = weigh.json("quantize", source, "--recipe", path, "--dry-run")["outputs"]
    assert {t["name"]: t["type"] for t in output["tensors"] if t["type"] != "F32"} == {
        k: v.upper() for k, v in types.items()
    }
    for change, cause in [
        ({"version": 2}, "newer"),
        ({"tensors": types | {"blk.8.attn_q.weight": "Q8_0"}}, "blk.8"),
        ({"tensors": types | {"output.weight": "Q9"}}, "Q9"),
        ({"tensors": {}}, "no type for"),
    ]:
        path.write_text(json.dumps(recipe | change))
        assert cause in weigh.error("quantize", source, "--recipe", path, "--dry-run")


def test_a_search_names_a_pin_that_matches_nothing(weigh, source):
    report = weigh.json("quantize", source, "--bits", 4.25, "--tensor-type", "attn_z=Q8_0", "--dry-run")
    assert any("attn_z=Q8_0 changes no tensor" in warning for warning in report["warnings"])


def stored_bits(output, source, name):
    (size,) = (tensor["bytes"] for tensor in output["tensors"] if tensor["name"] == name)
    return 8 * size / math.prod(decoder_shapes(json.loads((source / "config.json").read_text()))[name])


@pytest.mark.parametrize("target", [["--to", "mlx-3bit"], ["--to", "mlx", "--bits", 4]])
def test_mlx_takes_types_by_either_name(weigh, source, target):
    pins = ["token_embd=bf16", r"layers\.0\..*down_proj=8bit", "down_proj=mlx-6bit", "norm=F32"]
    options = [word for pin in pins for word in ("--tensor-type", pin)]
    report = weigh.json("quantize", source, *target, *options, "--dry-run")
    (output,) = report["outputs"]
    names = ["embed_tokens", "layers.0.mlp.down_proj", "layers.1.mlp.down_proj"]
    assert [stored_bits(output, source, f"model.{name}.weight") for name in names] == [16, 8, 6]
    (idle,) = (warning for warning in report["warnings"] if "--tensor-type" in warning)
    assert "norm=F32 changes no tensor" in idle


def test_a_pinned_type_goes_to_the_targets_that_it_suits(weigh, source):
    pins = ["--tensor-type", "attn_v=Q6_K", "--tensor-type", "attn_v=5bit", "--dry-run"]
    gguf, mlx = weigh.json("quantize", source, "--to", "Q4_0,mlx-4bit", *pins)["outputs"]
    assert {tensor["type"] for tensor in gguf["tensors"] if "attn_v" in tensor["name"]} == {"Q6_K"}
    assert stored_bits(mlx, source, "model.layers.3.self_attn.v_proj.weight") == 5
    for target, cause in [("Q4_0", "5bit suits no"), ("mlx-4bit", "Q6_K suits no"), ("int4", "GGUF and MLX")]:
        assert cause in weigh.error("quantize", source, "--to", target, *pins, status=2)


@pytest.mark.parametrize(
    "choice",
    [
        ["--to", "Q3_K_M"],
        ["--to", "F32"],
        ["--to", "TQ2_0"],
        ["--to", "mlx", "--bits", 4],
        ["--to", "mlx-4bit", "--tensor-type", "embed=BF16"],
    ],
)
def test_a_saved_recipe_gives_the_same_tensors(weigh, source, tmp_path, choice):
    (first,) = weigh.json(
        "quantize", source, *choice, *ANYWAY, "--save-recipe", tmp_path / "r.json", "--dry-run"
    )["outputs"]
    (second,) = weigh.json("quantize", source, "--recipe", tmp_path / "r.json", "--dry-run")["outputs"]
    assert first["tensors"] == second["tensors"]


def test_no_output_replaces_an_input_or_the_other(weigh, source, tmp_path):
    weights, out = source / "model.safetensors", tmp_path / "out.gguf"
    before = weights.read_bytes()
    command = ["quantize", source, "--to", "Q8_0", "--force", "-o", out]
    assert "own files" in weigh.error(*command, "--save-recipe", weights)
    for flag in ("--save-recipe", "--imatrix"):
        assert "two files" in weigh.error(*command, flag, out, status=2)
    assert weights.read_bytes() == before and not out.exists()


def test_a_card_with_room_gets_q8_0_at_once(weigh, tmp_path):
    report = weigh.json(
        "quantize", write_tiny_model(tmp_path / "m"), "--gpu", "4090", "--ollama", "-c", 256, cwd=tmp_path
    )
    assert [output["path"] for output in report["outputs"]] == ["m-Q8_0.gguf"]
    assert report["calibration_tokens"] == 0
    assert "num_ctx 256" in (tmp_path / "m-Q8_0.Modelfile").read_text()


def test_a_card_that_q8_0_just_fits_is_not_filled_further(weigh, source):
    option = by_quant(weigh.json("fit", source, "--vram", 1))["Q8_0"]
    report = weigh.json("quantize", source, "--vram", f"{option['total_bytes'] + 2**24}B", "--dry-run")
    assert [output["target"] for output in report["outputs"]] == ["Q8_0"]
