"""A run that would write something worse than was asked for stops, until --allow tells it to go on."""

import json
import shlex

import numpy as np
import pytest

from checkpoints import TINY_LLAMA, contents, random_tensors, write_corpus_model, write_tiny_model


@pytest.fixture
def source(weigh, tmp_path):
    weigh.env["WEIGH_ENGINE"] = str(tmp_path / "no-engine")
    return write_tiny_model(tmp_path / "m")


def stops_until_allowed(weigh, tmp_path, name, *arguments):
    """Gives the message, and checks that the output records the allowance."""
    out = tmp_path / "out"
    command = ["quantize", *arguments, "-o", f"{out}/"]
    message = weigh.error(*command, status=2)
    assert f"--allow {name}" in message and not out.exists()
    assert f"--allow {name}" in weigh.run(*command, "--dry-run").stderr
    weigh.run(*command, "--allow", name)
    assert any(f"--allow {name}".encode() in data for data in contents(out).values())
    return message


def run_fits_command(weigh, tmp_path, *arguments):
    command = weigh.json("fit", *arguments, "--vram", 8)["commands"][0]
    weigh.run(*shlex.split(command)[1:], cwd=tmp_path)
    return command


@pytest.mark.parametrize(
    ("first", "second"),
    [("Q8_0", "--to Q4_0"), ("Q8_0", "--to F16 --tensor-type ffn_up=Q4_0"), ("fp8", "--to Q8_0"),
     ("fp8-block", "--to int4"), ("mlx-4bit", "--to mlx-3bit")],
)  # fmt: skip
def test_a_quant_is_not_quantized_again(weigh, source, tmp_path, first, second):
    weigh.run("quantize", source, "--to", first, "-o", tmp_path / "q")
    assert "compounds" in stops_until_allowed(weigh, tmp_path, "requantize", tmp_path / "q", *second.split())


@pytest.mark.parametrize("target", ["Q8_0", "F32"])
def test_a_quant_may_be_copied_or_expanded(weigh, source, tmp_path, target):
    first, second = tmp_path / "a.gguf", tmp_path / "b.gguf"
    weigh.run("quantize", source, "--to", "Q8_0", "-o", first)
    assert weigh.json("quantize", first, "--to", target, "-o", second)["warnings"] == []
    if target == "Q8_0":
        size = weigh.json(first)["bytes"]
        assert second.read_bytes()[-size:] == first.read_bytes()[-size:]


def test_fit_allows_what_its_command_needs(weigh, source, tmp_path):
    assert "--allow" not in run_fits_command(weigh, tmp_path, source)
    weigh.run("quantize", source, "--to", "fp8", "-o", tmp_path / "q")
    (tmp_path / "q/adapter_config.json").write_text("{}")
    command = run_fits_command(weigh, tmp_path, tmp_path / "q", "--runtime", "llama.cpp")
    assert command.endswith("--allow requantize,unmerged-adapter")


@pytest.mark.parametrize("name", ["deepseek-ai--DeepSeek-V3", "openai--gpt-oss-20b"])
def test_a_familys_only_release_needs_no_allowance(weigh, corpus, tmp_path, name):
    report = weigh.json("quantize", write_corpus_model(name, tmp_path / "m"), "--to", "Q3_K_M", "--dry-run")
    assert "--allow" not in str(report["warnings"])


@pytest.mark.parametrize("file", ["", "model.safetensors"])
def test_an_adapter_beside_the_weights(weigh, source, tmp_path, file):
    (source / "adapter_config.json").write_text("{}")
    assert "--lora" in stops_until_allowed(weigh, tmp_path, "unmerged-adapter", source / file, "--to", "F16")


def test_a_size_without_an_engine(weigh, source, tmp_path):
    assert "weigh-build-engine" in stops_until_allowed(weigh, tmp_path, "uncalibrated", source, "--bits", 5)
    saving = ["--bits", 5, "--dry-run", "--save-recipe", tmp_path / "r.json"]
    assert "uncalibrated" in weigh.error("quantize", source, *saving, status=2)


@pytest.mark.parametrize("options", [[], ["--part", "1/2", "--split-size", "300kB"]])
@pytest.mark.parametrize("edit", [('"calibrated": false', '"calibrated": true'), ("Q4_0", "IQ3_XXS")])
def test_a_calibrated_recipe_that_cannot_calibrate(weigh, source, tmp_path, edit, options):
    recipe = tmp_path / "r.json"
    weigh.run("quantize", source, "--to", "Q4_0", "--dry-run", "--save-recipe", recipe)
    recipe.write_text(json.dumps(json.loads(recipe.read_text())).replace(*edit))
    message = stops_until_allowed(weigh, tmp_path, "uncalibrated", source, "--recipe", recipe, *options)
    assert "--imatrix" in message


def test_an_unknown_family_is_only_copied(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "m", model_type="unheard_of")
    assert "unheard_of" in stops_until_allowed(weigh, tmp_path, "unknown-family", source, "--to", "int8")
    weigh.run("quantize", source, "--to", "safetensors", "-o", tmp_path / "copy")
    report = weigh.json("fit", source, "--vram", 8, "--runtime", "vllm")
    assert not any(command.startswith("weigh") for command in report["commands"])


def test_a_known_language_model_in_an_unknown_whole(weigh, tmp_path):
    tower = {"vision_tower.layers.0.mlp.fc1.weight": np.ones((32, 32), np.float32)}
    source = write_tiny_model(tmp_path / "m", random_tensors(TINY_LLAMA) | tower)
    (source / "config.json").write_text(json.dumps({"model_type": "unseen_vl", "text_config": TINY_LLAMA}))
    assert "unseen_vl" in stops_until_allowed(weigh, tmp_path, "unknown-family", source, "--to", "nf4")


def test_experts_that_only_vllm_reads(weigh, tmp_path):
    experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
    source = write_tiny_model(tmp_path / "m", model_type="qwen3_moe", **experts)
    assert "experts" in stops_until_allowed(weigh, tmp_path, "vllm-only", source, "--to", "nf4")


def test_printed_commands_carry_yarns_bounds(weigh, tmp_path):
    scaling = {"rope_type": "yarn", "factor": 2, "original_max_position_embeddings": 256, "beta_fast": 8}
    source, flags = (
        write_tiny_model(tmp_path / "m", rope_scaling=scaling),
        "--yarn-beta-fast 8 --yarn-beta-slow 1",
    )
    assert flags in weigh.run("quantize", source, "--to", "Q8_0", "-o", tmp_path / "q.gguf").stdout
    assert f"Ollama cannot be given {flags}" in str(
        weigh.json("edit", tmp_path / "q.gguf", "--ollama", "--allow", "newer-ollama")["warnings"]
    )
    for model in (source, tmp_path / "q.gguf"):
        assert flags in weigh.json("fit", model, "--vram", 8)["commands"][-1]


@pytest.mark.parametrize("target", ["gptq", "awq"])
def test_bf16_stays_bf16_beside_packed_integers(weigh, source, target):
    (output,) = weigh.json("quantize", source, "--to", target, "--dry-run")["outputs"]
    assert {t["type"] for t in output["tensors"] if t["name"].endswith(".weight")} == {"BF16"}
