"""Files that real tools wrote give the figures recorded beside them, from disk and over Range."""

import json
import math
import shutil

import pytest

from checkpoints import SHARED
from mock_hub import MockHub

FILES = SHARED / "corpus/files"
EXPECTED = json.loads((FILES / "expected.json").read_text()) if FILES.is_dir() else {"absent": {}}
FORMATS = {
    "gguf": "gguf",
    "mlx": "safetensors",
    "safetensors": "safetensors",
    "onnx": "onnx",
    "pytorch": "pytorch",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_file_gives_its_figures_near_and_far(weigh, corpus, name):
    near = weigh.json("inspect", FILES / name, "--tensors")
    # A part of a split brings the others with it, so only its own tensors count here.
    own = [tensor for tensor in near["tensors"] if tensor["shard"] == name.split("/")[-1]]
    expected = EXPECTED[name]
    assert near["format"] == FORMATS[name.split("/")[0]]
    assert len(own) == expected["tensors"]
    assert sum(math.prod(tensor["shape"]) for tensor in own) == expected.get("elements", 0)
    assert not any("would call" in warning for warning in near["warnings"])
    with MockHub({"acme/files": FILES}) as hub:
        far = weigh.json("inspect", f"hf://acme/files/{name}", "--tensors", env=hub.environment())
    assert [t | {"shard": ""} for t in far["tensors"]] == [t | {"shard": ""} for t in near["tensors"]]


@pytest.mark.parametrize("name", ["pytorch/mnist.pt", "onnx/test_Linear.onnx", "gguf/dummy.gguf"])
def test_the_format_comes_from_the_content(weigh, corpus, tmp_path, name):
    shutil.copy(FILES / name, tmp_path / "weights.safetensors")
    assert weigh.json("inspect", tmp_path / "weights.safetensors")["format"] == name.split("/")[0]


def test_a_pytorch_zip_costs_no_request_per_storage(weigh, corpus):
    with MockHub({"acme/files": FILES}) as hub:
        weigh.run("inspect", "hf://acme/files/pytorch/mnist.pt", env=hub.environment())
    fetches = [request for request in hub.log if request.server == "cdn"]
    assert len(fetches) <= 3
    assert sum(request.sent_bytes for request in fetches) < 150_000


@pytest.mark.parametrize(
    ("head", "kind"),
    [
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b"\0\0\0\0PK\x03\x04" + bytes(22) + b"\x16\0\0\0TF_LITE_PREFILL_DECODE", "MediaPipe"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"\x83\xaaembeddings\x84", "Flax"),
    ],
)
def test_a_foreign_format_is_named_with_the_safetensors_beside_it(weigh, tmp_path, head, kind):
    (tmp_path / "weights").write_bytes(head + bytes(200))
    assert kind in weigh.error("inspect", tmp_path / "weights")
    (tmp_path / "model.safetensors").touch()
    assert "Use model.safetensors" in weigh.error("inspect", tmp_path / "weights")
