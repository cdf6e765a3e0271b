"""One tensor, against the array that it was made from."""

from pathlib import Path

import numpy as np
import pytest

import weigh
from checkpoints import TINY_LLAMA, random_tensors, safetensors_header
from mock_hub import MockHub

NAME = "model.layers.3.mlp.down_proj.weight"


@pytest.fixture(scope="module")
def original():
    values = random_tensors(TINY_LLAMA | {"num_hidden_layers": 12, "tie_word_embeddings": True})[NAME]
    return (values.view(np.uint32) & 0xFFFF0000).view(np.float32)


def test_only_its_own_bytes_are_fetched(model, original, monkeypatch):
    with MockHub({"acme/tiny": model}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        weigh.inspect("acme/tiny")
        hub.log.clear()
        values = weigh.tensor("acme/tiny", NAME)
    np.testing.assert_array_equal(values, original, strict=True)
    assert sum(request.sent_bytes for request in hub.log if request.server == "cdn") == 2 * original.size
    assert values.flags.writeable


@pytest.mark.parametrize(
    ("target", "most"),
    [("Q8_0", 0.01), ("Q4_K_S", 0.1), ("mlx-4bit", 0.15), ("nf4", 0.15), ("fp8", 0.04), ("int4", 0.2)],
)
def test_a_packed_weight_gives_the_values_that_it_stands_for(model, original, target, most):
    path = weigh.quantize(model, target)["outputs"][0]["path"]
    values = weigh.tensor(path, "blk.3.ffn_down.weight" if path.endswith(".gguf") else NAME)
    assert 0 < np.linalg.norm(values - original) / np.linalg.norm(original) < most
    if target == "mlx-4bit":
        assert weigh.tensor(path, NAME.replace("weight", "scales")).shape == (256, 512 // 64)


@pytest.mark.parametrize(
    ("dtype", "array"),
    [("I64", np.array([[2**60 + 1, -1]])), ("BOOL", np.array([True, False])), ("F64", np.array(0.1)),
     ("F32", np.zeros((0, 3), np.float32)), ("F32", np.array(2, np.float32)),
     ("U8", np.arange(6, dtype=np.uint8).reshape(1, 2, 3))],
)  # fmt: skip
def test_other_types_and_shapes_come_back_exactly(dtype, array):
    Path("m.safetensors").write_bytes(safetensors_header([("t", dtype, array.shape)])[0] + array.tobytes())
    np.testing.assert_array_equal(weigh.tensor("m.safetensors", "t"), array, strict=True)


def test_a_wrong_name_suggests_others(model):
    with pytest.raises(weigh.UsageError, match=NAME):
        weigh.tensor(model, "layers.3.mlp.down")
    with pytest.raises(weigh.InputError, match="no weights"):
        weigh.tensor("qwen3-8b", NAME)
