"""An encoder's folder gives the original's results in transformers, or is refused."""

import shlex

import pytest
import torch
from test_embedders import IDS, tiny_encoder
from tiny_models import save
from transformers import (
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

WIDE = {"hidden_size": 128, "intermediate_size": 128}


@torch.no_grad()
def error_of(model_class, folder, source):
    ours, theirs = (
        model_class.from_pretrained(path, dtype=torch.float32, device_map="cpu")(torch.tensor([IDS]))[0]
        for path in (folder, source)
    )
    return float((ours - theirs).norm() / theirs.norm())


@pytest.mark.parametrize(
    ("model_type", "target"),
    [("bert", "int8"), ("bert", "fp8"), ("bert", "nf4"), ("roberta", "int4"), ("roberta", "fp8-block"),
     ("distilbert", "int8"), ("modernbert", "fp8"), ("modernbert", "nf4")],
)  # fmt: skip
def test_with_its_tied_head_and_without(weigh, tmp_path, model_type, target):
    wide = WIDE | ({"hidden_dim": 128} if model_type == "distilbert" else {})
    source = save(tiny_encoder(model_type, AutoModelForMaskedLM, **wide), tmp_path / "m")
    weigh.run("quantize", source, "--to", target, "--dtype", "f32", "-o", tmp_path / "q")
    for model_class in (AutoModelForMaskedLM, AutoModel):
        assert 0 < error_of(model_class, tmp_path / "q", source) < (0.5 if "4" in target else 0.2)


def test_any_head_on_known_layers(weigh, tmp_path):
    source = save(tiny_encoder("bert", AutoModelForTokenClassification, **WIDE), tmp_path / "m")
    weigh.run("quantize", source, "--to", "int8", "--dtype", "f32", "-o", tmp_path / "q")
    assert error_of(AutoModelForTokenClassification, tmp_path / "q", source) < 0.05


@pytest.mark.parametrize(("model_type", "target"), [("modernbert", "int8"), ("nomic_bert", "nf4")])
def test_what_transformers_fails_to_load_is_refused(weigh, tmp_path, model_type, target):
    source = save(tiny_encoder(model_type, **WIDE), tmp_path / "m")
    command = ["quantize", source, "--to", target, "-o", tmp_path / "q"]
    assert model_type in weigh.error(*command, status=2)
    weigh.run(*command, "--allow", "unknown-family")
    with pytest.raises((AttributeError, ValueError, RuntimeError)):
        error_of(AutoModel, tmp_path / "q", source)


@pytest.mark.parametrize("runtime", ["llama.cpp", "vllm"])
def test_fits_command_for_a_reranker_runs(weigh, tmp_path, runtime):
    source = save(
        tiny_encoder("bert", AutoModelForSequenceClassification, num_labels=1, **WIDE), tmp_path / "m"
    )
    making = weigh.json("fit", source, "--vram", 8, "--runtime", runtime)["commands"][0]
    assert ("--allow approximation" in making) == (runtime == "llama.cpp")
    weigh.run(*shlex.split(making)[1:], cwd=tmp_path)
