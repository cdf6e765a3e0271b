"""Each setting of a processor is applied in llama.cpp, or stops the conversion."""

import base64
import io
import json
import re
import shlex

import numpy as np
import pytest
import transformers
from PIL import Image
from tiny_towers import DEVIATION, MEAN, multimodal_model, random_picture, save_multimodal

import llama_cpp

# Each class, with the sizes of the tiny tower.
PROCESSORS = {
    "qwen25vl": ("Qwen2VL", {}),
    "qwen35": ("Qwen2VL", {"patch_size": 16}),
    "gemma3": ("Gemma3", {"size": {"height": 64, "width": 64}}),
    "gemma4": ("Gemma4", {"patch_size": 4}),
    "mistral3": ("Pixtral", {"patch_size": {"height": 16, "width": 16}}),
}


def with_processor(folder, case, **settings):
    name, sizes = PROCESSORS[case]
    processor = getattr(transformers, f"{name}ImageProcessorPil")(**sizes | settings)
    processor.save_pretrained(save_multimodal(multimodal_model(case), folder))
    return processor


def settings_only(folder, case, settings):
    save_multimodal(multimodal_model(case), folder)
    (folder / "processor_config.json").write_text(json.dumps(settings))
    return folder


def tokens_in_transformers(processor, picture):
    inputs = processor(picture, return_tensors="np")
    if "image_grid_thw" in inputs:
        return int(inputs["image_grid_thw"].prod()) // 4
    if "image_sizes" in inputs:
        rows, columns = np.array(inputs["image_sizes"][0]) // 16
        return rows * (columns + 1) - 1
    return int(inputs["num_soft_tokens_per_image"][0])


def tokens_in_server(ask, picture):
    """With the marks around it."""
    picture.save(stored := io.BytesIO(), "PNG")
    prompt = {
        "prompt_string": "<picture>a",
        "multimodal_data": [base64.b64encode(stored.getvalue()).decode()],
    }
    return ask("completion", {"prompt": prompt, "n_predict": 1, "grammar": 'root ::= "a"'})[
        "tokens_evaluated"
    ]


@pytest.mark.parametrize(
    ("case", "settings", "sizes"),
    [
        (
            "qwen25vl",
            {"min_pixels": 2 * 28 * 28, "max_pixels": 30 * 28 * 28},
            [(56, 28), (560, 420), (30, 30)],
        ),
        ("qwen35", {"size": {"shortest_edge": 128 * 128, "longest_edge": 192 * 192}}, [(64, 64), (640, 320)]),
        ("gemma4", {"max_soft_tokens": 70}, [(400, 300), (24, 24)]),
        ("mistral3", {"size": {"longest_edge": 96}}, [(16, 16), (320, 320)]),
    ],
)
def test_a_picture_takes_as_many_tokens(weigh, tmp_path, monkeypatch, case, settings, sizes):
    processor = with_processor(tmp_path / "m", case, **settings)
    making, serving = weigh.json("fit", tmp_path / "m", "--vram", 8, "-c", 512)["commands"]
    printed = weigh.run(*shlex.split(making)[1:], cwd=tmp_path).stdout
    (flags,) = re.findall(r"--image-min-tokens \d+ --image-max-tokens \d+", serving)
    assert flags in printed
    assert flags in weigh.json("fit", shlex.split(serving)[2], "--vram", 8, cwd=tmp_path)["commands"][-1]

    monkeypatch.setenv("LLAMA_MEDIA_MARKER", "<picture>")
    pictures = [Image.new("RGB", size, "teal") for size in sizes]
    with llama_cpp.serving(serving + " -t 1 --no-warmup", tmp_path) as ask:
        ours = [tokens_in_server(ask, picture) for picture in pictures]
    theirs = [tokens_in_transformers(processor, picture) for picture in pictures]
    assert len(set(np.subtract(ours, theirs))) == 1, (ours, theirs)


def test_a_large_budget_of_gemma_4_gets_its_batch(weigh, tmp_path):
    source = settings_only(tmp_path / "m", "gemma4", {"image_processor": {"max_soft_tokens": 1120}})
    assert "-ub 2048" in weigh.json("fit", source, "--vram", 8)["commands"][-1]
    assert "-ub 2048" in weigh.run("quantize", source, "--to", "F16", cwd=tmp_path).stdout


def test_another_scale_goes_into_the_mean_and_deviation(weigh, tmp_path):
    usual = {"image_mean": MEAN, "image_std": DEVIATION}
    unscaled = {key: [255 * value for value in values] for key, values in usual.items()} | {
        "do_rescale": False
    }
    embeddings = []
    for name, settings in (("usual", usual), ("unscaled", unscaled)):
        source = settings_only(tmp_path / name, "gemma3", {"image_processor": settings})
        (output,) = weigh.json("quantize", source, "--to", "F32", "-o", f"{tmp_path}/out/")["outputs"]
        embeddings.append(
            llama_cpp.picture_embeddings(output["path"], output["projector"], random_picture("gemma3"))
        )
    np.testing.assert_allclose(*embeddings, atol=1e-2)


@pytest.mark.parametrize("case", PROCESSORS)
def test_the_usual_settings_go_through(weigh, tmp_path, case):
    name, sizes = PROCESSORS[case]
    usual = getattr(transformers, f"{name}ImageProcessorPil")
    parts = {
        "image_processor": usual(**sizes),
        "feature_extractor": transformers.Gemma4AudioFeatureExtractor(),
    }
    settings = {key: json.loads(part.to_json_string()) for key, part in parts.items()}
    report = weigh.json("quantize", settings_only(tmp_path / "m", case, settings), "--to", "F16", "--dry-run")
    assert report["outputs"][0]["projector"]
    assert not [warning for warning in report["warnings"] if "b9222" not in warning]


@pytest.mark.parametrize(
    ("case", "settings"),
    [
        ("smolvlm", {"resample": 1, "size": {"longest_edge": 256}, "max_image_size": {"longest_edge": 64}}),
        ("llama4", {"resample": 2, "size": {"height": 64, "width": 64}, "max_patches": 16}),
    ],
)
def test_the_usual_tiles_go_through(weigh, tmp_path, case, settings):
    source = settings_only(tmp_path / "m", case, {"image_processor": settings})
    assert not weigh.json("quantize", source, "--to", "F16", "--dry-run")["warnings"]


@pytest.mark.parametrize(
    ("case", "part", "key", "value"),
    [
        ("qwen25vl", "image_processor", "resample", 0),
        ("qwen25vl", "image_processor", "image_processor_type", "CLIPImageProcessor"),
        ("gemma3", "image_processor", "do_pan_and_scan", True),
        ("gemma4", "feature_extractor", "preemphasis", 0.97),
        ("smolvlm", "image_processor", "do_image_splitting", False),
        ("llama4", "image_processor", "max_patches", 4),
    ],
)
def test_what_llama_cpp_cannot_follow_stops(weigh, tmp_path, case, part, key, value):
    source = settings_only(tmp_path / "m", case, {part: {key: value}})
    command = ["quantize", source, "--to", "F16", "-o", f"{tmp_path}/out/"]
    assert key in weigh.error(*command, status=2)
    assert key in weigh.error("pick", source, "--vram", 8, "--to", "F16", cwd=tmp_path, status=2)
    assert weigh.json(*command, "--no-projector")["warnings"] == []
    making = weigh.json("fit", source, "--vram", 8)["commands"][0]
    assert weigh.json(*shlex.split(making)[1:], cwd=tmp_path)["outputs"][0]["projector"]


def test_a_published_card_has_the_flags_and_the_allowance(weigh, tmp_path):
    settings = {"image_processor": {"max_pixels": 30 * 28 * 28, "resample": 0}}
    source = settings_only(tmp_path / "m", "qwen25vl", settings)
    command = ["publish", source, "--to", "Q8_0", "--effort", "fast", "--tokens", 256, "-o", tmp_path / "out"]
    assert "resample" in weigh.error(*command, status=2)
    weigh.run(*command, "--allow", "approximation")
    card = (tmp_path / "out/README.md").read_text()
    assert "--image-max-tokens 30" in card and "--allow approximation" in card
