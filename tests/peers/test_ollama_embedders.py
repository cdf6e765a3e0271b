"""An embedder from --ollama gives the original's vectors in a real Ollama, or weigh stops."""

import shlex

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense
from test_embedders import cosine
from test_sentence_transformers import PLAIN, TEXTS, bert, decoder, edit, embedder, gemma
from transformers import AutoModelForSequenceClassification


def both_ways(folder):
    edit(decoder(folder) / "config.json", is_causal=False)
    return folder


def writing(source, folder):
    return ["quantize", source, "--to", "F32", "-o", folder / "m.gguf", "--ollama"]


def agrees(ollama, source, folder):
    ollama.create("tiny", folder / "m.Modelfile")
    try:
        reply = ollama.ask("embed", {"model": "tiny", "input": TEXTS[1], "options": {"num_thread": 1}})
    except RuntimeError:
        return False
    ours, theirs = np.array(reply["embeddings"][0]), SentenceTransformer(str(source)).encode(TEXTS[1])
    return ours.shape == theirs.shape and cosine(ours, theirs) > 0.999


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "make",
    [
        lambda base: embedder(bert(base)),
        lambda base: embedder(decoder(base)),
        lambda base: embedder(decoder(base, "mistral"), pooling="lasttoken"),
        lambda base: embedder(gemma(base), Dense(64, 128, **PLAIN), Dense(128, 64, **PLAIN)),
    ],
)
def test_ollama_gives_the_originals_vectors(weigh, ollama, tmp_path, make):
    source = make(tmp_path / "base")
    assert "ollama run m Hello" in weigh.run(*writing(source, tmp_path)).stdout
    assert agrees(ollama, source, tmp_path)


@pytest.mark.parametrize(
    "make",
    [
        lambda base: embedder(bert(base), Dense(64, 64), pooling="cls"),
        lambda base: embedder(gemma(base), Dense(64, 32, **PLAIN)),
        lambda base: embedder(decoder(base, "mistral")),
        lambda base: embedder(decoder(base, "qwen2"), pooling="lasttoken"),
        lambda base: embedder(both_ways(base)),
    ],
)
def test_other_vectors_need_a_newer_ollama(weigh, ollama, tmp_path, make):
    source = make(tmp_path / "base")
    assert "--allow newer-ollama" in weigh.error(*writing(source, tmp_path), status=2)
    assert "newer-ollama" in weigh.json("fit", source, "--vram", 8, "--runtime", "ollama")["commands"][0]
    weigh.run(*writing(source, tmp_path), "--allow", "newer-ollama")
    assert not agrees(ollama, source, tmp_path)


def test_a_reranker_does_not_load(weigh, tmp_path):
    source = bert(tmp_path / "base", AutoModelForSequenceClassification, num_labels=1)
    assert "head for scores" in weigh.error(*writing(source, tmp_path), "--allow", "approximation", status=2)
    command = weigh.json("fit", source, "--vram", 8, "--runtime", "ollama")["commands"][0]
    weigh.run(*shlex.split(command)[1:], cwd=tmp_path)
