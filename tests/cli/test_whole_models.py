"""What comes with a GGUF beside its language model: the projector, and the keys from the card."""

import json

import numpy as np
import pytest

from checkpoints import TINY_LLAMA, contents, random_tensors, write_tiny_model
from mock_hub import MockHub

TOWER = {
    "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2,
    "image_size": 16, "patch_size": 4,
}  # fmt: skip
CARD = """---
license: other
license_name: acme-1
license_link: https://example.com/LICENSE
base_model:
  - acme/base-1B
  - /home/someone/checkpoint
tags: [chat, "tool use"]
pipeline_tag: text-generation
language: en
---
# A model
"""


def write_vision_model(folder, shift=0, **changes):
    """An Idefics3 model."""
    layer = {f"self_attn.{part}_proj": (32, 32) for part in ("q", "k", "v", "out")}
    layer |= {"mlp.fc1": (64, 32), "mlp.fc2": (32, 64), "layer_norm1": (32,), "layer_norm2": (32,)}
    modules = {f"encoder.layers.0.{name}": shape for name, shape in layer.items()}
    modules |= {"embeddings.patch_embedding": (32, 3, 4, 4), "post_layernorm": (32,)}
    shapes = {f"vision_model.{name}.weight": shape for name, shape in modules.items()}
    shapes |= {f"vision_model.{name}.bias": shape[:1] for name, shape in modules.items()}
    shapes["vision_model.embeddings.position_embedding.weight"] = (16, 32)
    shapes["connector.modality_projection.proj.weight"] = (TINY_LLAMA["hidden_size"], 128)
    random = np.random.default_rng(0)
    tower = {
        f"model.{name}": random.normal(shift, 1, shape).astype(np.float32) for name, shape in shapes.items()
    }
    write_tiny_model(folder, random_tensors(TINY_LLAMA) | tower)
    config = {"model_type": "idefics3", "text_config": TINY_LLAMA, "vision_config": TOWER | changes}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def test_all_quants_share_one_projector(weigh, tmp_path):
    source, out = write_vision_model(tmp_path / "m"), f"{tmp_path}/out/"
    report = weigh.json("quantize", source, "--to", "Q4_K_M,Q8_0", "-o", out, "--ollama")
    projector = tmp_path / "out/mmproj-m-F16.gguf"
    assert [output["projector"] for output in report["outputs"]] == [str(projector)] * 2
    assert report["dropped"] == []
    assert "FROM ./mmproj-m-F16.gguf\n" in (tmp_path / "out/m-Q8_0.Modelfile").read_text()
    written = projector.stat().st_mtime_ns
    assert f"--mmproj {projector}" in weigh.run("quantize", source, "--to", "Q6_K", "-o", out).stdout
    assert projector.stat().st_mtime_ns == written


def test_another_towers_projector_is_not_taken_for_this_ones(weigh, tmp_path):
    command = ["quantize", write_vision_model(tmp_path / "m"), "-o", f"{tmp_path}/out/", "--to"]
    weigh.run(*command, "Q8_0")
    before = contents(tmp_path / "out")
    write_vision_model(tmp_path / "m", shift=1)
    assert "is not this model's projector" in weigh.error(*command, "Q6_K")
    assert contents(tmp_path / "out") == before
    weigh.run(*command, "Q6_K", "--force")
    assert contents(tmp_path / "out")["mmproj-m-F16.gguf"] != before["mmproj-m-F16.gguf"]
    (tmp_path / "out/mmproj-m-F16.gguf").write_text("another tool's")
    assert "not written by weigh" in weigh.error(*command, "Q6_K", "--force")


@pytest.mark.parametrize(
    ("options", "changes", "cause"),
    [
        (["--no-projector"], {}, None),
        (["--allow", "approximation"], {"intermediate_size": 96}, "[96]"),
        (["--allow", "approximation"], {"hidden_act": "relu"}, "relu"),
    ],
)
def test_a_model_goes_without_a_projector(weigh, tmp_path, options, changes, cause):
    source = write_vision_model(tmp_path / "m", **changes)
    report = weigh.json("quantize", source, "--to", "Q8_0", "-o", f"{tmp_path}/out/", *options)
    assert list(contents(tmp_path / "out")) == ["m-Q8_0.gguf"]
    assert {tensor["reason"] for tensor in report["dropped"]} == {"vision tower"}
    assert {cause in warning for warning in report["warnings"]} == ({True} if cause else set())


@pytest.mark.parametrize("settings", ["{", '{"image_std": [0, 0, 0]}', '{"rescale_factor": 0}'])
def test_unusable_picture_settings_stop_only_a_run_with_a_projector(weigh, tmp_path, settings):
    (write_vision_model(tmp_path / "m") / "preprocessor_config.json").write_text(settings)
    command = ["quantize", tmp_path / "m", "--to", "Q8_0", "-o", f"{tmp_path}/out/"]
    assert "preprocessor_config.json" in weigh.error(*command, status=2)
    weigh.run(*command, "--no-projector")
    assert list(contents(tmp_path / "out")) == ["m-Q8_0.gguf"]


def test_a_new_licence_keeps_the_projector(weigh, tmp_path):
    command = ["quantize", write_vision_model(tmp_path / "m"), "-o", f"{tmp_path}/out/", "--to"]
    weigh.run(*command, "Q8_0")
    before = contents(tmp_path / "out")["mmproj-m-F16.gguf"]
    (tmp_path / "m/README.md").write_text(CARD)
    weigh.run(*command, "Q6_K")
    assert contents(tmp_path / "out")["mmproj-m-F16.gguf"] == before


def test_a_tower_beyond_f16_names_a_way_that_works(weigh, tmp_path):
    command = ["quantize", write_vision_model(tmp_path / "m", shift=1e6), "-o", f"{tmp_path}/out/", "--to"]
    assert "Add --no-projector, and take the projector from a run with --to BF16" in weigh.error(
        *command, "Q8_0"
    )
    weigh.run(*command, "Q8_0", "--no-projector")
    weigh.run(*command, "BF16")
    assert "mmproj-m-BF16.gguf" in contents(tmp_path / "out")


def test_fit_counts_and_names_the_projector(weigh, tmp_path):
    source = write_vision_model(tmp_path / "m")
    whole, bare = (weigh.json("fit", source, "--vram", 8, *options) for options in ([], ["--no-projector"]))
    assert "--mmproj mmproj-m-" in whole["commands"][-1]
    assert "--no-projector" in bare["commands"][0] and "mmproj" not in bare["commands"][-1]
    (output,) = weigh.json("quantize", source, "--to", "Q8_0", "-o", f"{tmp_path}/out/")["outputs"]
    added = whole["options"][0]["total_bytes"] - bare["options"][0]["total_bytes"]
    assert added > weigh.json("inspect", output["projector"])["bytes"]
    for name in (output["path"], tmp_path / "out"):
        stored = weigh.json("fit", name, "--vram", 8)
        assert stored["options"][0]["projector_bytes"] == added
        assert f"--mmproj {output['projector']}" in stored["commands"][-1]


def test_the_projector_comes_from_the_same_read(weigh, tmp_path):
    source = write_vision_model(tmp_path / "tiny")
    with MockHub({"acme/tiny": source}) as hub:
        command = ["quantize", "acme/tiny", "--to", "Q8_0", "-o", f"{tmp_path}/out/"]
        report = weigh.json(*command, env={"HF_ENDPOINT": hub.url})
    assert report["transfer"]["bytes"] < 1.1 * sum(map(len, contents(source).values()))
    assert "mmproj-tiny-F16.gguf" in contents(tmp_path / "out")


def keys_of(weigh, source):
    report = weigh.json("quantize", source, "--to", "Q8_0", "-o", source / "out.gguf")
    keys = weigh.json("inspect", source / "out.gguf", "--metadata")["metadata"]
    return {key.removeprefix("general."): keys[key] for key in keys}, report["warnings"]


@pytest.mark.parametrize("saved", [CARD, "\ufeff" + CARD.replace("\n", "\r\n"), "\n" + CARD])
def test_the_card_and_the_sampling_defaults(weigh, tmp_path, saved):
    (write_tiny_model(tmp_path) / "README.md").write_bytes(saved.encode())
    (tmp_path / "generation_config.json").write_text(
        '{"temperature": 0.5, "top_k": 20, "repetition_penalty": 1.25}'
    )
    expected = {
        "license": "other", "license.name": "acme-1", "license.link": "https://example.com/LICENSE",
        "base_model.count": 1, "base_model.0.name": "base-1B", "base_model.0.organization": "acme",
        "tags": ["chat", "tool use", "text-generation"], "languages": ["en"],
        "sampling.temp": 0.5, "sampling.top_k": 20, "sampling.penalty_repeat": 1.25,
    }  # fmt: skip
    keys, warnings = keys_of(weigh, tmp_path)
    assert ({key: keys[key] for key in expected}, warnings) == (expected, [])


@pytest.mark.parametrize("matter", ["license: [mit", "tags: " + "[" * 100_000])
def test_a_broken_card_costs_only_its_keys(weigh, tmp_path, matter):
    (write_tiny_model(tmp_path) / "README.md").write_text(f"---\n{matter}\n---\n")
    keys, warnings = keys_of(weigh, tmp_path)
    assert "license" not in keys
    assert "not valid YAML" in warnings[0]
