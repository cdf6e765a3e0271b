"""A model of Qwen3-0.6B's shape with heavy-tailed random weights."""

import functools
import io
import json
import math
from pathlib import Path

import numpy as np

from checkpoints import Config, decoder_shapes, safetensors_header, to_bf16, write_tokenizer
from mock_hub import MockHub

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


# Drawing every weight would take longer than the benchmark; a prime length keeps blocks from repeating.
@functools.cache
def weight_pool() -> bytes:
    return to_bf16((np.random.default_rng(0).standard_t(5, 16_777_259) * 0.02).astype(np.float32))


class FilledWeights(io.FileIO):
    """A safetensors file whose tensors read as generated, whatever the disk holds."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.start = 8 + int.from_bytes(super().read(8), "little")
        self.seek(0)

    def read(self, size: int | None = -1, /) -> bytes:
        """Gives less than is asked for at the end of the header or the pool."""
        at, pool = self.tell(), weight_pool()
        most = len(pool) if size is None or size < 0 else size
        if at < self.start:
            return super().read(min(most, self.start - at))
        first = (at - self.start) % len(pool)
        chunk = pool[first : first + most]
        self.seek(at + len(chunk))
        return chunk


class GeneratedHub(MockHub):
    """Serves hollow models with their weights, so that one of any size takes no disk."""

    def open_file(self, path: Path) -> io.RawIOBase:
        return FilledWeights(path) if path.suffix == ".safetensors" else super().open_file(path)


def write_generated_model(folder: Path, config: Config, is_hollow: bool = False) -> Path:
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    write_tokenizer(folder)
    shapes = decoder_shapes(config)
    header, _ = safetensors_header((name, "BF16", shape) for name, shape in shapes.items())
    left = 2 * sum(math.prod(shape) for shape in shapes.values())
    with (folder / "model.safetensors").open("wb") as file:
        file.write(header)
        file.truncate(len(header) + left)
        while left > 0 and not is_hollow:
            left -= file.write(weight_pool()[:left])
    return folder
