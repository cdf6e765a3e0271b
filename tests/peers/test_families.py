"""A tiny random model of each family gives transformers' logits in stock llama.cpp."""

import numpy as np
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

import llama_cpp
from checkpoints import write_tokenizer

SMALL = {
    "vocab_size": 288,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "bos_token_id": 259,
    "eos_token_id": 259,
}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
SCALED = {"rope_theta": 500.0, "original_max_position_embeddings": 64}

CASES = {
    "llama": ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 32}),
    "llama3-rope": ("llama", {"rope_parameters": LLAMA3 | SCALED, "tie_word_embeddings": True}),
    "llama-linear-rope": (
        "llama",
        {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e6}},
    ),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "qwen3-yarn": ("qwen3", {"rope_parameters": {"rope_type": "yarn", "factor": 4.0} | SCALED}),
}


@pytest.mark.parametrize("case", CASES)
def test_logits(weigh, tmp_path, case):
    model_type, settings = CASES[case]
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **SMALL | settings)).eval()
    ids = torch.randint(256, (1, 150))
    with torch.no_grad():
        # Norms start as ones and biases as zeros, which would hide a mix-up.
        for parameter in model.parameters():
            parameter += torch.randn_like(parameter) * 0.15
        expected = model(ids).logits[0].numpy()
    model.save_pretrained(tmp_path)
    write_tokenizer(tmp_path)
    weigh.run("quantize", tmp_path, "--to", "F32", "-o", tmp_path / "f32.gguf")
    assert (
        np.abs(llama_cpp.logits(tmp_path / "f32.gguf", ids[0].tolist()) - expected).max()
        < 1e-3 * expected.std()
    )
