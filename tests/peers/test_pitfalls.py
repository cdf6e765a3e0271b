"""Faults of other tools that take a real loader to show. tests/cli/test_pitfalls.py has the rest."""

import json
import resource
import sysconfig
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from tiny_models import logits_of, random_ids, save, tiny_model

import llama_cpp
from checkpoints import TINY_LLAMA, random_tensors, write_tiny_model

TEXT = Path(sysconfig.get_path("stdlib")) / "argparse.py"


def edit_config(folder, change):
    (folder / "config.json").write_text(json.dumps(change(json.loads((folder / "config.json").read_text()))))


def assert_same_logits(weigh, folder, model, ids):
    weigh.run("quantize", folder, "--to", "F32", "-o", folder / "f32.gguf")
    expected = logits_of(model, ids)
    assert np.abs(llama_cpp.logits(folder / "f32.gguf", ids) - expected).max() < 1e-2 * expected.std()


@pytest.mark.parametrize("is_nested", [False, True])
def test_the_rope_base_holds_at_long_positions(weigh, tmp_path, is_nested):
    model = tiny_model(
        "llama", rope_parameters={"rope_type": "default", "rope_theta": 1e6}, max_position_embeddings=2048
    )
    save(model, tmp_path)
    if not is_nested:
        edit_config(tmp_path, lambda config: config | {"rope_parameters": None, "rope_theta": 1e6})
    assert_same_logits(weigh, tmp_path, model, random_ids(2000))


def test_a_norm_of_zeros_is_one_after_mlx_and_gguf(weigh, tmp_path):
    model = tiny_model("qwen35")
    with torch.no_grad():
        model.model.layers[0].input_layernorm.weight.zero_()
    weigh.run("quantize", save(model, tmp_path / "m"), "--to", "mlx-8bit", "-o", tmp_path / "mlx")
    weigh.run("quantize", tmp_path / "mlx", "--to", "F32", "-o", tmp_path / "m.gguf")
    (norm,) = (t for t in gguf.GGUFReader(tmp_path / "m.gguf").tensors if t.name == "blk.0.attn_norm.weight")
    assert set(norm.data) == {1.0}


def test_an_mtp_layer_that_is_only_declared_does_not_stop_loading(weigh, tmp_path):
    model = tiny_model("qwen35")
    edit_config(save(model, tmp_path), lambda config: config | {"mtp_num_hidden_layers": 1})
    assert_same_logits(weigh, tmp_path, model, random_ids(16))


def test_a_ruined_embedding_fails_and_can_be_excluded(weigh, tmp_path):
    tensors = random_tensors(TINY_LLAMA)
    # Each block's one outlier takes its whole range, and the norms then discard that column.
    tensors["model.embed_tokens.weight"][:, ::32] = 2
    for name in tensors:
        if "norm" in name:
            tensors[name] = np.where(np.arange(256) % 32 == 0, 0, 30).astype(np.float32)
    source = write_tiny_model(tmp_path / "m", tensors)
    for name, embedding in (("ruined", "Q4_0"), ("excluded", "BF16")):
        weigh.run(
            "quantize",
            source,
            "--to",
            "BF16",
            "--tensor-type",
            f"token_embd={embedding}",
            "-o",
            tmp_path / name,
        )
    report = weigh.json(
        "eval", source, tmp_path / "ruined", tmp_path / "excluded", "--text", TEXT, "--tokens", 512, status=1
    )
    assert [candidate["passes"] for candidate in report["candidates"]] == [False, True]


def test_a_long_context_with_a_large_vocabulary_is_not_held_in_memory(weigh, tmp_path):
    """The window's logits number 2.5 billion, which is past 32 bits, and would take 10 GB."""
    narrow = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
    }
    source = write_tiny_model(tmp_path / "m", vocab_size=151_936, max_position_embeddings=16_384, **narrow)
    weigh.run("quantize", source, "--to", "Q4_0", "-o", tmp_path / "m.gguf")
    command = ["eval", source, tmp_path / "m.gguf", "--text", TEXT, "-c", 16_384, "--tokens", 16_384]
    cap = 3 * 2**30
    report = weigh.json(
        *command, timeout=600, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    )
    assert report["candidates"][0]["scored_tokens"] == 8191 and report["candidates"][0]["kld"]["mean"] >= 0
