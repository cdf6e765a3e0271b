"""Wrappers that a multimodal model's names have gained are taken off again."""

import re

import pytest
import torch
from safetensors.torch import save_file
from tiny_towers import multimodal_model, save_multimodal
from transformers import AutoModelForImageTextToText

WRAPPED = {
    "qwen35": [(r"^model\.language_model\.", r"\g<0>language_model.language_model."),
               (r"^model\.visual", "model.language_model.visual")],
    "qwen3vl": [(r"^model\.language_model\.", "language_model.model.")],
    "qwen25vl": [(r"^model\.", r"\g<0>language_model.")],
    "gemma3": [(r"^model\.language_model\.", r"language_model.model.\g<0>")],
    "gemma4": [(r"^model\.", r"\g<0>language_model.")],
    "idefics3": [(r"^model\.text_model\.", r"\g<0>text_model.")],
    "llama4": [(r"^language_model\.", r"\g<0>\g<0>")],
}  # fmt: skip


@pytest.mark.parametrize("case", WRAPPED)
def test_a_folder_has_the_loaders_names_and_a_gguf_its_projector(weigh, tmp_path, case):
    model = multimodal_model(case)
    source = save_multimodal(model, tmp_path / "m")
    weigh.run("check", source)
    tensors = {name: values.clone() for name, values in model.state_dict().items()}
    for pattern, replacement in WRAPPED[case]:
        tensors = {re.sub(pattern, replacement, name): values for name, values in tensors.items()}
    save_file(tensors, source / "model.safetensors")
    assert "loaders do not know the name" in weigh.run("check", source, status=1).stdout

    weigh.run("quantize", source, "--to", "safetensors", "-o", tmp_path / "q")
    weigh.run("check", tmp_path / "q")
    loaded = AutoModelForImageTextToText.from_pretrained(tmp_path / "q").state_dict()
    for name, values in model.state_dict().items():
        assert torch.equal(loaded[name], values), name
    (output,) = weigh.json("quantize", source, "--to", "F32", "--dry-run")["outputs"]
    assert output["projector"]
    assert "--mmproj" in weigh.json("fit", source, "--vram", 8)["commands"][-1]
