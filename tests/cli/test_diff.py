import json

import numpy as np
import pytest

from checkpoints import TINY_LLAMA, random_tensors, write_sparse, write_tiny_model
from mock_hub import MockHub

UP = "model.layers.1.mlp.up_proj.weight"


@pytest.fixture
def model(tmp_path):
    folder = write_tiny_model(tmp_path / "a")
    (folder / "chat_template.jinja").write_text("{# prelude #}" * 50 + "Hello")
    return folder


def changes(report):
    return {tensor["name"]: tensor["changes"] for tensor in report["tensors"] if tensor["changes"]}


def settings(rows):
    return {row["key"]: (row["a"], row["b"]) for row in rows}


def test_a_model_equals_its_copy_on_the_hub(weigh, model):
    with MockHub({"acme/m": model}) as hub:
        report = weigh.json("diff", model, "acme/m@main", "--data", env=hub.environment())
        assert report["b"]["revision"] == hub.commit("acme/m")
    assert report["identical"]
    assert [tensor["error"]["changed"] for tensor in report["tensors"]] == [0] * 21


def test_tensors_added_removed_reshaped_and_retyped(weigh, tmp_path):
    a = [("model.same", "F32", [2]), ("gone", "F32", [2]), ("turned", "F32", [2, 3]), ("halved", "F32", [4])]
    b = [("same", "F32", [2]), ("new\x1b", "F32", [2]), ("turned", "F32", [3, 2]), ("halved", "F16", [4])]
    files = [write_sparse(tmp_path / "a.safetensors", a), write_sparse(tmp_path / "b.safetensors", b)]
    assert changes(weigh.json("diff", *files, "--data", status=1)) == {
        "gone": ["removed"],
        "new\x1b": ["added"],
        "turned": ["shape"],
        "halved": ["type", "size"],
    }
    assert "new\\x1b" in weigh.run("diff", *files, status=1).stdout


def test_errors_agree_with_numpy(weigh, tmp_path):
    tensors = random_tensors(TINY_LLAMA)
    a = write_tiny_model(tmp_path / "a", tensors)
    old = (tensors[UP].view(np.uint32) & 0xFFFF0000).view(np.float32).astype(np.float64)  # as stored
    tensors[UP][:100] *= 2
    tensors["model.norm.weight"][0] = np.nan
    b = write_tiny_model(tmp_path / "b", tensors)
    assert weigh.json("diff", a, b)["identical"]
    report = weigh.json("diff", a, b, "--data", status=1)
    assert changes(report) == {UP: ["values"], "model.norm.weight": ["values"]}
    errors = {tensor["name"]: tensor["error"] for tensor in report["tensors"]}
    assert errors["model.norm.weight"] == {"changed": 1, "max_abs": None, "rms": None, "relative": None}
    assert errors[UP] == pytest.approx(
        {
            "changed": 100 * 256,
            "max_abs": np.abs(old[:100]).max(),
            "rms": np.sqrt((old[:100] ** 2).sum() / old.size),
            "relative": np.linalg.norm(old[:100]) / np.linalg.norm(old),
        },
        rel=1e-5,
    )


def test_a_folder_and_its_gguf_match_by_name_and_value(weigh, model, tmp_path):
    for target in ("BF16", "Q8_0"):
        weigh.run("quantize", model, "--to", target, "-o", tmp_path / f"{target}.gguf")
    report = weigh.json("diff", model, tmp_path / "BF16.gguf", "--data", status=1)  # norms become F32
    assert report["metadata"] == report["tokenizer"] == report["chat_templates"] == []
    assert [tensor["error"]["changed"] for tensor in report["tensors"]] == [0] * 21
    assert all("norm" in name for name in changes(report))
    report = weigh.json("diff", tmp_path / "Q8_0.gguf", model, "--data", status=1)
    (query,) = (tensor for tensor in report["tensors"] if tensor["name"] == "blk.0.attn_q.weight")
    assert query["b"]["name"] == "model.layers.0.self_attn.q_proj.weight"
    assert 0.001 < query["error"]["relative"] < 0.01
    quants = weigh.json("diff", tmp_path / "BF16.gguf", tmp_path / "Q8_0.gguf", status=1)
    assert settings(quants["metadata"]) == {
        "general.file_type": ("32", "7"),
        "weigh.recipe": ("BF16", "Q8_0"),
    }


def test_settings_tokens_and_templates_across_formats(weigh, model, tmp_path):
    weigh.run("quantize", model, "--to", "Q8_0", "-o", tmp_path / "a.gguf")
    other = write_tiny_model(tmp_path / "b", rope_theta=500_000.0)
    (other / "chat_template.jinja").write_text("{# prelude #}" * 50 + "Howdy")
    options = {
        "bos_token": "<|endoftext|>",
        "eos_token": "<e>",
        "added_tokens_decoder": {"260": {"content": "<e>"}},
    }
    (other / "tokenizer_config.json").write_text(json.dumps(options))
    for a, rope in (
        (model, {"config.rope_theta": (None, "500000")}),
        (tmp_path / "a.gguf", {"llama.rope.freq_base": ("10000", "500000")}),
    ):
        report = weigh.json("diff", a, other, status=1)
        assert settings(report["metadata"]) == rope
        assert settings(report["tokenizer"]) == {
            "eos_token": ("259 <|endoftext|>", "260 <e>"),
            "token 260": (None, "<e>"),
        }
        (template,) = report["chat_templates"]
        assert (template["a"][-5:], template["b"][-5:]) == ("Hello", "Howdy")


def test_a_tensor_that_cannot_be_decoded_is_named(weigh, tmp_path):
    file = write_sparse(tmp_path / "m.safetensors", [("phase", "C64", [4])])
    report = weigh.json("diff", file, file, "--data")
    assert "C64" in report["tensors"][0]["not_compared"]
    assert "not compared" in report["warnings"][-1]


def test_a_pytorch_file_against_safetensors_from_another_run(weigh, corpus):
    files = [corpus / "files" / name for name in ("pytorch/mnist.pt", "safetensors/mnist.safetensors")]
    assert weigh.json("diff", *files)["identical"]
    tensors = {tensor["name"]: tensor for tensor in weigh.json("diff", *files, "--data", status=1)["tensors"]}
    # As torch.ne counts them.
    assert [tensors[name]["error"]["changed"] for name in ("fc1.weight", "fc2.bias")] == [371_712, 9]
