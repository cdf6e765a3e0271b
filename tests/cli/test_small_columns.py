"""Without calibration, columns that are small in the up projection count more in the gate beside it."""

import numpy as np
import pytest

from checkpoints import TINY_LLAMA, contents, random_tensors, write_tiny_model

SMALL = slice(3, None, 32)


def model_with(folder, share):
    tensors = random_tensors(TINY_LLAMA)
    for name, values in tensors.items():
        if "up_proj" in name or "v_proj" in name:
            values[:, SMALL] *= share
    return write_tiny_model(folder, tensors)


def gate_of(weigh, source, target):
    quant, decoded = source / f"{target}.gguf", source / f"{target}-decoded.gguf"
    weigh.run("quantize", source, "--to", target, "-o", quant)
    weigh.run("quantize", quant, "--to", "F32", "-o", decoded)
    report = weigh.json(decoded, "--tensors")
    ((start, end),) = [t["offsets"] for t in report["tensors"] if t["name"] == "blk.1.ffn_gate.weight"]
    return np.frombuffer(decoded.read_bytes()[-report["bytes"] :][start:end], np.float32).reshape(512, 256)


@pytest.mark.parametrize(("share", "most"), [(0.3, 0.5), (0.9, None)])
def test_only_columns_beyond_chance_are_rounded_more_closely(weigh, tmp_path, share, most):
    plain, marked = model_with(tmp_path / "plain", 1), model_with(tmp_path / "marked", share)
    exact = gate_of(weigh, plain, "F32")
    before, after = (np.square(gate_of(weigh, m, "Q4_K_S") - exact)[:, SMALL].mean() for m in (plain, marked))
    assert after < most * before if most else after == before


def test_parts_agree_on_them(weigh, tmp_path):
    command = ["quantize", model_with(tmp_path / "m", 0.3), "--to", "Q4_0", "--split-size", "100kB", "-o"]
    weigh.run(*command, f"{tmp_path}/whole/")
    for part in range(1, 8):
        weigh.run(*command, f"{tmp_path}/parts/", "--part", f"{part}/7")
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")
