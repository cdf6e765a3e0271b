"""Running a model a few layers at a time, against llama.cpp running all of it."""

import os
import re
import signal
import sysconfig
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from tiny_models import CASES, SMALL, save, tiny_model

import llama_cpp
from checkpoints import contents

TEXT = (Path(sysconfig.get_path("stdlib")) / "LICENSE.txt").read_text()
WIDE = {"hidden_size": 256, "intermediate_size": 256, "max_position_embeddings": 512}
# Depths that give a first, a middle and a last slice, and the number of slices. Others have 3 of one layer.
DEPTHS = {
    "smollm3": (13, 3), "qwen3next": (12, 3), "qwen35": (12, 3), "qwen35moe": (12, 3), "gemma2": (7, 3),
    "gemma3": (20, 3), "gemma3-scaled": (9, 3), "gemma4-moe": (18, 3), "gpt-oss": (6, 3), "olmo3": (12, 3),
    "gemma4-unified": (18, 3), "llama4": (12, 3), "llama4-maverick": (12, 3), "jamba": (10, 3),
    "lfm2": (8, 3),
    "granitehybrid": (7, 3), "nemotron-h": (12, 3), "nemotron-h-moe": (12, 3),
}  # fmt: skip
LISTED_LAYERS = {
    "exaone4": {"layer_types": ["full_attention"] * 3},
    "lfm2": {"full_attn_idxs": [1, 2, 4, 6]},
    "granitehybrid": {"layer_types": ["mamba", "attention"] * 3 + ["mamba"]},
    "nemotron-h": {"hybrid_override_pattern": "M-*-" * 3},
    "nemotron-h-moe": {"hybrid_override_pattern": "ME*E" * 3},
}
UNSLICED = ("gemma4", "exaone4-sliding")
SLICED_LIKE_ANOTHER = (
    "granitehybrid-dense",
    "granitehybrid-attention",
    "jamba-dense",
    "nemotron-h-latent",
    "qwen25vl",
)
SKETCH_HEADER = 4  # floats before the log-probabilities of each token in a baseline's entry


@pytest.fixture
def requests(weigh, tmp_path):
    """A file with all that weigh has said to its engines."""
    wrapper, log = tmp_path / "engine", tmp_path / "requests"
    engine = Path(weigh.binary).with_name("weigh-engine")
    wrapper.write_text(f'#!/bin/bash\nexec "{engine}" "$@" < <(exec tee -a "{log}")\n')
    wrapper.chmod(0o755)
    weigh.env["WEIGH_ENGINE"] = str(wrapper)
    return log


def as_gguf(weigh, tmp_path, case, target="F32", **changes):
    path = tmp_path / "model.gguf"
    weigh.run("quantize", save(tiny_model(case, **changes), tmp_path / "m"), "--to", target, "-o", path)
    return path


def text_file(tmp_path, length):
    (tmp_path / "text.txt").write_text(TEXT[:length].strip())
    return tmp_path / "text.txt"


def cache_of(weigh):
    return Path(weigh.json("cache")["folder"])


def walk_and_compare(weigh, model, text, *options, tolerance=1e-5):
    """Gives what the walk said. A baseline's exact entry holds its log-probabilities, and a checksum."""
    predictions = []
    for limit in ("1GB", "1B"):
        weigh.run("cache", "--clear")
        command = ["eval", model, model, "--text", text, "--exact", "--whole-model", limit, *options]
        said = weigh.run(*command).stderr
        (entry,) = cache_of(weigh).glob("baselines*/*")
        predictions.append(
            np.fromfile(entry, np.float32)[:-2].reshape(-1, SKETCH_HEADER + SMALL["vocab_size"])
        )
    whole, walked = (rows[:, SKETCH_HEADER:] for rows in predictions)
    assert whole.std() > 0.3
    np.testing.assert_allclose(walked, whole, atol=tolerance)
    return said


@pytest.mark.parametrize("case", [case for case in CASES if case not in UNSLICED + SLICED_LIKE_ANOTHER])
def test_slices_give_the_whole_models_logits(weigh, tmp_path, requests, case):
    layers, slices = DEPTHS.get(case, (3, 3))
    model = as_gguf(weigh, tmp_path, case, num_hidden_layers=layers, **LISTED_LAYERS.get(case, {}))
    walk_and_compare(weigh, model, text_file(tmp_path, 120))
    assert requests.read_bytes().count(b"slice.gguf") == 2 * slices
    assert not any(cache_of(weigh).glob("walks*/*"))


@pytest.mark.parametrize(
    ("case", "changes"),
    [
        ("gemma3", {"num_hidden_layers": 62, "query_pre_attn_scalar": 16}),
        ("deepseek-v2", {"num_hidden_layers": 27, "first_k_dense_replace": 3}),
    ],
)
def test_what_llama_cpp_infers_from_the_depth_holds_in_slices(weigh, tmp_path, case, changes):
    model = as_gguf(weigh, tmp_path, case, **changes)
    # A rescaled norm rounds otherwise than a rescaled product.
    assert "run whole" not in walk_and_compare(weigh, model, text_file(tmp_path, 120), tolerance=0.03)


def test_a_window_of_several_batches_is_walked(weigh, tmp_path):
    model = as_gguf(weigh, tmp_path, "qwen3", max_position_embeddings=2048)
    walk_and_compare(weigh, model, text_file(tmp_path, 1200), "-c", 1100)


@pytest.mark.parametrize(
    ("case", "changes", "cause"),
    [
        ("gemma4", {}, "looks the tokens up again"),
        ("gemma4", {"hidden_size_per_layer_input": 0}, "keys and values of earlier"),
        ("gemma2", {"num_hidden_layers": 46, "query_pre_attn_scalar": 16}, "46 layers"),
    ],
)
def test_a_model_that_cannot_be_sliced_runs_whole_and_says_so(weigh, tmp_path, case, changes, cause):
    model, text = as_gguf(weigh, tmp_path, case, **changes), text_file(tmp_path, 120)
    assert re.search(f"is run whole.*{cause}", walk_and_compare(weigh, model, text))
    sized = ["--bits", 6, "--calibrate", text_file(tmp_path, 600), "--effort", "fast"]
    assert cause in weigh.run("quantize", model, *sized, "-o", tmp_path / "q.gguf").stderr


def sizing(weigh, tmp_path, case="llama", layers=6):
    model = as_gguf(weigh, tmp_path, case, "BF16", num_hidden_layers=layers, **WIDE)
    return ["quantize", model, "--bits", 4, "--calibrate", text_file(tmp_path, 2400), "--effort", "fast"]


@pytest.mark.parametrize("case", ["llama", "qwen3moe"])
def test_the_bytes_do_not_depend_on_the_threads(weigh, tmp_path, case):
    command = sizing(weigh, tmp_path, case, layers=2)
    for threads in (1, 3):
        weigh.run("cache", "--clear")
        weigh.run(*command, "--threads", threads, "-o", tmp_path / f"{threads}.gguf")
    assert (tmp_path / "1.gguf").read_bytes() == (tmp_path / "3.gguf").read_bytes()


def kill_after_slices(weigh, tmp_path, command, slices):
    """The engine is cut off from weigh at the request for one more slice, and weigh is then killed."""
    wrapper, mark = tmp_path / "stalling", tmp_path / "stalled"
    engine = Path(weigh.binary).with_name("weigh-engine")
    wrapper.write_text(
        f"""#!/usr/bin/python3
import os, struct, subprocess, sys
engine = subprocess.Popen(["{engine}", *sys.argv[1:]], stdin=subprocess.PIPE)
while frame := sys.stdin.buffer.read(16):
    request = sys.stdin.buffer.read(struct.unpack("<QQ", frame)[1])
    if request.endswith(b"slice.gguf"):
        with open("{mark}", "ab") as mark:
            if mark.tell() == {slices}:
                os.kill(os.getppid(), {signal.SIGKILL.value})
                break
            mark.write(b".")
    engine.stdin.write(frame + request)
    engine.stdin.flush()
"""
    )
    wrapper.chmod(0o755)
    weigh.run(*command, env={"WEIGH_ENGINE": str(wrapper)}, status=-signal.SIGKILL)


@pytest.mark.parametrize(("slices", "stage"), [(4, "calibrating"), (10, "sensitivity"), (16, "standard mix")])
def test_a_killed_run_goes_on_from_its_layer(weigh, tmp_path, requests, slices, stage):
    command = sizing(weigh, tmp_path)
    weigh.run(*command, "-o", tmp_path / "straight.gguf")
    straight = requests.read_bytes().count(b"slice.gguf")
    weigh.run("cache", "--clear")
    requests.unlink()
    command += ["-o", tmp_path / "resumed.gguf"]
    kill_after_slices(weigh, tmp_path, command, slices)
    assert re.search(f"{stage}.*\n.*going on from layer 5 of 6", weigh.run(*command).stderr)
    assert requests.read_bytes().count(b"slice.gguf") == straight - slices
    assert (tmp_path / "resumed.gguf").read_bytes() == (tmp_path / "straight.gguf").read_bytes()


def divergence(original, quant):
    """On text that no calibration here reaches."""
    ids = llama_cpp.token_ids(original, TEXT[9000:9500])
    p, q = (torch.tensor(llama_cpp.logits(path, ids)).log_softmax(-1) for path in (original, quant))
    return float((p.exp() * (p - q)).sum(-1).mean())


def correcting(weigh, tmp_path, case="llama", layers=6):
    model = as_gguf(weigh, tmp_path, case, "BF16", num_hidden_layers=layers, **WIDE)
    return ["quantize", model, "--calibrate", text_file(tmp_path, 4200), "--effort"]


@pytest.mark.parametrize("case", ["llama", "gemma2"])
def test_layers_make_up_for_the_rounding_of_those_before(weigh, tmp_path, case):
    command = correcting(weigh, tmp_path, case, layers=4)
    for effort in ("normal", "best"):
        weigh.run(*command, effort, "--to", "Q3_K_S", "-o", tmp_path / f"{effort}.gguf")
    plain, corrected = (divergence(command[1], tmp_path / f"{name}.gguf") for name in ("normal", "best"))
    assert corrected < 0.95 * plain


def test_the_tensors_that_a_search_has_rounded_are_those_of_the_output(weigh, tmp_path):
    command = [*sizing(weigh, tmp_path), "-o"]
    weigh.run(*command, tmp_path / "first.gguf")
    assert any(cache_of(weigh).glob("roundings*/*/*/blk.*"))
    weigh.run("cache", "--clear", "roundings")
    weigh.run(*command, tmp_path / "afresh.gguf")
    assert (tmp_path / "first.gguf").read_bytes() == (tmp_path / "afresh.gguf").read_bytes()


def test_a_mixture_of_experts_is_not_corrected(weigh, tmp_path):
    command = correcting(weigh, tmp_path, "qwen3moe", layers=2)
    said = weigh.run(*command, "best", "--to", "Q4_0", "-o", tmp_path / "q.gguf").stderr
    assert "calibrating" in said
    assert "correcting" not in said


def test_each_output_of_a_run_has_corrections_of_its_own(weigh, tmp_path, requests):
    command = [*correcting(weigh, tmp_path, layers=2), "best", "--to"]
    weigh.run(*command, "Q4_0,Q3_K_S,BF16", "-o", f"{tmp_path}/all/")
    assert requests.read_bytes().count(b"slice.gguf") == 2 * 2
    weigh.run("cache", "--clear", "corrections")
    weigh.run(*command, "Q3_K_S", "--threads", 1, "-o", f"{tmp_path}/alone/")
    assert contents(tmp_path / "alone").items() < contents(tmp_path / "all").items()


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_killed_correction_goes_on_from_its_layer(weigh, tmp_path, is_damaged):
    command = [*correcting(weigh, tmp_path, layers=3), "best", "--to", "Q4_0", "-o"]
    weigh.run(*command, tmp_path / "straight.gguf")
    weigh.run("cache", "--clear", "corrections")
    kill_after_slices(weigh, tmp_path, [*command, tmp_path / "resumed.gguf"], 2)
    if is_damaged:
        os.truncate(next(cache_of(weigh).glob("corrections*/*/blk.0.*")), 100)
    assert "going on from layer 3 of 3" in weigh.run(*command, tmp_path / "resumed.gguf").stderr
    assert (tmp_path / "resumed.gguf").read_bytes() == (tmp_path / "straight.gguf").read_bytes()


def test_a_draft_layer_that_never_runs_takes_no_bits_from_the_others(weigh, tmp_path):
    plain = gguf.GGUFReader(as_gguf(weigh, tmp_path, "glm4moe", num_hidden_layers=4, **WIDE))
    writer = gguf.GGUFWriter(tmp_path / "draft.gguf", "glm4moe")
    for field in plain.fields.values():
        if not field.name.startswith(("GGUF.", "general.architecture", "glm4moe.nextn")):
            writer.add_key_value(field.name, field.contents(), field.types[0], field.types[-1])
    writer.add_nextn_predict_layers(1)
    for tensor in plain.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    for name, shape in {"eh_proj": (256, 512), "enorm": (256,), "hnorm": (256,)}.items():
        writer.add_tensor(f"blk.3.nextn.{name}.weight", np.random.default_rng(0).random(shape, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    walk_and_compare(weigh, tmp_path / "draft.gguf", text_file(tmp_path, 120))
    sized = ["--bits", 5, "--calibrate", text_file(tmp_path, 600), "--effort", "fast"]
    weigh.run("quantize", tmp_path / "draft.gguf", *sized, "-o", tmp_path / "q.gguf")
    sizes = {tensor.name: tensor.n_bytes for tensor in gguf.GGUFReader(tmp_path / "q.gguf").tensors}
    assert sizes["blk.3.attn_v.weight"] < sizes["blk.0.attn_v.weight"]
