"""Rounding each matrix for what the rounded ones before it produce, judged by llama.cpp."""

import json
import os
import re

import gguf
import numpy as np
import pytest
from tiny_models import save, tiny_model
from walking import DEPTHS, LISTED_LAYERS, TEXT, as_gguf, cache_of, divergence, kill_after_slices, text_file

import llama_cpp
from checkpoints import contents

LONG = {"max_position_embeddings": 256}
# One for each way in which a graph can be put together.
KINDS = [
    "llama",
    "gpt2",
    "gemma2",
    "olmo2",
    "granite",
    "qwen3moe",
    "deepseek-v2",
    "qwen35moe",
    "jamba",
    "llama4",
]


def calibrating(model, tmp_path, effort):
    return ["quantize", model, "--calibrate", text_file(tmp_path, 11000), "--effort", effort]


@pytest.mark.parametrize("case", KINDS)
def test_the_sequence_loses_less_than_the_single_pass(weigh, tmp_path, case):
    layers = min(DEPTHS.get(case, (3,))[0], 12)
    model = as_gguf(weigh, tmp_path, case, num_hidden_layers=layers, **LONG, **LISTED_LAYERS.get(case, {}))
    losses = []
    for effort in ("fast", "normal"):
        quant = tmp_path / f"{effort}.gguf"
        weigh.run(
            *calibrating(model, tmp_path, effort), "--calibration-tokens", "11k", "--to", "Q4_0", "-o", quant
        )
        losses.append(divergence(model, quant))
    assert losses[1] < 0.95 * losses[0]


@pytest.mark.parametrize("target", ["mlx-4bit", "awq", "nf4-double", "nvfp4"])
def test_a_folder_is_rounded_in_sequence_too(weigh, tmp_path, target):
    """Its Q and K have their rows in another order than those that the engine runs, and AWQ's are scaled."""
    model = save(
        tiny_model("llama", hidden_size=128, intermediate_size=256, num_hidden_layers=4, **LONG),
        tmp_path / "m",
    )
    weigh.run("quantize", model, "--to", "F32", "-o", tmp_path / "original.gguf")
    losses = []
    for effort in ("fast", "normal"):
        options = ["--calibration-tokens", "11k", "--to", target, "-o", tmp_path / effort]
        weigh.run(*calibrating(model, tmp_path, effort), *options)
        weigh.run("quantize", tmp_path / effort, "--to", "F32", "-o", tmp_path / f"{effort}.gguf")
        losses.append(divergence(tmp_path / "original.gguf", tmp_path / f"{effort}.gguf"))
    assert losses[1] < 0.95 * losses[0]


def test_the_last_layer_makes_up_for_a_tied_head(weigh, tmp_path):
    """Only the text's own tokens are judged, which a trained model would predict."""
    sizes = {"hidden_size": 128, "intermediate_size": 1024, "num_hidden_layers": 2}
    model = as_gguf(weigh, tmp_path, "llama", tie_word_embeddings=True, **sizes, **LONG)
    types = ["--to", "Q8_0", "--tensor-type", "token_embd=Q4_0", "--calibration-tokens", "11k"]
    weigh.run(*calibrating(model, tmp_path, "normal"), *types, "-o", tmp_path / "quant.gguf")
    ids = llama_cpp.token_ids(model, TEXT[-1500:])[:250]
    exact, rounded = (llama_cpp.logits(path, ids) for path in (model, tmp_path / "quant.gguf"))
    tables = [
        next(
            gguf.dequantize(tensor.data, tensor.tensor_type)
            for tensor in gguf.GGUFReader(path).tensors
            if tensor.name == "token_embd.weight"
        )
        for path in (model, tmp_path / "quant.gguf")
    ]
    by_head_alone = np.linalg.lstsq(tables[0], exact.T)[0].T @ tables[1].T
    errors = [np.square(logits - exact)[:, ids].mean() for logits in (by_head_alone, rounded)]
    assert errors[1] < 0.8 * errors[0]


def test_a_ladder_shares_one_walk_and_each_output_is_its_own(weigh, tmp_path, requests):
    command = [*calibrating(as_gguf(weigh, tmp_path, "llama", "BF16", **LONG), tmp_path, "normal"), "--to"]
    weigh.run(*command, "Q4_0,Q5_1,BF16", "-o", f"{tmp_path}/all/")
    assert requests.read_bytes().count(b"slice.gguf") == 2 * 2
    weigh.run("cache", "--clear", "sequences")
    weigh.run(*command, "Q5_1", "-o", f"{tmp_path}/alone/")
    assert contents(tmp_path / "alone").items() < contents(tmp_path / "all").items()


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_killed_sequence_goes_on_from_its_layer(weigh, tmp_path, is_damaged):
    model = as_gguf(weigh, tmp_path, "llama", num_hidden_layers=3, **LONG)
    command = [*calibrating(model, tmp_path, "normal"), "--to", "Q4_0", "-o"]
    weigh.run(*command, tmp_path / "straight.gguf")
    weigh.run("cache", "--clear", "sequences")
    kill_after_slices(weigh, tmp_path, [*command, tmp_path / "resumed.gguf"], 2)
    if is_damaged:
        os.truncate(next(cache_of(weigh).glob("sequences*/*/blk.0.*")), 100)
    assert "going on from layer 3 of 3" in weigh.run(*command, tmp_path / "resumed.gguf").stderr
    assert (tmp_path / "resumed.gguf").read_bytes() == (tmp_path / "straight.gguf").read_bytes()


def test_experts_whose_hessians_wait_for_another_pass_are_rounded_alike(weigh, tmp_path, requests):
    command = [*calibrating(as_gguf(weigh, tmp_path, "qwen3moe", **LONG), tmp_path, "normal"), "--to", "Q4_0"]
    weigh.run(*command, "-o", tmp_path / "first.gguf")
    passes = []
    for memory in ("1GB", "1kB"):
        weigh.run("cache", "--clear", "sequences")
        requests.write_bytes(b"")
        weigh.run(*command, "--calibration-memory", memory, "-o", tmp_path / f"{memory}.gguf")
        passes.append(requests.read_bytes().count(b"/walks"))
    assert passes[1] > passes[0]
    assert (tmp_path / "1kB.gguf").read_bytes() == (tmp_path / "first.gguf").read_bytes()


def test_ten_times_the_tokens_send_no_more_bytes(weigh, tmp_path, traffic):
    model = as_gguf(weigh, tmp_path, "qwen3moe", **LONG)
    sent = []
    for tokens in (1024, 10240):
        command = [*calibrating(model, tmp_path, "normal"), "--calibration-tokens", tokens, "--to", "Q4_0"]
        assert weigh.json(*command, "-o", tmp_path / f"{tokens}.gguf")["calibration_tokens"] == tokens
        sent.append(traffic())
    assert 100_000 < sent[1] <= sent[0]


def test_the_model_writes_its_own_text_once(weigh, tmp_path):
    model = as_gguf(weigh, tmp_path, "llama", **LONG)
    command = ["quantize", model, "--calibrate", "--effort", "normal", "--calibration-tokens", "72k", "--to"]
    first = weigh.run(*command, "Q4_0", "-o", tmp_path / "a.gguf", "--json")
    assert json.loads(first.stdout)["calibration_tokens"] == 72 * 1024
    written = int(re.search(r"write ([\d,]+) tokens", first.stderr)[1].replace(",", ""))
    texts = {path.read_bytes() for path in cache_of(weigh).glob("samples*/*/*")}
    assert 0 < written == 256 * len(texts) < 72 * 1024
    assert "write" not in weigh.run(*command, "Q5_0", "-o", tmp_path / "b.gguf").stderr


def test_the_effort_is_chosen_said_and_recorded(weigh, tmp_path):
    del weigh.env["WEIGH_EFFORT"]
    model, recipe = as_gguf(weigh, tmp_path, "llama", **LONG), tmp_path / "recipe.json"
    text = ["--calibrate", text_file(tmp_path, 2000)]
    said = weigh.run(
        "quantize", model, "--bits", 6, *text, "--save-recipe", recipe, "-o", tmp_path / "a.gguf"
    )
    assert "taking --effort best" in said.stderr
    assert json.loads(recipe.read_text())["effort"] == "best"
    recipe.write_text(recipe.read_text().replace("best", "fast"))
    weigh.run("quantize", model, "--recipe", recipe, *text, "-o", tmp_path / "b.gguf")
    for name, effort in (("a", "best"), ("b", "fast")):
        fields = gguf.GGUFReader(tmp_path / f"{name}.gguf").fields.values()
        assert any(f"--effort {effort}" in str(field.contents()) for field in fields)
