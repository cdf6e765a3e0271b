"""The formula of a sparse or varied config lists the tensors of transformers' model."""

import json

import pytest
import torch
from transformers import AutoConfig, AutoModel

FAMILIES = {
    "llama": {"attention_bias": True, "mlp_bias": True, "head_dim": 24},
    "mistral": {"head_dim": 24},
    "mixtral": {"num_local_experts": 3},
    "qwen2": {"use_sliding_window": True, "max_window_layers": 3},
    "qwen2_5_vl_text": {},
    "qwen3": {"attention_bias": True},
    "qwen3_moe": {"num_local_experts": 9, "decoder_sparse_step": 2, "mlp_only_layers": [3]},
    "qwen3_next": {"full_attention_interval": 3, "linear_value_head_dim": 40, "mlp_only_layers": [0]},
    "qwen3_5_text": {"attention_bias": True, "linear_num_value_heads": 48},
    "qwen3_5_moe_text": {"num_experts": 9, "shared_expert_intermediate_size": 40},
    "gemma2": {"attention_bias": True},
    "gemma3_text": {"sliding_window_pattern": 3},
    "gemma4_text": {
        "enable_moe_block": True,
        "num_experts": 5,
        "top_k_experts": 2,
        "moe_intermediate_size": 40,
        "attention_k_eq_v": True,
        "num_global_key_value_heads": 1,
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
    },
    "phi3": {},
    "gpt2": {"n_inner": 100},
    "deepseek_v2": {"q_lora_rank": None, "first_k_dense_replace": 2, "mlp_bias": True},
    "deepseek_v3": {"attention_bias": True, "n_shared_experts": 3, "v_head_dim": 40},
    "gpt_oss": {"num_local_experts": 5, "attention_bias": False},
    "glm4_moe": {"use_qk_norm": True, "attention_bias": True, "head_dim": 24},
}
SMALL = {"hidden_size": 64, "num_hidden_layers": 8, "num_attention_heads": 4, "num_key_value_heads": 2}


@pytest.mark.parametrize("is_varied", [False, True])
@pytest.mark.parametrize("model_type", FAMILIES)
def test_shapes_and_layer_types(weigh, tmp_path, model_type, is_varied):
    settings = SMALL | FAMILIES[model_type] if is_varied else {}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type} | settings))
    report = weigh.json("inspect", tmp_path / "config.json", "--tensors")
    config = AutoConfig.for_model(model_type, **settings)
    with torch.device("meta"):
        if model_type == "qwen2_5_vl_text":
            from transformers import Qwen2_5_VLTextModel

            model = Qwen2_5_VLTextModel(config)
        else:
            model = AutoModel.from_config(config)
    shapes = {tensor["name"].removeprefix("model."): tensor["shape"] for tensor in report["tensors"]}
    assert (shapes.pop("lm_head.weight", None) is None) == getattr(config, "tie_word_embeddings", False)
    assert shapes == {name: list(tensor.shape) for name, tensor in model.state_dict().items()}
    if (kinds := getattr(config, "layer_types", None)) is not None:
        assert [layer["kind"].replace(" ", "_") for layer in report["layers"]] == kinds
