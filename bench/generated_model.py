"""A model of Qwen3-0.6B's shape with heavy-tailed random weights."""

import json
import math
from pathlib import Path

import numpy as np

from checkpoints import Config, decoder_shapes, safetensors_header, to_bf16, write_tokenizer

QWEN3_SHAPE: Config = {
    "model_type": "qwen3",
    "vocab_size": 151936,
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_hidden_layers": 28,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 40960,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1_000_000,
    "tie_word_embeddings": True,
}


def write_generated_model(folder: Path, config: Config) -> Path:
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    write_tokenizer(folder)
    shapes = decoder_shapes(config)
    header, _ = safetensors_header((name, "BF16", shape) for name, shape in shapes.items())
    # Drawing every weight would take longer than the benchmark; a prime length keeps blocks from repeating.
    pool = to_bf16((np.random.default_rng(0).standard_t(5, 16_777_259) * 0.02).astype(np.float32))
    left = 2 * sum(math.prod(shape) for shape in shapes.values())
    with (folder / "model.safetensors").open("wb") as file:
        file.write(header)
        while left > 0:
            left -= file.write(pool[:left])
    return folder
