"""Folders as they are published: which weights are counted, and what is said of the rest."""

import json
import os
import struct
import zipfile

import pytest

from checkpoints import TINY_LLAMA, write_sharded, write_sparse, write_sparse_gguf, write_tiny_model
from mock_hub import Faults, MockHub

INDEX = "model.safetensors.index.json"


def norms(*sizes, start=0):
    return [(f"model.layers.{start + i}.input_layernorm.weight", "F32", [n]) for i, n in enumerate(sizes)]


def write_files(folder, sizes):
    """Each file holds one tensor, whose size tells which was counted."""
    for layer, (name, size) in enumerate(sizes.items()):
        if name.endswith(".gguf"):
            write_sparse_gguf(folder / name, {f"blk.{layer}.attn_norm.weight": size})
        else:
            write_sparse(folder / name, norms(size, start=layer))
    return folder


def edit_index(folder, **members):
    index = json.loads((folder / INDEX).read_text())
    for key, value in members.items():
        index[key] = index.get(key, {}) | value
    (folder / INDEX).write_text(json.dumps(index))


@pytest.fixture
def count(weigh):
    """The number of values, and the warnings as one text."""

    def run(source):
        report = weigh.json("inspect", source)
        return report["bytes"] // 4, "\n".join(report["warnings"])

    return run


QUANTS = {
    "M-8B-BF16.gguf": 8,
    "M-8B-Q4_K_M.gguf": 16,
    "M-8B-UD-Q4_K_XL.gguf": 24,
    "Q8_0/M-8B-Q8_0-00001-of-00002.gguf": 32,
    "Q8_0/M-8B-Q8_0-00002-of-00002.gguf": 40,
    "m.iq2_xs-imatrix.gguf": 48,
    "mmproj-F16.gguf": 56,
    "imatrix.gguf": 64,
}
PIPELINE = {
    "model_index.json": 1,
    "all_in_one.safetensors": 900,
    "text_encoder/model.safetensors": 800,
    "unet/diffusion_pytorch_model.fp16.safetensors": 3,
    "unet/diffusion_pytorch_model.safetensors": 2,
    "vae/diffusion_pytorch_model.safetensors": 4,
}


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [
        ({"consolidated.safetensors": 90, "model.safetensors": 1}, {"": 1, ":consolidated": 90}),
        ({"original/model.safetensors": 90, "model-1-of-1.safetensors": 1}, {"": 1, ":original": 90}),
        ({"pytorch_model.bin": 90, "model.safetensors": 1, "tf_model.h5": 7}, {"": 1, ":bin": 90}),
        ({"model.fp16.safetensors": 90, "model.safetensors": 1}, {"": 1, ":FP16": 90}),
        ({"adapter_model.safetensors": 1, "optimizer.pt": 90, "training_args.bin": 80}, {"": 1}),
        (
            {"checkpoint-900/model.safetensors": 90, "checkpoint-1000/model.safetensors": 1},
            {"": 1, ":checkpoint-900": 90},
        ),
        ({"onnx/model.onnx": 1, "onnx/model_q4.onnx": 2, "onnx/model_q4f16.onnx": 3}, {"": 1, ":q4": 2}),
        ({"weights.00.safetensors": 1, "weights.01.safetensors": 2}, {"": 3}),
        ({f"model.safetensors-0000{n}-of-00002.safetensors": n for n in (1, 2)}, {"": 3}),
        ({"mmproj-F16.gguf": 800, "m-IQ3_M.gguf": 8}, {"": 8}),
        ({"mmproj-F16.gguf": 800}, {"": 800}),
        (PIPELINE, {"": 2, ":vae": 4, ":fp16": 3, ":unet.fp16": 3, "/model_index.json": 2}),
        (QUANTS, {"": 16, ":bf16": 8, ":Q4_K_XL": 24, ":Q8_0": 72, ":IQ2_XS": 48, ":mmproj": 56}),
    ],
)
def test_one_set_is_counted(count, tmp_path, sizes, counts):
    write_files(tmp_path, sizes)
    assert {suffix: count(f"{tmp_path}{suffix}")[0] for suffix in counts} == counts


@pytest.mark.parametrize("name", ["Q4_K", "F16"])
def test_an_unknown_set_is_refused_with_the_choices(weigh, tmp_path, name):
    message = weigh.error("inspect", f"{write_files(tmp_path, QUANTS)}:{name}")
    assert f"'{name}'" in message and "Q4_K_M, UD-Q4_K_XL, Q8_0" in message


def test_only_the_chosen_quant_is_fetched(weigh, count, tmp_path):
    with MockHub({"acme/quants": write_files(tmp_path, QUANTS)}) as hub:
        weigh.env["HF_ENDPOINT"] = hub.url
        assert count("acme/quants:q8_0")[0] == 72
        assert all("Q8_0" in request.path for request in hub.log[1:])


def test_a_component_has_its_own_config(weigh, tmp_path):
    write_tiny_model(tmp_path / "repo/text_encoder")
    (tmp_path / "repo/config.json").write_text("{}")
    weigh.run("quantize", f"{tmp_path}/repo:text_encoder", "--to", "Q8_0", "-o", tmp_path / "out.gguf")


def write_split(folder, parts=3):
    paths = [folder / f"m-{n + 1:05}-of-{parts:05}.gguf" for n in range(parts)]
    for n, path in enumerate(paths):
        keys = {"split.no": n, "split.count": parts, "split.tensors.count": parts - 1}
        write_sparse_gguf(path, {f"blk.{n}.attn_norm.weight": 8} if n else {}, keys)
    return paths


def test_any_part_of_a_split_gguf_stands_for_all(count, tmp_path):
    assert {count(source)[0] for source in (*write_split(tmp_path), tmp_path)} == {16}


def test_a_split_gguf_must_be_whole(weigh, tmp_path):
    first, second, third = write_split(tmp_path)
    write_sparse_gguf(third, {})
    assert "announces 2 tensors" in weigh.error("inspect", first)
    renamed = second.rename(tmp_path / "renamed.gguf")
    assert second.name in weigh.error("inspect", first)
    assert "one of 3 parts" in weigh.error("inspect", renamed)


def test_the_index_chooses_between_two_series(count, tmp_path):
    write_sharded(tmp_path, norms(90, 90, 90), 3)
    write_sharded(tmp_path, norms(1, 2), 2)
    assert count(tmp_path)[0] == 3


def test_the_config_may_name_the_weights(count, tmp_path):
    write_files(tmp_path, {"model.safetensors": 1, "tuned.safetensors": 2})
    (tmp_path / "config.json").write_text('{"transformers_weights": "tuned.safetensors"}')
    assert count(tmp_path)[0] == 2


@pytest.mark.parametrize(
    "present", [["model.safetensors"], ["model-1-of-2.safetensors", "model-2-of-2.safetensors"]]
)
def test_a_stale_index_is_passed_over(count, tmp_path, present):
    write_files(tmp_path, dict.fromkeys(present, 5))
    edit = {"weight_map": {"a": "model-00001-of-00009.safetensors"}}
    (tmp_path / INDEX).write_text(json.dumps(edit))
    values, warnings = count(tmp_path)
    assert values == 5 * len(present) and "stale" in warnings


def test_an_index_that_disagrees_with_its_shards(count, tmp_path):
    write_sharded(tmp_path, norms(1, 2), 2)
    edit_index(tmp_path, metadata={"total_size": 12.0})
    assert INDEX not in count(tmp_path)[1]
    write_sparse(tmp_path / "model-00002-of-00002.safetensors", [("renamed.weight", "F32", [3])])
    values, warnings = count(tmp_path)
    assert values == 4
    assert "layers.1.input_layernorm.weight in model-00002-of-00002.safetensors, which lacks it" in warnings
    assert "does not put renamed.weight" in warnings
    assert "total_size of 12 bytes, but the tensors take 16" in warnings


@pytest.mark.parametrize("name", ["../outside.safetensors", "{root}/outside.safetensors"])
def test_an_index_cannot_leave_its_folder(weigh, tmp_path, name):
    write_sparse(tmp_path / "outside.safetensors", norms(1))
    folder = write_sharded(tmp_path / "model", norms(1), 1)
    edit_index(folder, weight_map={"a": name.format(root=tmp_path)})
    assert "outside the model's folder" in weigh.error("inspect", folder)


def test_one_shard_is_not_taken_for_the_model(count, tmp_path):
    write_sharded(tmp_path, norms(1, 2), 2)
    assert "one of 2 shards" in count(tmp_path / "model-00001-of-00002.safetensors")[1]


def test_an_mtp_file_outside_the_index(weigh, tmp_path):
    write_sharded(tmp_path, norms(1, 2), 2)
    write_sparse(tmp_path / "mtp.safetensors", [("mtp.fc.weight", "F32", [4, 8])])
    report = weigh.json("inspect", tmp_path)
    assert (report["parameters"]["backbone"], report["parameters"]["mtp"]) == (3, 32)
    assert any("mtp.safetensors" in warning for warning in report["warnings"])


def write_pytorch(path, name, size):
    """What torch.save writes for {name: torch.zeros(size)}, in pickle's opcodes."""
    text = lambda value: b"X" + struct.pack("<I", len(value)) + value.encode()  # noqa: E731
    length = b"K" + bytes([size])
    storage = b"(" + text("storage") + b"ctorch\nFloatStorage\n" + text("0") + text("cpu") + length + b"tQ"
    arguments = storage + b"K\x00" + length + b"\x85K\x01\x85\x89ccollections\nOrderedDict\n)R"
    with zipfile.ZipFile(path, "w") as archive:
        tensor = b"ctorch._utils\n_rebuild_tensor_v2\n(" + arguments + b"tR"
        archive.writestr("archive/data.pkl", b"\x80\x02}" + text(name) + tensor + b"s.")
        archive.writestr("archive/data/0", bytes(4 * size))


@pytest.mark.parametrize("no_api", [False, True])
def test_sharded_pytorch_near_far_and_offline(weigh, count, tmp_path, no_api):
    shards = {f"{n}.weight": f"pytorch_model-0000{n}-of-00002.bin" for n in (1, 2)}
    for name, shard in shards.items():
        write_pytorch(tmp_path / shard, name, 5)
    (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shards}))
    with MockHub({"acme/old": tmp_path}) as hub:
        hub.faults = Faults(no_api=no_api)
        weigh.env["HF_ENDPOINT"] = hub.url
        assert count(tmp_path)[0] == count("acme/old")[0] == 10
    weigh.env["HF_HUB_OFFLINE"] = "1"
    assert count("acme/old")[0] == 10


def test_a_lone_config_is_an_estimate(weigh, tmp_path):
    exact = weigh.json("inspect", write_tiny_model(tmp_path))["parameters"]
    os.remove(tmp_path / "model.safetensors")
    for source in (tmp_path, tmp_path / "config.json"):
        report = weigh.json("inspect", source)
        assert report["parameters"] == exact
        assert any("estimate" in warning for warning in report["warnings"])


@pytest.mark.parametrize(
    "text", ['{"model_type": ', "[]", json.dumps(TINY_LLAMA | {"num_hidden_layers": 10**8})]
)
def test_a_broken_config_does_not_stop_the_count(count, tmp_path, text):
    write_files(tmp_path, {"model.safetensors": 7})
    (tmp_path / "config.json").write_text(text)
    values, warnings = count(tmp_path)
    assert values == 7 and "config.json" in warnings
