"""Folders that mlx-lm wrote decode to MLX's values, with its renames and norm offsets undone."""

import json

import mlx.core as mx
import numpy as np
import pytest
from mlx_lm.utils import dequantize_model, load_model, quantize_model, save_config, save_model
from tiny_models import random_ids, save, tiny_model

import llama_cpp
from checkpoints import write_tokenizer

mx.disable_compile()


def load_in_mlx(folder):
    """Gives the config the older names that mlx-lm reads."""
    config = json.loads((folder / "config.json").read_text())
    rope = config.get("rope_parameters") or {}
    older = {
        "rope_theta": rope.get("rope_theta", 1e6),
        "n_ctx": 256,
        "partial_rotary_factor": rope.get("partial_rotary_factor", 1),
    }
    older |= {
        "num_experts": config.get("num_local_experts", config.get("n_routed_experts", 0)),
        "head_dim": 16,
        "rope_scaling": rope if rope.get("rope_type") == "yarn" else None,
    }
    config = (
        older
        | config
        | {"model_type": config["model_type"].replace("5_text", "5").replace("moe_text", "moe")}
    )
    (folder / "config.json").write_text(json.dumps(config))
    return load_model(folder)


@pytest.mark.parametrize(
    ("case", "bits", "group", "mode"),
    [("llama", bits, 32, "affine") for bits in (2, 3, 4, 5, 6, 8)]
    + [("llama", 4, 32, "mxfp4"), ("llama", 4, 16, "nvfp4"), ("llama", 8, 32, "mxfp8")]
    + [
        (case, 4, 32, "affine")
        for case in ("mixtral", "qwen3moe", "qwen3next", "qwen35", "gemma3", "gpt2", "deepseek-v3")
    ],
)
def test_logits(weigh, tmp_path, case, bits, group, mode):
    original = tiny_model(case)
    model, config = load_in_mlx(
        save(original.transformer if case == "gpt2" else original, tmp_path / "original")
    )
    model, config = quantize_model(model, config, group, bits, mode=mode)
    save_model(tmp_path / "mlx", model)
    save_config(config, tmp_path / "mlx/config.json")
    write_tokenizer(tmp_path / "mlx")
    weigh.run("quantize", tmp_path / "mlx", "--to", "F32", "-o", tmp_path / "f32.gguf")
    ids = random_ids(16)
    model = dequantize_model(model)
    model.set_dtype(mx.float32)
    expected = np.array(model(mx.array([ids]))[0])
    assert np.abs(llama_cpp.logits(tmp_path / "f32.gguf", ids) - expected).max() < 2e-2 * expected.std()
