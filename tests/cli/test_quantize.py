import contextlib
import json
import os
import pty
import resource
import subprocess

import numpy as np
import pytest

from checkpoints import TINY_LLAMA, random_tensors, write_tiny_model

UP = "model.layers.1.mlp.up_proj.weight"


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def test_the_output_is_named_after_the_model(weigh, tmp_path, out):
    source = write_tiny_model(tmp_path / "Tiny é")
    (output,) = weigh.json("convert", source, "--to", "q4_k_m", cwd=out)["outputs"]
    assert os.listdir(out) == [output["path"]] == ["Tiny é-Q4_K_M.gguf"]
    assert (out / output["path"]).stat().st_size == output["bytes"]


def test_bytes_do_not_depend_on_threads(weigh, tmp_path, out):
    source = write_tiny_model(tmp_path / "model")
    for threads in (1, 5):
        weigh.run("quantize", source, "--to", "Q4_K_M", "-o", out / f"{threads}.gguf", "--threads", threads)
    assert (out / "1.gguf").read_bytes() == (out / "5.gguf").read_bytes()


def test_an_existing_file_needs_force(weigh, tmp_path, out):
    command = ["quantize", write_tiny_model(tmp_path / "model"), "--to", "Q8_0", "-o", out / "m.gguf"]
    (out / "m.gguf").write_text("mine")
    assert "--force" in weigh.error(*command)
    assert (out / "m.gguf").read_text() == "mine"
    weigh.run(*command, "--force")
    assert (out / "m.gguf").read_bytes().startswith(b"GGUF")


def test_the_source_is_never_overwritten(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "model")
    assert "own files" in weigh.error(
        "quantize", source, "--to", "Q8_0", "-o", source / "model.safetensors", "--force"
    )


def test_no_room_leaves_nothing(weigh, tmp_path, out):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    source = write_tiny_model(tmp_path / "model")
    assert str(out) in weigh.error("quantize", source, "--to", "F32", "-o", out, preexec_fn=limit_file_size)
    assert os.listdir(out) == []


@pytest.mark.parametrize(
    ("value", "target", "cause"), [(np.nan, "Q4_K_M", "NaN"), (1e6, "F16", "too large for F16")]
)
def test_a_value_that_cannot_be_held_leaves_nothing(weigh, tmp_path, out, value, target, cause):
    tensors = random_tensors(TINY_LLAMA)
    tensors[UP][7, 7] = value
    message = weigh.error(
        "quantize", write_tiny_model(tmp_path / "model", tensors), "--to", target, "-o", out
    )
    assert "blk.1.ffn_up.weight" in message
    assert cause in message
    assert os.listdir(out) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda tensors: tensors.pop(UP), "weights lack"),
        (lambda tensors: tensors.update({UP: tensors[UP][:-1]}), "config implies [512, 256]"),
        (lambda tensors: tensors.update({"adapter.weight": tensors[UP]}), "adapter.weight has no place"),
    ],
)
def test_weights_that_do_not_match_the_config_are_refused(weigh, tmp_path, out, change, cause):
    tensors = random_tensors(TINY_LLAMA)
    change(tensors)
    assert cause in weigh.error(
        "quantize", write_tiny_model(tmp_path / "model", tensors), "--to", "Q8_0", "-o", out
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "novel"}, "model type 'novel'"),
        ({"hidden_act": "relu"}, "hidden_act"),
        ({"rope_scaling": {"rope_type": "dynamic", "factor": 2}}, "dynamic"),
    ],
)
def test_what_gguf_cannot_express_is_refused(weigh, tmp_path, out, change, cause):
    assert cause in weigh.error(
        "quantize", write_tiny_model(tmp_path / "model", **change), "--to", "Q8_0", "-o", out
    )


@pytest.mark.parametrize("file", ["tokenizer_config.json", "chat_template.json", "chat_template.jinja"])
def test_the_chat_template_is_carried_from_wherever_it_is(weigh, tmp_path, out, file):
    template = "{{ messages[0].content }} ✓\n"
    source = write_tiny_model(tmp_path / "model")
    (source / file).write_text(
        template if file.endswith("jinja") else json.dumps({"chat_template": template})
    )
    weigh.run("quantize", source, "--to", "Q8_0", "-o", out / "m.gguf")
    assert template.encode() in (out / "m.gguf").read_bytes()


def test_progress_shows_on_a_terminal_only(weigh, tmp_path, out):
    command = ["quantize", write_tiny_model(tmp_path / "model"), "--to", "Q8_0", "-o", out, "--force"]
    assert weigh.run(*command).stderr == ""
    screen, terminal = pty.openpty()
    env = weigh.env | {"TERM": "xterm", "NO_COLOR": ""}
    subprocess.run([weigh.binary, *command], stdout=subprocess.DEVNULL, stderr=terminal, env=env, check=True)
    os.close(terminal)
    with contextlib.closing(os.fdopen(screen, "rb", buffering=0)) as shown:
        text = shown.read(4096).decode()
    assert "B/s" in text
    assert "left" in text


def test_an_unknown_target_lists_the_known(weigh):
    assert "Q4_K_M" in weigh.error("quantize", "qwen3-8b", "--to", "Q9", status=2)
