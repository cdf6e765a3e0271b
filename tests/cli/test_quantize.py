import contextlib
import json
import os
import pty
import resource
import struct
import subprocess

import numpy as np
import pytest

from checkpoints import (
    TINY_LLAMA,
    decoder_shapes,
    random_tensors,
    write_sharded,
    write_sparse,
    write_tiny_model,
)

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
        (lambda tensors: tensors.pop(UP), "is missing"),
        (lambda tensors: tensors.update({UP: tensors[UP][:-1]}), "config implies [512, 256]"),
        (lambda tensors: tensors.update({"adapter.weight": tensors[UP]}), "tensor adapter.weight"),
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


def test_several_targets_equal_separate_runs(weigh, tmp_path, out):
    source = write_tiny_model(tmp_path / "model")
    report = weigh.json("quantize", "--to", "Q4_K_M,Q5_K_M,Q8_0", source, "-o", out)
    assert [output["target"] for output in report["outputs"]] == ["Q4_K_M", "Q5_K_M", "Q8_0"]
    for output in report["outputs"]:
        weigh.run("quantize", source, "--to", output["target"], "-o", tmp_path / "one.gguf", "--force")
        assert (tmp_path / "one.gguf").read_bytes() == (out / output["path"]).read_bytes()


def test_a_dry_run_gives_the_exact_files_and_writes_none(weigh, tmp_path, out):
    command = [
        "quantize",
        write_tiny_model(tmp_path / "model"),
        "--to",
        "Q3_K_M",
        "--split-size",
        "200kB",
        "-o",
        out,
    ]
    planned = weigh.json(*command, "--dry-run")["outputs"]
    assert "blk.1.ffn_up.weight" in weigh.run(*command, "--dry-run").stdout
    assert os.listdir(out) == []
    weigh.run(*command)
    assert {output["path"]: output["bytes"] for output in planned} == {
        str(p): p.stat().st_size for p in out.iterdir()
    }
    assert len(planned) > 2
    assert max(output["bytes"] for output in planned) <= 200_000
    assert weigh.json(planned[1]["path"])["tensor_count"] == 21


def test_a_gguf_source_gives_the_tensors_of_its_original(weigh, tmp_path, out):
    source = write_tiny_model(tmp_path / "model")
    bf16 = weigh.json("quantize", source, "--to", "BF16", "--split-size", "1MB", "-o", tmp_path)["outputs"][
        0
    ]["path"]
    weigh.run("quantize", source, "--to", "Q4_K_M", "-o", tmp_path / "direct.gguf")
    assert weigh.json("quantize", bf16, "--to", "Q4_K_M", "-o", out)["warnings"] == []
    size = weigh.json(tmp_path / "direct.gguf")["bytes"]
    assert (out / "model-Q4_K_M.gguf").read_bytes()[-size:] == (tmp_path / "direct.gguf").read_bytes()[-size:]


def test_the_file_records_its_origin_but_no_local_path(weigh, tmp_path, out):
    source = write_tiny_model(tmp_path / "model")
    shown = weigh.run(
        "quantize", source, "--to", "Q8_0", "--tensor-type", "ffn_.*=q4_0", "--ollama", "-o", out / "a b.gguf"
    )
    metadata = weigh.json(out / "a b.gguf", "--metadata")["metadata"]
    assert (metadata["weigh.source"], metadata["weigh.recipe"]) == (
        "model",
        "Q8_0 --tensor-type 'ffn_.*=q4_0'",
    )
    assert 'FROM "./a b.gguf"\n' in (out / "a b.Modelfile").read_text()
    assert shown.stdout.splitlines()[-1].strip() == f"llama-cli -m '{out}/a b.gguf'"


def write_imatrix(path, entries):
    """In the legacy form."""
    parts = [struct.pack("<i", len(entries))]
    for name, values in entries.items():
        parts += [
            struct.pack("<i", len(name)),
            name.encode(),
            struct.pack(f"<ii{len(values)}f", 1, len(values), *values),
        ]
    path.write_bytes(b"".join(parts))
    return path


def test_an_imatrix_with_gaps_is_used_and_said(weigh, tmp_path, out):
    command = ["quantize", write_tiny_model(tmp_path / "model"), "--to", "Q4_K_M", "-o"]
    imatrix = write_imatrix(tmp_path / "imatrix.dat", {"blk.1.ffn_up.weight": [1, 100] * 128})
    assert (
        "lacks 13 of the matrices"
        in weigh.json(*command, out / "with.gguf", "--imatrix", imatrix)["warnings"][0]
    )
    weigh.run(*command, out / "without.gguf")
    assert (out / "with.gguf").read_bytes()[-1000:] != (out / "without.gguf").read_bytes()[-1000:]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"blk.1.ffn_up.weight": [1] * 128}, "another model"),
        ({"blk.1.ffn_up.weight": [float("nan")] * 256}, "Measure it again"),
        ({"blk.9.ffn_up.weight": [1] * 256}, "covers none"),
        ({}, "not a whole importance matrix"),
    ],
)
def test_a_wrong_imatrix_is_refused_first(weigh, tmp_path, out, entries, cause):
    imatrix = write_imatrix(tmp_path / "imatrix.dat", entries)
    assert cause in weigh.error(
        "quantize", write_tiny_model(tmp_path / "model"), "--to", "Q4_0", "--imatrix", imatrix, "-o", out
    )
    assert os.listdir(out) == []


def test_memory_does_not_follow_the_largest_tensor(weigh, tmp_path, out):
    source = write_tiny_model(
        tmp_path / "model", {}, vocab_size=1 << 18, hidden_size=2048, num_hidden_layers=1
    )
    config = json.loads((source / "config.json").read_text()) | {"tie_word_embeddings": True}
    (source / "config.json").write_text(json.dumps(config))
    write_sparse(
        source / "model.safetensors",
        [(name, "BF16", shape) for name, shape in decoder_shapes(config).items()],
    )

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))

    # The embedding alone is 1 GiB.
    options = ["--to", "Q4_0", "--tensor-type", "token_embd=Q2_K", "--memory", "32MiB", "--threads", 2]
    weigh.run("quantize", source, *options, "-o", out / "m.gguf", preexec_fn=limit_memory)
    assert weigh.json(out / "m.gguf")["parameters"]["total"] > 1 << 29
    (out / "m.gguf").unlink()


def test_free_disk_is_checked_first(weigh, tmp_path, out):
    changes = {"hidden_size": 16384, "intermediate_size": 65536, "num_hidden_layers": 2000}
    source = write_tiny_model(tmp_path / "model", {}, **changes)
    write_sharded(
        source, [(name, "BF16", shape) for name, shape in decoder_shapes(TINY_LLAMA | changes).items()], 8
    )
    (source / "model.safetensors").unlink()
    assert "TB needed" in weigh.error("quantize", source, "--to", "F32,BF16,F16", "-o", out)
    assert os.listdir(out) == []
