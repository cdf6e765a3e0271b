"""`--lora` gives the logits that PEFT and mlx-lm compute with the adapter unmerged."""

import json
import random
import shutil

import mlx.core as mx
import numpy as np
import peft
import pytest
import torch
from gguf import GGUFReader
from mlx.utils import tree_flatten, tree_map
from mlx_lm.tuner.utils import linear_to_lora_layers, load_adapters
from mlx_lm.utils import load_model
from tiny_models import loaded_whole, logits_of, random_ids, save, tiny_model
from transformers import AutoModelForCausalLM, AutoTokenizer

import llama_cpp

mx.disable_compile()
IDS = random_ids(16)
LINEAR = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
TIED = {"tie_word_embeddings": True}
TABLES = ["embed_tokens", "lm_head"]


def train(folder, case, changes, settings, vocabulary=None):
    """Saves a base and an adapter with random values, and gives the logits of the two as PEFT loads them."""
    save(tiny_model(case, **changes), folder / "base")

    def base():
        torch.manual_seed(1)
        model = AutoModelForCausalLM.from_pretrained(folder / "base", attn_implementation="eager")
        if vocabulary:
            model.resize_token_embeddings(vocabulary)
        return model

    tuned = peft.get_peft_model(
        base(), peft.LoraConfig(**{"r": 4, "lora_alpha": 6, "target_modules": LINEAR} | settings)
    )
    for values in tuned.parameters():
        if values.requires_grad:
            values.data += torch.randn_like(values) * 0.05
    tuned.save_pretrained(folder / "adapter")
    expected = logits_of(peft.PeftModel.from_pretrained(base(), folder / "adapter").eval(), IDS)
    assert not vocabulary or expected.shape[1] == vocabulary
    assert np.abs(expected - logits_of(base(), IDS)).max() > 0.02
    return expected


def assert_gives(weigh, folder, source, expected):
    weigh.run("quantize", *source, "--to", "safetensors,F32", "--dtype", "f32", "-o", folder / "out")
    (merged,) = (folder / "out").glob("*-safetensors")
    (gguf,) = (folder / "out").glob("*.gguf")
    np.testing.assert_allclose(
        logits_of(loaded_whole(merged), IDS), expected, atol=2e-4 * expected.std() + 1e-4
    )
    assert np.abs(llama_cpp.logits(gguf, IDS) - expected).max() < 0.02 * expected.std()


@pytest.mark.parametrize(
    ("case", "changes", "settings"),
    [
        ("qwen2", TIED, {"modules_to_save": TABLES}),
        ("qwen2", TIED, {"modules_to_save": ["lm_head"]}),
        ("qwen2", TIED, {"modules_to_save": ["embed_tokens"]}),
        ("qwen2", TIED, {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
        ("qwen2", TIED, {"target_modules": TABLES}),
        ("qwen2", TIED, {"target_modules": ["embed_tokens"]}),
        ("qwen2", TIED, {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
        ("qwen2", TIED, {"trainable_token_indices": IDS[:3]}),
        ("qwen2", {}, {"trainable_token_indices": {"embed_tokens": IDS[:3], "lm_head": [7, 5]}}),
        ("qwen2", {}, {"target_modules": [*TABLES, "q_proj"], "use_dora": True}),
        ("qwen2", {}, {"init_lora_weights": "pissa"}),
        ("qwen2", {}, {"init_lora_weights": "olora"}),
        ("llama", {}, {"layer_replication": [[0, 2], [1, 2]]}),
        ("qwen2", {}, {"init_lora_weights": "pissa", "target_modules": ["lm_head", "k_proj"]}),
        ("qwen2", {}, {"alpha_pattern": {"v_proj": 2, "layers.1.self_attn.v_proj": 64}}),
        ("qwen2", {}, {"velora_config": {"num_groups": 4, "init_type": "random"}}),
        ("qwen2", {}, {"monteclora_config": {"num_samples": 2}}),
        ("llama", {}, {"lora_bias": True}),
        ("llama", {}, {"bias": "all"}),
        (
            "gemma3",
            {},
            {"target_modules": ["embed_tokens", "v_proj"], "modules_to_save": ["input_layernorm"]},
        ),
        ("gpt2", {}, {"target_modules": ["c_attn", "c_proj"], "use_dora": True}),
        ("phi3", {}, {"target_modules": "all-linear"}),
        (
            "qwen3moe",
            {},
            {"target_modules": [], "target_parameters": ["experts.gate_up_proj", "experts.down_proj"]},
        ),
        ("mixtral", {}, {"target_modules": ["q_proj"], "target_parameters": ["experts.down_proj"]}),
        ("gpt-oss", {}, {"target_modules": ["q_proj"], "target_parameters": ["experts.gate_up_proj"]}),
    ],
)
def test_what_peft_saves(weigh, tmp_path, case, changes, settings):
    expected = train(tmp_path, case, changes, settings)
    assert_gives(weigh, tmp_path, [tmp_path / "base", "--lora", tmp_path / "adapter"], expected)


@pytest.mark.parametrize("seed", range(24))
def test_random_adapters_on_random_configs(weigh, tmp_path, seed):
    draw = random.Random(seed)
    case = draw.choice(
        ["llama", "llama3-rope", "mistral", "qwen2", "qwen3", "qwen3-yarn", "gemma3", "smollm3"]
    )
    changes = {"tie_word_embeddings": draw.random() < 0.5, "num_key_value_heads": draw.choice([1, 2, 4])}
    targets = draw.sample(LINEAR, draw.randint(1, 7))
    tables = draw.sample(TABLES, draw.randint(0, 2))
    saves_tables = draw.random() < 0.5
    settings = {
        "r": draw.choice([1, 3, 8]),
        "lora_alpha": draw.choice([4, 7.5, 16]),
        "use_rslora": draw.random() < 0.3,
        "use_dora": draw.random() < 0.3,
        "target_modules": targets + ([] if saves_tables else tables),
        "modules_to_save": (tables if saves_tables else []) + draw.choice([[], ["input_layernorm"]]),
        "rank_pattern": {draw.choice(targets): 2},
        "alpha_pattern": {draw.choice(["", "layers.1.*"]) + draw.choice(targets): 9},
    }
    expected = train(tmp_path, case, changes, settings, draw.choice([None, None, 300]))
    source = draw.choice([[tmp_path / "adapter"], [tmp_path / "base", "--lora", tmp_path / "adapter"]])
    assert_gives(weigh, tmp_path, source, expected)


def test_the_adapters_tokenizer_and_template_win(weigh, tmp_path):
    expected = train(tmp_path, "qwen2", TIED, {"modules_to_save": TABLES}, vocabulary=300)
    (tmp_path / "base" / "chat_template.jinja").write_text("the base's")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "base")
    tokenizer.add_special_tokens({"eos_token": "<|turn_over|>"})
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }}<|turn_over|>{% endfor %}"
    tokenizer.save_pretrained(tmp_path / "adapter")
    assert_gives(weigh, tmp_path, [tmp_path / "adapter"], expected)
    gguf = tmp_path / "out" / "adapter-F32.gguf"
    keys = GGUFReader(gguf).fields
    assert keys["tokenizer.ggml.eos_token_id"].contents() == tokenizer.eos_token_id
    assert keys["tokenizer.chat_template"].contents() == tokenizer.chat_template
    assert llama_cpp.token_ids(gguf, "a<|turn_over|>") == tokenizer("a<|turn_over|>").input_ids
    folder = tmp_path / "out" / "adapter-safetensors"
    assert AutoTokenizer.from_pretrained(folder).chat_template == tokenizer.chat_template
    assert tokenizer.eos_token_id in loaded_whole(folder).generation_config.eos_token_id
    weigh.run("check", gguf, "--data", "--against", tmp_path / "adapter")
    weigh.run("diff", tmp_path / "adapter", folder, "--data")
    assert "tokenizer" in weigh.run("quantize", tmp_path / "adapter", "--to", "F32", "--dry-run").stderr


@pytest.mark.parametrize(
    ("case", "changes", "kind", "keys"),
    [
        ("qwen2", {}, "lora", None),
        ("qwen2", {}, "dora", None),
        ("qwen2", TIED, "lora", ["model.embed_tokens", "self_attn.q_proj"]),
        ("qwen2", {}, "dora", ["model.embed_tokens", "lm_head"]),
        ("qwen3moe", {"head_dim": 16, "decoder_sparse_step": 1}, "lora", None),
    ],
)
def test_what_mlx_lm_saves(weigh, tmp_path, case, changes, kind, keys):
    base = save(tiny_model(case, **changes), tmp_path / "base")
    config = json.loads((base / "config.json").read_text())
    # What mlx-lm asks of a config, under the names that transformers 4 gave it.
    older = {"rope_theta": config["rope_parameters"]["rope_theta"], "num_experts": 4}
    model = load_model(base, model_config=older)[0]
    model.freeze()
    parameters = {"rank": 4, "scale": 3.0, "dropout": 0.0} | ({"keys": keys} if keys else {})
    linear_to_lora_layers(model, 1, parameters, use_dora=kind == "dora")
    mx.random.seed(0)
    trained = tree_map(
        lambda values: values + 0.05 * mx.random.normal(values.shape), model.trainable_parameters()
    )
    (tmp_path / "adapter").mkdir()
    mx.save_safetensors(str(tmp_path / "adapter" / "adapters.safetensors"), dict(tree_flatten(trained)))
    settings = {"model": str(base), "fine_tune_type": kind, "num_layers": 1, "lora_parameters": parameters}
    (tmp_path / "adapter" / "adapter_config.json").write_text(json.dumps(settings))
    tuned = load_adapters(load_model(base, model_config=older)[0], tmp_path / "adapter")
    assert_gives(weigh, tmp_path, [tmp_path / "adapter"], np.array(tuned(mx.array([IDS]))[0]))


@pytest.mark.parametrize(
    "setting",
    [{"peft_type": "IA3"}, {"alora_invocation_tokens": [1]}, {"init_lora_weights": "pissa_niter_4"}],
)
def test_what_no_merge_can_give_is_refused(weigh, tmp_path, setting):
    train(tmp_path, "qwen2", {}, {})
    config = tmp_path / "adapter" / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | setting))
    assert next(iter(setting)) in weigh.error("quantize", tmp_path / "adapter", "--to", "F32", "--dry-run")


def test_an_adapter_beside_whole_weights_is_pointed_out(weigh, tmp_path):
    expected = train(tmp_path, "qwen2", {}, {})
    both = shutil.copytree(tmp_path / "adapter", tmp_path / "base", dirs_exist_ok=True)
    assert "--lora" in weigh.run("quantize", both, "--to", "F32", "--dry-run").stderr
    assert_gives(weigh, tmp_path, [both, "--lora", both], expected)


def test_eval_and_pick_take_an_adapter(weigh, tmp_path):
    train(tmp_path, "qwen2", {}, {"lora_alpha": 64})
    tuned = [tmp_path / "base", "--lora", tmp_path / "adapter"]
    short = ["--tokens", 256, "--max-kld", 0.001]
    weigh.run(
        "pick", *tuned, "--to", "F16", "--vram", 8, "--window", 32, *short, "-o", tmp_path / "tuned.gguf"
    )
    report = weigh.json(
        "eval", *tuned, tmp_path / "tuned.gguf", tmp_path / "base", "-c", 32, *short, status=1
    )
    assert [candidate["passes"] for candidate in report["candidates"]] == [True, False]
