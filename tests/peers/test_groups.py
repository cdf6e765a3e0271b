"""Each group's parameters equal those of transformers' own modules, told apart by class and not by name."""

import json
import re
from collections import Counter

import pytest
import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM

from checkpoints import SHARED, write_corpus_model, write_sparse

# The outermost module whose class matches decides. The parts of an expert block are then told apart.
CLASSES = {
    r"Vision|Projector|MultimodalEmbedder|Audio|Siglip": "towers",
    r"GatedDeltaNet|Mixer$|LightningAttention|LinearAttention|DeltaAttention": "linear_attention",
    r"Attention$|Attn|MLA$": "attention",
    r"Experts$|NaiveMoe": "experts",
    r"Router$|MoEGate$": "router",
    r"Norm": "norm",
    r"MLP$|Mlp$|Intermediate$|FeedForward|Dense(Gated)?ActDense": "mlp",
    r"Embedding$|PatchEmbeddings": "embedding",
    r"ShortConv|Conv1d": "convolution",
}
EXPERT_BLOCK = re.compile(r"Moe|MoE")


def groups_by_class(model):
    counts, seen = Counter(), set()
    head = model.get_output_embeddings()

    def visit(module, group, name, parent):
        if group is None:
            kind = type(module).__name__
            group = next((group for pattern, group in CLASSES.items() if re.search(pattern, kind)), None)
            if module is head:
                group = "output_head"
            elif name.startswith("shared_expert"):
                group = "shared_expert"
            elif name in ("gate", "router") and EXPERT_BLOCK.search(type(parent).__name__):
                group = "router"
        elif group == "mlp" and name in ("experts", "router"):
            group = name
        for own_name, parameter in module.named_parameters(recurse=False):
            if id(parameter) not in seen and own_name != "e_score_correction_bias":
                seen.add(id(parameter))
                counts[group] += parameter.numel()
        for child_name, child in module.named_children():
            visit(child, group, child_name, module)

    for name, child in model.named_children():
        visit(child, None, name, model)
    return counts


def our_groups(weigh, source):
    counts = Counter()
    for name, group in weigh.json("inspect", source)["groups"].items():
        counts["towers" if name in ("vision", "audio") else name] += group["parameters"]
    del counts["mtp"]  # transformers does not build it
    return +counts


RELEASED = [
    "Qwen--Qwen2.5-VL-7B-Instruct",
    "Qwen--Qwen3-32B-AWQ",
    "Qwen--Qwen3-Next-80B-A3B-Instruct",
    "Qwen--Qwen3.5-35B-A3B",
    "Youssofal--Qwen3.8-27B-MTPLX-MLX-4bit",
    "ai21labs--Jamba-v0.1",
    "allenai--OLMoE-1B-7B-0924",
    "deepseek-ai--DeepSeek-V3",
    "google--gemma-4-26B-A4B",
    "google--medgemma-27b-it",
    "meta-llama--Llama-4-Scout-17B-16E-Instruct",
    "mistralai--Mixtral-8x7B-v0.1",
    "nvidia--NVIDIA-Nemotron-3-Nano-30B-A3B-BF16",
    "openai--gpt-oss-20b",
    "openai-community--gpt2",
    "zai-org--GLM-4.5",
]


@pytest.mark.parametrize("name", RELEASED)
def test_released_models(weigh, corpus, tmp_path, name):
    config = AutoConfig.from_pretrained(SHARED / "corpus/models" / name)
    with torch.device("meta"):
        model = getattr(transformers, config.architectures[0])(config)
    assert our_groups(weigh, write_corpus_model(name, tmp_path)) == groups_by_class(model)


# None of these is in the corpus or has a family file.
UNSEEN = (
    "bloom cohere2 ernie4_5_moe exaone4 falcon falcon_h1 gpt_bigcode gpt_neox gptj granite "
    "lfm2 mamba2 minimax_m2 "
    "mpt olmo3 phi phimoe qwen2_moe seed_oss smollm3 stablelm starcoder2"
)


@pytest.mark.parametrize("model_type", UNSEEN.split())
def test_families_never_seen(weigh, tmp_path, model_type):
    config = AutoConfig.for_model(model_type)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    write_sparse(
        tmp_path / "model.safetensors", [(name, "BF16", p.shape) for name, p in model.named_parameters()]
    )
    (tmp_path / "config.json").write_text(json.dumps(config.to_dict(), default=str))
    assert our_groups(weigh, tmp_path) == groups_by_class(model)


@pytest.mark.parametrize(
    "name",
    [
        "google-bert/bert-base-uncased",
        "google-t5/t5-small",
        "google/vit-base-patch16-224",
        "openai/whisper-tiny",
    ],
)
def test_real_models_of_other_kinds(weigh, real_hub, name):
    config = AutoConfig.from_pretrained(name)
    architecture = "BertForPreTraining" if config.model_type == "bert" else config.architectures[0]
    with torch.device("meta"):
        model = getattr(transformers, architecture)(config)
    expected = groups_by_class(model)
    report = weigh.json("inspect", name, env=real_hub)
    # T5's release keeps a position table of 32 x 8 in its cross-attention, which transformers ignores.
    unused = 256 if config.model_type == "t5" else 0
    assert [group for group in report["groups"] if group.startswith("other:")] == []
    assert report["parameters"]["backbone"] == model.num_parameters() + unused
    # Its norms are outside the attention itself, in a wrapper that has Attention in its name.
    outer_norms = 18 * config.d_model if config.model_type == "t5" else 0
    assert report["groups"]["attention"]["parameters"] == expected["attention"] + unused - outer_norms
    assert report["transfer"]["bytes"] < 200_000
