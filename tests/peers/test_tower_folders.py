"""Every folder of a multimodal model loads with its tower intact."""

import json

import mlx.core as mx
import numpy as np
import pytest
import torch
from compressed_tensors.utils import match_name
from mlx_lm.utils import load_model
from mlx_vlm.utils import load_model as load_in_mlx_vlm
from safetensors import safe_open
from tiny_models import logits_of, random_ids
from tiny_towers import DEVIATION, MEAN, multimodal_model, picture_features, random_picture, save_multimodal
from transformers import AutoModelForImageTextToText, GPTQConfig, Qwen2VLImageProcessorPil

IDS = random_ids(20)
WIDE = {"hidden_size": 128, "intermediate_size": 128}
FAMILIES = ["qwen2vl", "qwen25vl", "qwen3vl", "qwen35", "gemma3", "gemma4", "mistral3", "idefics3"]


def write(weigh, tmp_path, model, target, *options):
    source = save_multimodal(model, tmp_path / "m")
    weigh.run("quantize", source, "--to", target, "-o", tmp_path / "q", "--dtype", "f32", *options)
    return tmp_path / "q"


def assert_intact(folder, model, case, tolerance=1e-5, **options):
    loaded, loading = AutoModelForImageTextToText.from_pretrained(
        folder, device_map="cpu", attn_implementation="eager", output_loading_info=True, **options
    )
    assert not loading["missing_keys"] and not loading["mismatched_keys"]
    expected = logits_of(model, IDS)
    assert np.std(logits_of(loaded, IDS) - expected) < 0.9 * expected.std()
    ours, theirs = (picture_features(one, random_picture(case)).float() for one in (loaded, model))
    assert torch.linalg.norm(ours - theirs) < tolerance * torch.linalg.norm(theirs)


@pytest.mark.parametrize("target", ["fp8", "int4", "nf4"])
@pytest.mark.parametrize("case", FAMILIES)
def test_transformers(weigh, tmp_path, case, target):
    model = multimodal_model(case)
    folder = write(weigh, tmp_path, model, target)
    assert_intact(folder, model, case, dtype=torch.float32)
    # vLLM matches the stored names.
    ignored = json.loads((folder / "config.json").read_text())["quantization_config"].get("ignore")
    with safe_open(folder / "model.safetensors", "pt") as file:
        names = file.keys()
        for name in names if ignored else []:
            module, _, ending = name.rpartition(".")
            is_ignored = any(match_name(module, pattern) for pattern in ignored)
            if (
                ending == "weight"
                and len(file.get_slice(name).get_shape()) == 2
                and "embed_tokens" not in name
            ):
                assert is_ignored != (f"{module}.weight_scale" in names), name
            assert not (ending == "weight_packed" and is_ignored), name


@pytest.mark.parametrize("case", ["qwen25vl", "gemma3", "mistral3"])
def test_block_fp8(weigh, tmp_path, case):
    sections = {"rope_parameters": {"rope_type": "default", "mrope_section": [16, 8, 8]}}
    heads = {"num_attention_heads": 2, "head_dim": 64} | (sections if "qwen" in case else {})
    model = multimodal_model(case, **WIDE, **heads)
    assert_intact(write(weigh, tmp_path, model, "fp8-block"), model, case, dtype=torch.float32)


@pytest.mark.parametrize("case", ["qwen35", "gemma3"])
def test_gptq(weigh, tmp_path, case):
    model = multimodal_model(case, **WIDE)
    folder = write(weigh, tmp_path, model, "gptq-8bit", "--effort", "fast")
    kernel = GPTQConfig(bits=8, backend="gptq_torch")
    assert_intact(folder, model, case, 0.02, dtype=torch.float16, quantization_config=kernel)


@pytest.mark.parametrize("case", [*FAMILIES, "qwen3vlmoe", "smolvlm"])
def test_mlx_vlm(weigh, tmp_path, case):
    model = multimodal_model(case)
    folder = write(weigh, tmp_path, model, "mlx-8bit")
    loaded = load_in_mlx_vlm(folder)  # which refuses any weight that is missing, extra or misshapen
    if case not in ("idefics3", "smolvlm", "qwen25vl"):
        load_model(folder)
    pixels = random_picture(case)
    if case.startswith("qwen"):
        patch = model.config.vision_config.patch_size
        processor = Qwen2VLImageProcessorPil(
            patch_size=patch, image_mean=MEAN, image_std=DEVIATION, do_resize=False
        )
        ours = loaded.vision_tower(*map(mx.array, processor(pixels, return_tensors="np").values()))
        ours = np.array(ours[0] if isinstance(ours, tuple) else ours)
        np.testing.assert_allclose(ours, picture_features(model, pixels)[:, : ours.shape[1]], atol=0.02)


@pytest.mark.parametrize("case", ["qwen35", "gemma3", "gemma4", "idefics3"])
def test_an_mlx_folder_becomes_transformers_again(weigh, tmp_path, case):
    model = multimodal_model(case)
    weigh.run(
        "quantize", write(weigh, tmp_path, model, "mlx-8bit"), "--to", "safetensors", "-o", tmp_path / "t"
    )
    assert_intact(tmp_path / "t", model, case, dtype=torch.float32)
