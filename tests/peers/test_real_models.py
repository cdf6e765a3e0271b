"""Real models, from their Hub names to stock llama.cpp."""

import sysconfig
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import llama_cpp

TEXT = (
    "It's 2,026 miles; they'll drive 12345 km.\n\n  def f(x):\n\treturn x**2  # ok\n"
    "Съешь ещё булок. Zażółć gęślą jaźń. 今天天气很好。🙂<|endoftext|> The end"
)


@pytest.mark.parametrize("name", llama_cpp.REAL_MODELS)
def test_f32_gives_the_tokens_and_logits_of_transformers(weigh, download, tmp_path, name):
    folder, gguf = download(name), tmp_path / "f32.gguf"
    weigh.run("quantize", folder, "--to", "F32", "-o", gguf)
    ids = AutoTokenizer.from_pretrained(folder)(TEXT).input_ids
    assert llama_cpp.token_ids(gguf, TEXT) == ids
    with torch.no_grad():
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        expected = model(torch.tensor([ids])).logits[0].numpy()
    # llama.cpp takes GPT-2's GELU from a 16-bit table.
    tolerance = 2e-2 if "gpt2" in name else 1e-3
    assert np.abs(llama_cpp.logits(gguf, ids) - expected).max() < tolerance * expected.std()

    for target in ("Q4_K_M", "Q8_0", "F16", "BF16"):
        weigh.run("quantize", folder, "--to", target, "-o", tmp_path / "quant.gguf", "--force")
        written = weigh.json("inspect", tmp_path / "quant.gguf", "--tensors")["tensors"]
        assert {tensor["name"]: tensor["type"] for tensor in written} == llama_cpp.dry_run(gguf, target)[0]


@pytest.mark.parametrize("name", llama_cpp.REAL_MODELS)
def test_a_hub_name_becomes_a_quant_that_talks_sense(weigh, real_hub, tmp_path, name):
    report = weigh.json("quantize", name, "--to", "Q4_K_M", cwd=tmp_path, env=real_hub, timeout=900)
    assert len(report["revision"]) == 40
    text = llama_cpp.complete(tmp_path / report["outputs"][0]["path"], "Monday, Tuesday, Wednesday,", 6)
    assert "Thursday" in text


def test_llama_cpp_loads_a_split_set_and_its_imatrix_is_read_in_both_forms(weigh, download, tmp_path):
    folder = download(llama_cpp.REAL_MODELS[1])
    parts = weigh.json("quantize", folder, "--to", "Q8_0", "--split-size", "50MB", "-o", tmp_path)["outputs"]
    assert len(parts) > 2
    assert "Thursday" in llama_cpp.complete(parts[0]["path"], "Monday, Tuesday, Wednesday,", 6)

    (tmp_path / "text.txt").write_text(TEXT * 4)
    new, old = tmp_path / "imatrix.gguf", tmp_path / "imatrix.dat"
    llama_cpp.log_of(
        "llama-imatrix",
        "-m",
        parts[0]["path"],
        "-f",
        tmp_path / "text.txt",
        "-c",
        64,
        "--chunks",
        2,
        "-o",
        new,
    )
    llama_cpp.log_of(
        "llama-imatrix", "-m", parts[0]["path"], "--in-file", new, "--output-format", "dat", "-o", old
    )
    data = []
    for options in (["--imatrix", new], ["--imatrix", old], []):
        report = weigh.json(
            "quantize", folder, "--to", "Q4_K_S", "-o", tmp_path / "q.gguf", "--force", *options
        )
        assert not any("imatrix" in warning for warning in report["warnings"])
        data.append(np.frombuffer((tmp_path / "q.gguf").read_bytes()[-20_000_000:], np.uint8))
    # The forms differ by a factor, which may move the last bit of a weight.
    assert np.mean(data[0] != data[1]) < 0.02 < np.mean(data[0] != data[2])


def test_uncalibrated_iq4_xs_loses_less_than_the_peers(weigh, download, tmp_path):
    """SmolLM2 has inputs a thousand times the usual energy, which its norms do not show."""
    original, ours, theirs, base = (
        tmp_path / name for name in ("f16.gguf", "ours.gguf", "theirs.gguf", "base")
    )
    weigh.run("quantize", download(llama_cpp.REAL_MODELS[1]), "--to", "F16", "-o", original)
    weigh.run("quantize", original, "--to", "IQ4_XS", "-o", ours)
    llama_cpp.log_of("llama-quantize", original, theirs, "IQ4_XS")
    llama_cpp.save_base_logits(original, Path(sysconfig.get_path("stdlib")) / "LICENSE.txt", 2, base)
    assert llama_cpp.mean_kl_divergence(ours, base)[0] < 0.9 * llama_cpp.mean_kl_divergence(theirs, base)[0]
