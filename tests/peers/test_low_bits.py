"""The IQ1 to IQ3 mixes and the ternary ones, as llama.cpp runs them."""

import sysconfig
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from tiny_models import save, tiny_model

import llama_cpp
from checkpoints import contents

TEXT = (Path(sysconfig.get_path("stdlib")) / "LICENSE.txt").read_text()
WIDE = {"hidden_size": 256, "head_dim": 64, "intermediate_size": 512, "max_position_embeddings": 512}
MIXES = ["IQ3_M", "IQ3_XXS", "IQ2_M", "IQ2_XS", "IQ2_XXS", "IQ1_M", "IQ1_S"]


@pytest.fixture
def model(weigh, tmp_path):
    weigh.run(
        "quantize",
        save(tiny_model("llama", **WIDE), tmp_path / "m"),
        "--to",
        "F32",
        "-o",
        tmp_path / "model.gguf",
    )
    return tmp_path / "model.gguf"


@pytest.fixture
def calibration(tmp_path):
    (tmp_path / "text.txt").write_text(TEXT[:3000])
    return ["--calibrate", tmp_path / "text.txt", "--effort", "fast"]


def divergence(original, quant):
    ids = llama_cpp.token_ids(original, TEXT[9000:9400])
    p, q = (torch.tensor(llama_cpp.logits(path, ids)).log_softmax(-1) for path in (original, quant))
    return float((p.exp() * (p - q)).sum(-1).mean())


def weights(path):
    return {
        tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type)
        for tensor in gguf.GGUFReader(path).tensors
    }


def test_feedback_beats_an_imatrix_in_every_mix(weigh, model, calibration, tmp_path):
    weigh.run("calibrate", model, "--text", *calibration[1:], "-o", tmp_path / "imatrix.gguf")
    divergences = []
    for folder, options in {"a": ["--imatrix", tmp_path / "imatrix.gguf"], "b": calibration}.items():
        report = weigh.json(
            "quantize", model, "--to", ",".join(MIXES), *options, "-o", f"{tmp_path}/{folder}/"
        )
        divergences.append([divergence(model, Path(output["path"])) for output in report["outputs"]])
    guided, fed_back = np.array(divergences)
    assert (fed_back < 0.8 * guided).all()
    assert guided[0] < guided[2] < guided[-1]


def test_a_mix_that_needs_an_imatrix_calibrates_only_itself(weigh, model, tmp_path):
    both = weigh.run(
        "quantize", model, "--to", "Q4_0,IQ2_M,IQ3_S", "--effort", "fast", "-o", f"{tmp_path}/both/"
    )
    alone = weigh.run("quantize", model, "--to", "Q4_0,IQ3_S", "-o", f"{tmp_path}/alone/")
    weigh.run(
        "quantize", model, "--to", "IQ2_M", "--calibrate", "--effort", "fast", "-o", f"{tmp_path}/alone/"
    )
    assert "calibrating" in both.stderr
    assert "calibrating" not in alone.stderr
    assert contents(tmp_path / "alone") == contents(tmp_path / "both")


def test_a_part_asks_for_an_imatrix(weigh, model, tmp_path):
    part = ["--part", "1/2", "--split-size", "1MB", "-o", tmp_path / "q.gguf"]
    assert "--imatrix" in weigh.run("quantize", model, "--to", "IQ2_M", *part, status=2).stderr


def test_such_a_file_is_read_as_gguf_reads_it(weigh, model, tmp_path):
    pins = zip(
        ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_up", "ffn_gate", "ffn_down"],
        ["IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"],
        strict=True,
    )
    options = [word for name, kind in pins for word in ("--tensor-type", f"{name}={kind}")]
    weigh.run("quantize", model, "--to", "Q8_0", *options, "-o", tmp_path / "q.gguf")
    weigh.run("quantize", tmp_path / "q.gguf", "--to", "F32", "-o", tmp_path / "back.gguf")
    np.testing.assert_equal(weights(tmp_path / "back.gguf"), weights(tmp_path / "q.gguf"))


@pytest.mark.parametrize(("bits", "is_low"), [(1.7, True), (2.6, True), (4.5, False)])
def test_only_a_small_size_takes_them(weigh, model, calibration, tmp_path, bits, is_low):
    (output,) = weigh.json("quantize", model, "--bits", bits, *calibration, "-o", tmp_path / "q.gguf")[
        "outputs"
    ]
    types = {tensor.tensor_type.name for tensor in gguf.GGUFReader(tmp_path / "q.gguf").tensors}
    assert any(name.startswith(("IQ1", "IQ2", "IQ3")) for name in types) == is_low
    assert 0.98 * bits < output["bits_per_weight"] <= bits


@pytest.mark.parametrize("target", ["TQ1_0", "TQ2_0"])
def test_a_ternary_model_loses_nothing_and_another_is_refused(weigh, model, tmp_path, target):
    tiny = tiny_model("llama", **WIDE)
    for name, weight in tiny.named_parameters():
        if name.endswith("proj.weight"):
            weight.data = (weight.data / weight.data.abs().mean()).round().clamp(-1, 1) * 0.046875
    source, exact, quant = save(tiny, tmp_path / "ternary"), tmp_path / "exact.gguf", tmp_path / "q.gguf"
    weigh.run("quantize", source, "--to", "F32", "-o", exact)
    (tmp_path / "text.txt").write_text(TEXT[:4200])
    calibration = ["--calibrate", tmp_path / "text.txt", "--effort", "best"] if target == "TQ2_0" else []
    weigh.run("quantize", source, "--to", target, *calibration, "-o", quant)
    layers = [
        {name: values for name, values in weights(path).items() if "blk" in name} for path in (exact, quant)
    ]
    np.testing.assert_equal(*layers)
    assert divergence(exact, quant) < 0.05
    assert (
        "would ruin it"
        in weigh.run("quantize", model, "--to", target, "-o", tmp_path / "no.gguf", status=3).stderr
    )
    assert not list(tmp_path.glob("no.gguf*"))
