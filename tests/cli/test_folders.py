"""How a folder target comes to be. What is in it is judged in tests/peers."""

import json

import numpy as np
import pytest

from checkpoints import TINY_LLAMA, contents, random_tensors, write_corpus_model, write_tiny_model

TARGETS = ["safetensors", "mlx-3bit", "fp8", "fp8-block", "int8", "int4", "nf4", "nf4-double"]


@pytest.mark.parametrize("target", TARGETS)
def test_it_is_complete_and_the_same_for_any_threads_and_memory(weigh, tmp_path, target):
    source = write_tiny_model(tmp_path / "tiny", intermediate_size=4096)
    weigh.run("quantize", source, "--to", target, "-o", tmp_path / "a")
    weigh.run("quantize", source, "--to", target, "-o", tmp_path / "b", "--threads", 3, "--memory", "16MiB")
    files = contents(tmp_path / "a")
    assert files == contents(tmp_path / "b")
    assert files["tokenizer.json"] == (source / "tokenizer.json").read_bytes()
    assert target.encode() in files["README.md"] and str(tmp_path).encode() not in files["README.md"]
    weigh.run("check", tmp_path / "a", "--data")
    report = weigh.json("inspect", tmp_path / "a")
    assert report["parameters"] == weigh.json("inspect", source)["parameters"]
    assert json.loads(files["model.safetensors.index.json"])["metadata"]["total_size"] == report["bytes"]
    options = weigh.json("fit", source, "--vram", 80, "--runtime", "mlx" if "mlx" in target else "vllm")[
        "options"
    ]
    assert {row["quant"]: row["weights_bytes"] for row in options}[
        target.replace("safetensors", "BF16")
    ] == report["bytes"]


def test_the_group_is_the_largest_that_divides_and_a_misfit_names_its_tensor(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "tiny", intermediate_size=192)
    weigh.run("quantize", source, "--to", "int4", cwd=tmp_path)
    config = json.loads((tmp_path / "tiny-int4/config.json").read_text())
    assert config["quantization_config"]["config_groups"]["group_0"]["weights"]["group_size"] == 64
    for options in (["gptq", "--group-size", 128], ["fp8-block"]):
        assert "model.layers.0.mlp." in weigh.error("quantize", source, "--to", *options, cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["tiny", "tiny-int4"]


def test_a_failure_leaves_no_folder(weigh, tmp_path):
    tensors = random_tensors(TINY_LLAMA)
    tensors["model.layers.1.mlp.up_proj.weight"][3, 4] = np.nan
    source = write_tiny_model(tmp_path / "tiny", tensors)
    assert "layers.1.mlp.up_proj" in weigh.error(
        "quantize", source, "--to", "mlx-4bit", "-o", tmp_path / "out"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["tiny"]


def test_force_replaces_only_a_folder_of_our_own(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "tiny")
    weigh.run("quantize", source, "--to", "fp8", "-o", tmp_path / "out", "--split-size", "500kB")
    assert "--force" in weigh.error("quantize", source, "--to", "nf4", "-o", tmp_path / "out")
    weigh.run("quantize", source, "--to", "nf4", "-o", tmp_path / "out", "--force")
    assert [path.name for path in (tmp_path / "out").glob("*.safetensors")] == ["model.safetensors"]
    before = contents(source), contents(tmp_path / "out")
    for origin, place in ((source, source), (source, tmp_path), (tmp_path / "out", tmp_path / "out")):
        weigh.error("quantize", origin, "--to", "safetensors", "-o", place, "--force")
    assert (contents(source), contents(tmp_path / "out")) == before


@pytest.mark.parametrize(
    "name", ["Qwen--Qwen3.5-35B-A3B", "deepseek-ai--DeepSeek-V3", "google--gemma-4-26B-A4B"]
)
def test_routers_norms_and_towers_of_a_release_stay_in_floats(weigh, corpus, tmp_path, name):
    (output,) = weigh.json("quantize", write_corpus_model(name, tmp_path / "m"), "--to", "fp8", "--dry-run")[
        "outputs"
    ]
    packed = [tensor["name"] for tensor in output["tensors"] if tensor["type"] == "F8_E4M3"]
    assert any(".experts.7.down_proj." in name for name in packed)
    assert not [
        name
        for name in packed
        if any(part in name for part in ("norm", ".gate.", "router", "visual", "vision"))
    ]


def test_a_matrix_of_no_known_role_is_refused_and_not_left_in_floats(weigh, tmp_path):
    tensors = random_tensors(TINY_LLAMA) | {"model.layers.0.mystery.weight": np.ones((256, 256), np.float32)}
    model = write_tiny_model(tmp_path / "m", tensors, model_type="unheard_of")
    assert "model.layers.0.mystery.weight" in weigh.error(
        "quantize", model, "--to", "int4", "-o", tmp_path / "q"
    )
    weigh.run("quantize", model, "--to", "safetensors", "-o", tmp_path / "q")
