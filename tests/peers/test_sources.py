"""Quantized sources decode to the values that their own libraries give, and adapters to PEFT's merge."""

import json

import bitsandbytes.functional as bnb
import gguf
import numpy as np
import peft
import pytest
import torch
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import (
    QuantizationConfig,
    apply_quantization_config,
    preset_name_to_scheme,
)
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from safetensors.torch import load_file, save_file
from tiny_models import save, tiny_model
from transformers import AutoModelForCausalLM, CompressedTensorsConfig
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

WIDE = {"hidden_size": 256, "intermediate_size": 384, "attention_bias": False, "mlp_bias": False}


def converted(weigh, folder, *options, target="F32"):
    report = weigh.json("quantize", folder, "--to", target, "-o", folder / "out.gguf", "--force", *options)
    assert report["dropped"] == [] or "input_global_scale" in report["dropped"][0]["name"]
    return {
        tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type)
        for tensor in gguf.GGUFReader(folder / "out.gguf").tensors
    }


def assert_same_weights(weigh, folder, expected, *options, tolerance=1e-6):
    """`expected` is a model in floats, whose own conversion other tests check."""
    ours, theirs = (
        converted(weigh, folder, *options),
        converted(weigh, save(expected, folder.parent / "expected")),
    )
    assert ours.keys() == theirs.keys()
    for name, values in theirs.items():
        np.testing.assert_allclose(
            ours[name], values, atol=tolerance * np.abs(values).max(), rtol=0, err_msg=name
        )


def repack(model, folder, settings, pack):
    """Stores each matrix of the layers as `pack` gives it, and leaves its decoded values in the model."""
    tensors = load_file(save(model, folder) / "model.safetensors")
    for name, module in model.model.layers.named_modules(prefix="model.layers"):
        if isinstance(module, torch.nn.Linear):
            stored, module.weight.data = pack(tensors.pop(f"{name}.weight"))
            tensors |= {f"{name}.{key}": values.contiguous().clone() for key, values in stored.items()}
    save_file(tensors, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": settings}))
    return folder


@pytest.mark.parametrize(("kind", "nested"), [("nf4", False), ("nf4", True), ("fp4", False), ("int8", False)])
def test_bitsandbytes(weigh, tmp_path, kind, nested):
    def pack(weight):
        if kind == "int8":
            codes, scales, _ = bnb.int8_vectorwise_quant(weight.half())
            return {"weight": codes, "SCB": scales}, bnb.int8_vectorwise_dequant(codes, scales)
        codes, state = bnb.quantize_4bit(weight, quant_type=kind, compress_statistics=nested)
        stored = {f"weight.{key}": values for key, values in state.as_dict(packed=True).items()}
        return stored | {"weight": codes}, bnb.dequantize_4bit(codes, state)

    model = tiny_model("llama", **WIDE)
    folder = repack(model, tmp_path / "packed", {"quant_method": "bitsandbytes"}, pack)
    assert_same_weights(weigh, folder, model, tolerance=1e-4)
    assert "compounds" in weigh.json("quantize", folder, "--to", "Q4_K_M", "--dry-run")["warnings"][0]


def test_block_fp8(weigh, tmp_path):
    def pack(weight):
        scales = torch.rand(weight.shape[0] // 128 or 1, weight.shape[1] // 128) + 0.5
        return {"weight": (weight * 100).to(torch.float8_e4m3fn), "weight_scale_inv": scales}, weight

    settings = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
    folder = repack(tiny_model("llama", num_key_value_heads=4, **WIDE), tmp_path / "packed", settings, pack)
    loaded = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    assert_same_weights(weigh, folder, with_weights_of(loaded, num_key_value_heads=4), tolerance=1e-2)


def with_weights_of(loaded, case="llama", **changes):
    model = tiny_model(case, **WIDE | changes)
    assert model.load_state_dict(loaded.state_dict(), strict=False).missing_keys == []
    return model


def set_scales(module):
    """What a calibration without data does."""
    arguments, weight = module.quantization_scheme.weights, module.weight.data
    rows, columns = module.weight_scale.shape if module.weight_scale.dim() == 2 else (1, 1)
    blocks = weight.reshape(rows, weight.shape[0] // rows, columns, -1)
    overall = generate_gparam(weight.min(), weight.max()) if hasattr(module, "weight_global_scale") else None
    scale, zero = calculate_qparams(blocks.amin((1, 3)), blocks.amax((1, 3)), arguments, global_scale=overall)
    for name, values in {
        "weight_scale": scale,
        "weight_zero_point": zero,
        "weight_global_scale": overall,
    }.items():
        if hasattr(module, name):
            getattr(module, name).data.copy_(values.reshape(getattr(module, name).shape))


@pytest.mark.parametrize(
    "preset", ["W4A16", "W4A16_ASYM", "W8A16", "W8A8", "FP8_DYNAMIC", "FP8_BLOCK", "NVFP4A16", "MXFP4A16"]
)
def test_compressed_tensors(weigh, tmp_path, preset):
    model, folder = tiny_model("llama", num_key_value_heads=4, **WIDE), tmp_path / "packed"
    scheme = preset_name_to_scheme(preset, ["Linear"])
    apply_quantization_config(
        model, QuantizationConfig(config_groups={"group_0": scheme}, ignore=["lm_head"])
    )
    for module in model.modules():
        if hasattr(module, "weight_scale"):
            set_scales(module)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    compressor.update_config(save(model, folder))
    expand = CompressedTensorsConfig(run_compressed=False)
    loaded = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, quantization_config=expand)
    # The library decodes four-bit floats to BF16.
    assert_same_weights(
        weigh,
        folder,
        with_weights_of(loaded, num_key_value_heads=4),
        tolerance=1e-2 if "FP4" in preset else 1e-6,
    )


def test_mxfp4_experts_are_repacked_without_loss(weigh, tmp_path):
    model, folder = tiny_model("gpt-oss"), tmp_path / "packed"
    tensors = load_file(save(model, folder) / "model.safetensors")
    for name, values in model.state_dict().items():
        if name.endswith("_proj"):
            shape = (values.shape[0], values.shape[2], values.shape[1] // 32)
            blocks = torch.randint(256, (*shape, 16), dtype=torch.uint8)
            scales = torch.randint(110, 130, shape, dtype=torch.uint8)
            values.copy_(convert_moe_packed_tensors(blocks, scales))
            del tensors[name]
            tensors |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
    save_file(tensors, folder / "model.safetensors")
    expected = converted(weigh, save(model, tmp_path / "expected"))
    for target in ("MXFP4_MOE", "BF16"):
        experts = {
            name: values
            for name, values in converted(weigh, folder, target=target).items()
            if "exps.weight" in name
        }
        assert weigh.json(folder / "out.gguf")["types"]["MXFP4"]["tensors"] == len(experts) == 6
        assert all(np.array_equal(values, expected[name]) for name, values in experts.items())


def test_a_pytorch_file_with_a_transposed_view(weigh, tmp_path):
    model, folder = tiny_model("llama"), tmp_path / "pickled"
    (save(model, folder) / "model.safetensors").unlink()
    tensors = model.state_dict()
    torch.save(
        tensors | {"lm_head.weight": tensors["lm_head.weight"].T.contiguous().T}, folder / "pytorch_model.bin"
    )
    assert_same_weights(weigh, folder, model, tolerance=0)


@pytest.mark.parametrize(
    ("case", "settings"),
    [
        (
            "llama",
            {
                "target_modules": "all-linear",
                "rank_pattern": {"v_proj": 2},
                "alpha_pattern": {"layers.1.mlp.up_proj": 3},
            },
        ),
        (
            "llama",
            {
                "target_modules": ["q_proj", "embed_tokens"],
                "use_rslora": True,
                "modules_to_save": ["lm_head"],
            },
        ),
        ("qwen35", {"target_modules": ["in_proj_qkv", "out_proj", "k_proj"], "use_dora": True}),
        ("gpt2", {"target_modules": ["c_attn", "c_proj"], "fan_in_fan_out": True, "bias": "all"}),
    ],
)
def test_an_adapter_is_merged_as_peft_does(weigh, tmp_path, case, settings):
    model = tiny_model(case)
    base = save(model, tmp_path / "base")
    tuned = peft.get_peft_model(model, peft.LoraConfig(r=4, lora_alpha=6, **settings))
    for parameter in tuned.parameters():
        if parameter.requires_grad:
            parameter.data += torch.randn_like(parameter) * 0.1
    tuned.save_pretrained(tmp_path / "adapter")
    assert_same_weights(weigh, base, tuned.merge_and_unload(), "--lora", tmp_path / "adapter")
    other = save(tiny_model(case, hidden_size=32), tmp_path / "other")
    assert "adapter" in weigh.error(
        "quantize", other, "--to", "F32", "--lora", tmp_path / "adapter", "--dry-run"
    )
    assert "--lora" in weigh.error("quantize", tmp_path / "adapter", "--to", "F32")
