"""Projectors give transformers' embeddings of a picture or a sound in stock llama.cpp."""

import re

import gguf
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from tiny_towers import MULTIMODAL, multimodal_model, picture_features, random_picture, save_multimodal
from transformers import AutoModelForImageTextToText, Gemma4AudioFeatureExtractor

import llama_cpp
from checkpoints import contents


def convert(weigh, source, target="F32", *options):
    (output,) = weigh.json("quantize", source, "--to", target, "-o", f"{source}-out/", *options)["outputs"]
    return output["path"], output["projector"]


def worst_row(ours, expected):
    rows = ours.reshape(-1, expected.shape[-1])[-len(expected) :]
    return float((np.linalg.norm(rows - expected, axis=1) / np.linalg.norm(expected, axis=1)).max())


@pytest.mark.parametrize("case", MULTIMODAL)
def test_a_picture(weigh, tmp_path, case):
    model, pixels = multimodal_model(case), random_picture(case)
    files = convert(weigh, save_multimodal(model, tmp_path / "m"))
    ours = llama_cpp.picture_embeddings(*files, pixels)
    expected = picture_features(model, pixels).numpy()
    if case == "llama4":  # llama.cpp lists a tile's tokens by column
        expected = expected.reshape(4, 4, -1).swapaxes(0, 1).reshape(16, -1)
    # llama.cpp takes GELU from a 16-bit table, and rounds a convolution's inputs.
    assert worst_row(ours, expected) < 0.01


def test_a_sound(weigh, tmp_path):
    model = multimodal_model("gemma4")
    model.set_attn_implementation("sdpa")  # the audio tower misreads the eager mask
    samples = np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32)
    ours = llama_cpp.sound_embeddings(*convert(weigh, save_multimodal(model, tmp_path / "m")), samples)
    inputs = Gemma4AudioFeatureExtractor()([samples], return_tensors="pt")
    with torch.no_grad():
        expected = model.model.get_audio_features(**inputs).pooler_output[0].numpy()
    assert worst_row(ours, expected) < 0.02


@pytest.mark.parametrize("case", ["qwen35", "gemma4", "mistral3"])
def test_an_mlx_folder_gives_the_same_projector(weigh, tmp_path, case):
    source = save_multimodal(multimodal_model(case), tmp_path / "m")
    pins = ["--dtype", "f32", "--tensor-type", "embed_tokens=F32"]
    weigh.run("quantize", source, "--to", "mlx-8bit", "-o", tmp_path / "mlx", *pins)
    first, second = (
        {tensor.name: tensor.data.tobytes() for tensor in gguf.GGUFReader(convert(weigh, folder)[1]).tensors}
        for folder in (source, tmp_path / "mlx")
    )
    assert first == second


def test_a_calibrated_quant_has_the_same_projector(weigh, tmp_path):
    source = save_multimodal(multimodal_model("qwen3vl"), tmp_path / "m")
    plain = convert(weigh, source, "Q8_0")[1]
    weigh.run("quantize", source, "--bits", 6, "--effort", "fast", "-o", f"{tmp_path}/sized/")
    weigh.run("pick", source, "--vram", 8, "--to", "Q8_0", "--tokens", 512, "-o", f"{tmp_path}/picked/")
    name = "mmproj-m-F16.gguf"
    assert plain.endswith(name)
    for folder in ("sized", "picked"):
        assert contents(tmp_path / folder)[name] == contents(tmp_path / "m-out")[name]


def test_smolvlm_describes_a_picture(weigh, download, tmp_path):
    source = download("HuggingFaceTB/SmolVLM-256M-Instruct")
    # One tile, which takes a seventeenth of the time.
    folder = tmp_path / "SmolVLM"
    folder.mkdir()
    for path in source.iterdir():
        (folder / path.name).symlink_to(path)
    settings = folder / "preprocessor_config.json"
    text = settings.read_text().replace("2048", "512")
    settings.unlink()
    settings.write_text(text)
    picture = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(picture).ellipse((100, 100, 412, 412), "red")
    picture.save(tmp_path / "picture.png")
    model, projector = convert(weigh, folder, "Q8_0")

    original = AutoModelForImageTextToText.from_pretrained(source, dtype=torch.float32)
    values = torch.tensor(np.array(picture) / 127.5 - 1, dtype=torch.float32).permute(2, 0, 1)
    with torch.no_grad():
        expected = original.model.get_image_features(values[None, None]).pooler_output[0].numpy()
    assert worst_row(llama_cpp.picture_embeddings(model, projector, np.array(picture)), expected) < 0.02
    # Some processors run an F32 tower three times as fast, and the F16 one is judged above.
    files = ["-m", model, "--mmproj", convert(weigh, folder)[1], "--image", tmp_path / "picture.png"]
    question = ["-p", "What shape and colour is this?", "--temp", 0, "-n", 20]
    answer = llama_cpp.output_of("llama-mtmd-cli", *files, *question).lower()
    assert re.search(r"\bred\b", answer) and re.search("circ|round", answer), answer
