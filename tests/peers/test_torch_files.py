"""Files that PyTorch writes are read as PyTorch reads them, down to each tensor's bytes."""

import json
import math
import os
import zipfile

import pytest
import torch
from huggingface_hub import hf_hub_download

from mock_hub import MockHub

NAMES = {
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.float64: "F64",
    torch.int64: "I64",
    torch.int8: "I8",
    torch.bool: "BOOL",
    torch.uint16: "U16",
    torch.float8_e4m3fn: "F8_E4M3",
}
FORMS = {
    "zip": {},
    "legacy": {"_use_new_zipfile_serialization": False},
    "protocol 4": {"pickle_protocol": 4},
    "legacy protocol 5": {"_use_new_zipfile_serialization": False, "pickle_protocol": 5},
}


def sample():
    torch.manual_seed(0)
    tensors = {name: (torch.rand(3, 5) * 9).to(dtype) for dtype, name in NAMES.items()}
    fused = torch.randn(12, 4)
    tensors |= {"q": fused[:4], "k": fused[4:], "tied": tensors["F32"], "scalar": torch.tensor(2.0)}
    tensors |= {"empty": torch.zeros(0, 3), "parameter": torch.nn.Parameter(torch.randn(7))}
    return tensors | {f"layer.{index}": torch.randn(30_000 + index) for index in range(40)}


def assert_holds(report, path, tensors):
    assert [tensor["name"] for tensor in report["tensors"]] == list(tensors)
    with path.open("rb") as file:
        for found in report["tensors"]:
            wanted = tensors[found["name"]].detach()
            assert (found["type"], found["shape"]) == (NAMES[wanted.dtype], list(wanted.shape))
            file.seek(found["offsets"][0])
            assert file.read(found["bytes"]) == wanted.flatten().view(torch.uint8).numpy().tobytes()


def inspect_remote(weigh, path):
    with MockHub({"acme/m": path.parent}) as hub:
        report = weigh.json("inspect", f"hf://acme/m/{path.name}", "--tensors", env=hub.environment())
    return report, [request for request in hub.log if request.server == "cdn"]


@pytest.mark.parametrize("form", FORMS)
def test_every_tensor_is_found_where_torch_put_it(weigh, tmp_path, form):
    tensors, path = sample(), tmp_path / "model.pt"
    torch.save(tensors, path, **FORMS[form])
    report = weigh.json("inspect", path, "--tensors")
    assert_holds(report, path, tensors)
    assert not any("would call" in warning for warning in report["warnings"])
    report, fetches = inspect_remote(weigh, path)
    assert_holds(report, path, tensors)
    assert len(fetches) <= 3
    assert sum(request.sent_bytes for request in fetches) < 150_000


def test_an_archive_that_another_tool_repacked(weigh, tmp_path):
    tensors = sample()
    torch.save(tensors, tmp_path / "model.pt")
    for name, method in {"stored.pt": zipfile.ZIP_STORED, "deflated.pt": zipfile.ZIP_DEFLATED}.items():
        with (
            zipfile.ZipFile(tmp_path / "model.pt") as old,
            zipfile.ZipFile(tmp_path / name, "w", method) as new,
        ):
            for member in old.namelist():
                new.writestr(member, old.read(member))
    assert_holds(inspect_remote(weigh, tmp_path / "stored.pt")[0], tmp_path / "stored.pt", tensors)
    deflated = weigh.json("inspect", tmp_path / "deflated.pt", "--tensors")["tensors"]
    assert [tensor["shape"] for tensor in deflated] == [list(tensor.shape) for tensor in tensors.values()]


def test_offsets_past_four_gigabytes(weigh, tmp_path):
    path = tmp_path / "large.pt"
    with torch.serialization.skip_data():  # leaves holes where the values would be
        torch.save(
            {
                "small": torch.empty(5),
                "large": torch.empty(5 << 30, dtype=torch.int8),
                "last": torch.empty(9),
            },
            path,
        )
    archive = torch._C.PyTorchFileReader(str(path))
    expected = [archive.get_record_offset(f"data/{key}") for key in range(3)]
    far, fetches = inspect_remote(weigh, path)
    for report in (weigh.json("inspect", path, "--tensors"), far):
        assert [tensor["offsets"][0] for tensor in report["tensors"]] == expected
        assert report["bytes"] == (5 << 30) + 56
    assert len(fetches) <= 3


def test_a_whole_module_gives_the_names_of_its_state_dict(weigh, tmp_path):
    module = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4))
    torch.save(module, tmp_path / "module.pt")
    report = weigh.json("inspect", tmp_path / "module.pt", "--tensors")
    assert_holds(report, tmp_path / "module.pt", module.state_dict())
    assert "torch.nn.modules.linear.Linear" in " ".join(report["warnings"])


@pytest.mark.parametrize("form", FORMS)
def test_a_call_is_named_and_not_made(weigh, tmp_path, form):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": torch.ones(2), "extra": Payload()}, tmp_path / "model.pt", **FORMS[form])
    assert "would call posix.mkdir." in weigh.run("inspect", tmp_path / "model.pt").stderr
    assert not (tmp_path / "ran").exists()


def test_a_real_onnx_model_holds_what_its_safetensors_hold(weigh, real_hub):
    report = weigh.json("inspect", "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx", "--tensors", env=real_hub)
    with open(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"), "rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    # The export leaves the pooler out, and transposes the matrices.
    kept = [
        entry["shape"]
        for name, entry in header.items()
        if name.endswith(("weight", "bias")) and "pooler" not in name
    ]
    floats = [tensor["shape"] for tensor in report["tensors"] if tensor["type"] == "F32"]
    assert sorted(map(math.prod, floats)) == sorted(map(math.prod, kept))
    assert report["transfer"]["bytes"] < report["bytes"] / 20
