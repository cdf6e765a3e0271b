"""`weigh fit` against what llama.cpp allocates, for each family at full size."""

import re
import shlex
import subprocess

import pytest

import llama_cpp
from checkpoints import write_corpus_model, write_tokenizer
from fit_reports import by_quant
from llama_cpp_memory import ENCODERS, FAMILIES, MIB, compare, write_source
from sparse_gguf import write_planned_gguf


@pytest.mark.parametrize("family", FAMILIES)
def test_memory(weigh, corpus, tmp_path, family):
    for errors in compare(weigh.json, family, tmp_path):
        assert errors.weights_bytes == 0
        assert abs(errors.cache_mib) <= 0.01
        assert abs(errors.total_mib) <= errors.allowed_mib


def row_of(weigh, source, *options):
    return by_quant(weigh.json("fit", source, "--vram", 999, *options))["Q4_K_M"]


def buffer_mib(result):
    """Of the model, or of each tower."""
    return sum(map(float, set(re.findall(r"compute buffer size = +([\d.]+)", result.stderr.decode()))))


def planned_gguf(weigh, source):
    return write_planned_gguf(
        source.with_suffix(".gguf"), weigh.json("quantize", source, "--to", "Q4_K_M", "--dry-run")
    )


@pytest.mark.parametrize("family", ENCODERS)
def test_an_encoder(weigh, tmp_path, family):
    source = write_source(family, tmp_path / "m")
    context = {"modernbert": 8192, "nomic_bert": 2048}.get(family, 512)
    for flash in (1, 0):
        peer = llama_cpp.probe(
            "memory", planned_gguf(weigh, source), stdin=f"{context} 1 {context} f16 {flash}".encode()
        )
        ours = row_of(weigh, source, "--flash-attn", ["off", "on"][flash])
        assert (ours["weights_bytes"], ours["kv_bytes"]) == (int(peer.stdout), 0)
        assert ours["buffer_bytes"] / MIB == pytest.approx(buffer_mib(peer), abs=20, rel=0.15)


@pytest.mark.parametrize("name", ["Qwen--Qwen3.5-0.8B", "google--medgemma-27b-it", "google--gemma-4-E2B-it"])
def test_a_projector(weigh, corpus, tmp_path, name):
    source = write_corpus_model(name, tmp_path / "m")
    model = planned_gguf(weigh, source)
    write_tokenizer(source)
    first_part = ["--split-size", "1GB", "--part", "1/100", "-o", f"{tmp_path}/out/"]
    weigh.run("quantize", source, "--to", "Q4_K_M", *first_part)
    (projector,) = tmp_path.glob("out/mmproj*")
    expected = projector.stat().st_size / MIB + buffer_mib(llama_cpp.probe("reserve", model, projector))
    assert row_of(weigh, source)["projector_bytes"] / MIB == pytest.approx(expected, abs=20)


def small_model(weigh, tmp_path):
    return planned_gguf(weigh, write_corpus_model("HuggingFaceTB--SmolLM2-135M", tmp_path / "m"))


def test_the_buffer_is_that_of_the_printed_command(weigh, corpus, tmp_path):
    report = weigh.json("fit", small_model(weigh, tmp_path), "--vram", 99)
    name, *options = shlex.split(report["commands"][-1])
    command = [llama_cpp.program(name), *options, "-v", "--port", str(llama_cpp.free_port())]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        theirs = next(line for line in server.stderr if "compute buffer size =" in line)
        server.kill()
    assert report["options"][0]["buffer_bytes"] / MIB == pytest.approx(float(theirs.split()[-2]), abs=8)


@pytest.mark.parametrize("context", [2048, 131072])
def test_lm_studios_plan_holds_the_oldest_releases_buffer(weigh, corpus, tmp_path, context):
    model = small_model(weigh, tmp_path)
    (ours,) = weigh.json("fit", model, "--vram", 99, "-c", context, "--runtime", "lmstudio")["options"]
    theirs = llama_cpp.probe("memory", model, stdin=f"{context} 1 512 f16 1".encode(), oldest=True)
    assert ours["buffer_bytes"] / MIB == pytest.approx(buffer_mib(theirs), abs=10)
