"""What holds for any model, tried on models drawn from fixed seeds."""

import json
import math
import random
from pathlib import Path

import pytest

from checkpoints import decoder_shapes, dtype_bits, write_sharded, write_tiny_model

GGUF_TARGETS = ["F16", "BF16", "Q8_0", "Q6_K", "Q5_K_M", "Q5_1", "Q4_K_M", "Q4_0", "IQ4_XS", "Q3_K_S", "Q2_K"]
FOLDER_TARGETS = [
    "safetensors",
    "mlx-3bit",
    "mlx-4bit",
    "mlx-6bit",
    "fp8",
    "int8",
    "int4",
    "nf4",
    "nf4-double",
]
WORDS = "model layers experts mlp gate self_attn q_proj norm embed_tokens lm_head visual mtp 0 1 7 é 层"


@pytest.fixture(params=range(12))
def draw(request):
    return random.Random(request.param)


@pytest.fixture
def model(draw, tmp_path):
    kv_heads = draw.choice([1, 2])
    return write_tiny_model(
        tmp_path / "m",
        model_type=draw.choice(["llama", "qwen3"]),
        vocab_size=draw.randrange(260, 400),
        hidden_size=64 * draw.randint(1, 5),
        intermediate_size=64 * draw.randint(1, 8),
        num_hidden_layers=draw.randint(1, 4),
        num_key_value_heads=kv_heads,
        num_attention_heads=kv_heads * draw.randint(1, 3),
        tie_word_embeddings=draw.random() < 0.5,
    )


def stored_tensors(folder):
    """By the format's specification, without weigh."""
    tensors = {}
    for data in map(Path.read_bytes, folder.glob("*.safetensors")):
        start = 8 + int.from_bytes(data[:8], "little")
        for name, entry in json.loads(data[8:start]).items():
            if name != "__metadata__":
                tensors[name] = (entry["dtype"], entry["shape"], data[start:][slice(*entry["data_offsets"])])
    return tensors


def test_writing_then_reading_is_the_identity(weigh, model, draw, tmp_path):
    split = ["--split-size", f"{draw.randrange(50, 900)}kB"]
    gguf = weigh.json(
        "quantize", model, "--to", draw.choice(["F32", "BF16"]), *split, "-o", tmp_path / "m.gguf"
    )
    back = ["--to", "safetensors", "--original", model, "--dtype", "bf16", *split, "-o", tmp_path / "back"]
    weigh.run("quantize", gguf["outputs"][-1]["path"], *back)
    assert stored_tensors(tmp_path / "back") == stored_tensors(model)


def test_the_predicted_size_is_the_written_size(weigh, model, draw, tmp_path):
    targets = ",".join(draw.sample(GGUF_TARGETS, 3) + draw.sample(FOLDER_TARGETS, 3))
    command = ["quantize", model, "--to", targets, "-o", tmp_path / "out"]
    command += ["--split-size", f"{draw.randrange(50, 900)}kB"] * draw.randrange(2)
    predicted = weigh.json(*command, "--dry-run")["outputs"]
    weigh.run(*command)
    parameters = sum(map(math.prod, decoder_shapes(json.loads((model / "config.json").read_text())).values()))
    for output in predicted:
        path = Path(output["path"])
        assert (
            sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
            == output["bytes"]
        )
        assert weigh.json(path)["parameters"]["total"] == parameters


def test_groups_types_and_parts_sum_to_the_total(weigh, draw, tmp_path):
    names = {".".join(draw.choices(WORDS.split(), k=draw.randint(1, 6))) + ".weight" for _ in range(200)}
    entries = [
        (name, draw.choice(["F32", "BF16", "F16"]), [draw.randrange(40) for _ in range(draw.randrange(4))])
        for name in sorted(names)
    ]
    report = weigh.json(write_sharded(tmp_path, entries, draw.randint(1, 5)))
    counts = report["parameters"]
    assert report["bytes"] == sum(math.prod(shape) * dtype_bits(dtype) // 8 for _, dtype, shape in entries)
    for tallies in (report["groups"].values(), report["types"].values()):
        assert sum(tally["bytes"] for tally in tallies) == report["bytes"]
        assert sum(tally["parameters"] for tally in tallies) == counts["total"]
    assert counts["backbone"] + counts["vision"] + counts["audio"] + counts["mtp"] == counts["total"]
    assert counts["active"] <= counts["backbone"] <= sum(math.prod(shape) for _, _, shape in entries)
