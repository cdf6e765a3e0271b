"""A config is held against the weights and the other files, and the checks see what was dropped."""

import json
import math
import re

import gguf
import mlx.core as mx
import numpy as np
import pytest
import torch
from mlx_lm.utils import load_model
from safetensors.torch import load_file, save_file
from tiny_models import LINEAR, loaded_whole, logits_of, random_ids, save, tiny_model

import llama_cpp

mx.disable_compile()
IDS = random_ids(16)
SHORT = ["--tokens", 256, "-c", 32]


def edit(path, without=(), **changes):
    settings = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in settings.items() if key not in without}))


def rename_tensors(folder, rename):
    tensors = {rename(name): values for name, values in load_file(folder / "model.safetensors").items()}
    tensors.pop(None, None)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def write(weigh, source, target, *options):
    path = source.parent / f"{source.name}-{target}{'.gguf' if target[0].isupper() else ''}"
    weigh.run("quantize", source, "--to", target, "-o", path, *options)
    return path


def without_tensor(source, name, path):
    """A copy that gguf-py writes."""
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(path, reader.fields["general.architecture"].contents())
    for key, field in reader.fields.items():
        if not key.startswith("GGUF.") and key != "general.architecture":
            writer.add_key_value(key, field.contents(), field.types[0], field.types[-1])
    for tensor in reader.tensors:
        if tensor.name != name:
            writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def mlx_logits(folder):
    return np.array(load_model(folder)[0](mx.array([IDS]))[0].astype(mx.float32))


def error_of(logits, expected):
    return np.sqrt(np.mean((logits - expected) ** 2)) / expected.std()


@pytest.fixture
def falsely_tied(tmp_path):
    source = save(tiny_model("qwen2"), tmp_path / "model")
    edit(source / "config.json", tie_word_embeddings=True)
    return source


def test_a_head_that_differs_is_kept(weigh, falsely_tied):
    expected = logits_of(loaded_whole(falsely_tied), IDS)
    assert "lm_head.weight" in weigh.run("quantize", falsely_tied, "--to", "F32", "--dry-run").stderr
    assert error_of(llama_cpp.logits(write(weigh, falsely_tied, "F32"), IDS), expected) < 0.005
    assert error_of(logits_of(loaded_whole(write(weigh, falsely_tied, "safetensors")), IDS), expected) == 0
    assert error_of(mlx_logits(write(weigh, falsely_tied, "mlx-8bit")), expected) < 0.05


@pytest.mark.parametrize("difference", [0, 1])
def test_a_copy_is_compared_to_its_last_value(weigh, falsely_tied, difference):
    tensors = load_file(falsely_tied / "model.safetensors")
    tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].clone()
    tensors["lm_head.weight"][-1, -1] += difference
    save_file(tensors, falsely_tied / "model.safetensors", {"format": "pt"})
    names = [tensor.name for tensor in gguf.GGUFReader(write(weigh, falsely_tied, "F32")).tensors]
    assert names.count("output.weight") == difference


@pytest.mark.parametrize("name", ["output.weight", "blk.1.attn_v.bias"])
def test_every_check_fails_a_file_that_lacks_a_tensor(weigh, falsely_tied, tmp_path, name):
    whole = write(weigh, falsely_tied, "F32")
    lacking = without_tensor(whole, name, tmp_path / "lacking.gguf")
    for candidate, status in ((whole, 0), (lacking, 1)):
        weigh.run("check", candidate, "--data", "--against", falsely_tied, status=status)
        weigh.run("eval", falsely_tied, candidate, *SHORT, "--max-kld", 1000, status=status)
    assert (
        name
        not in weigh.run(
            "diff", falsely_tied, without_tensor(whole, "", tmp_path / "all.gguf"), "--data", status=(0, 1)
        ).stdout
    )
    assert re.search(
        f"{name}|lm_head|v_proj.bias", weigh.run("diff", falsely_tied, lacking, "--data", status=1).stdout
    )


def test_eval_refuses_an_encoder_of_a_decoder(weigh, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "t5.gguf", "t5encoder")
    for key, value in {"block_count": 1, "embedding_length": 32, "attention.head_count": 1}.items():
        writer.add_uint32(f"t5encoder.{key}", value)
    writer.add_causal_attention(False)
    writer.add_tensor("token_embd.weight", np.zeros((8, 32), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert "cannot be measured" in weigh.error("eval", tmp_path / "t5.gguf", tmp_path / "t5.gguf")


def test_check_reads_every_gguf_of_a_repository(weigh, tmp_path):
    weigh.run(
        "quantize",
        save(tiny_model("qwen2"), tmp_path / "model"),
        "--to",
        "F16,Q8_0,Q4_0",
        "-o",
        tmp_path / "all",
    )
    weigh.run("check", tmp_path / "all")
    for path in (tmp_path / "all").iterdir():
        whole = path.read_bytes()
        path.write_bytes(whole[:-100])
        checks = weigh.json("check", tmp_path / "all", status=1)["checks"]
        assert {check["file"] for check in checks if check["status"] == "fail"} == {path.name}
        path.write_bytes(whole)


@pytest.mark.parametrize("count", [1, 5, 8])
def test_llama_cpp_stops_at_every_listed_token_or_weigh_names_it(weigh, tmp_path, count):
    source = save(tiny_model("qwen2"), tmp_path / "model")
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    added = [tokenizer["added_tokens"][0] | {"id": 260 + i, "content": f"<|over{i}|>"} for i in range(count)]
    edit(source / "tokenizer.json", added_tokens=tokenizer["added_tokens"] + added)
    edit(source / "generation_config.json", eos_token_id=[259, *range(260, 260 + count)])
    warnings = weigh.run("quantize", source, "--to", "F32", "-o", tmp_path / "m.gguf").stderr
    log = llama_cpp.probe("open", tmp_path / "m.gguf").stderr.decode()
    stops = {int(token) for token in re.findall(r"EOG token += (\d+)", log)}
    assert 259 in stops and (count > 5 or len(stops) == count + 1)
    assert all((token["id"] in stops) != (token["content"] in warnings) for token in added)


@pytest.mark.parametrize(
    "prefix",
    [
        "_orig_mod.",
        "module.",
        "module._orig_mod.",
        "base_model.model.",
        "pretrained_model.",
        "student.",
        "transformer.",
    ],
)
def test_a_trainers_prefix_is_dropped(weigh, tmp_path, prefix):
    model = tiny_model("qwen2", hidden_size=128, intermediate_size=128)
    source = save(model, tmp_path / "model")
    rename_tensors(source, lambda name: prefix + name)
    weigh.run("check", source, status=1)
    expected = logits_of(model, IDS)
    assert error_of(logits_of(loaded_whole(write(weigh, source, "safetensors")), IDS), expected) == 0
    assert error_of(logits_of(loaded_whole(write(weigh, source, "int8")), IDS), expected) < 0.1
    assert error_of(mlx_logits(write(weigh, source, "mlx-8bit")), expected) < 0.05
    assert error_of(llama_cpp.logits(write(weigh, source, "F32"), IDS), expected) < 0.005


@pytest.mark.parametrize("target", ["safetensors", "fp8", "mlx-8bit", "F32"])
def test_a_model_that_lacks_a_weight_is_refused(weigh, tmp_path, target):
    source = save(tiny_model("qwen2"), tmp_path / "model")
    rename_tensors(source, lambda name: None if name == "model.layers.1.mlp.up_proj.weight" else name)
    assert "up_proj" in weigh.error("quantize", source, "--to", target, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_yarn_added_by_hand_lengthens_the_context(weigh, tmp_path):
    source = save(tiny_model("qwen3", max_position_embeddings=512), tmp_path / "model")
    scaling = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}
    edit(source / "config.json", without=["rope_parameters"], rope_theta=10000.0, rope_scaling=scaling)
    path = write(weigh, source, "F32")
    assert re.search(
        r"n_ctx_train += 2048",
        llama_cpp.log_of("llama-completion", "-m", path, "-p", "a", "-n", 1, "-no-cnv", "-v"),
    )
    assert error_of(llama_cpp.logits(path, IDS), logits_of(loaded_whole(source), IDS)) < 0.005
    assert weigh.json("fit", source, "--vram", 8)["context"] == 2048


@pytest.mark.parametrize("theta", [1e4, 1e6])
def test_yarn_beside_what_transformers_5_saved_is_the_same_in_every_target(weigh, tmp_path, theta):
    source = save(
        tiny_model("qwen3", rope_parameters={"rope_type": "default", "rope_theta": theta}), tmp_path / "m"
    )
    edit(source / "config.json", rope_scaling={"type": "yarn", "factor": 4.0})
    assert ("hides it" in weigh.run("quantize", source, "--to", "F32", "--dry-run").stderr) == (theta != 1e4)
    expected = logits_of(loaded_whole(source), IDS)
    assert error_of(llama_cpp.logits(write(weigh, source, "F32"), IDS), expected) < 0.005
    assert error_of(mlx_logits(write(weigh, source, "mlx-8bit", "--group-size", 32)), expected) < 0.03


def test_check_fails_a_file_without_its_rope_table(weigh, tmp_path):
    source = save(tiny_model("llama3-rope"), tmp_path / "model")
    lacking = without_tensor(write(weigh, source, "F32"), "rope_freqs.weight", tmp_path / "lacking.gguf")
    assert "rope" in weigh.run("check", lacking, "--data", "--against", source, status=1).stdout


def test_mlx_lm_gets_the_rope_that_transformers_5_saved(weigh, tmp_path):
    model = tiny_model("gemma3", rope_scaling=LINEAR, sliding_window_pattern=2)
    source = save(model, tmp_path / "model")
    assert "rope_scaling" not in json.loads((source / "config.json").read_text())
    # Gemma's folders are otherwise in BF16, whose rounding would hide a small difference.
    folder = write(weigh, source, "mlx-8bit", "--group-size", 32, "--dtype", "f32")
    assert error_of(mlx_logits(folder), logits_of(model, IDS)) < 0.03


def test_a_targets_limits_are_its_own(weigh, tmp_path):
    model = tiny_model("llama", rope_parameters={"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4})
    source = save(model, tmp_path / "model")
    assert "dynamic" in weigh.error("quantize", source, "--to", "F32", "--dry-run")
    assert (
        error_of(mlx_logits(write(weigh, source, "mlx-8bit", "--group-size", 32)), logits_of(model, IDS))
        < 0.05
    )


@pytest.mark.parametrize("target", ["safetensors", "fp8", "mlx-8bit"])
def test_a_config_comes_out_as_it_went_in(weigh, tmp_path, target):
    source = save(tiny_model("qwen2").to(torch.bfloat16), tmp_path / "model")
    odd = {
        "limits": [0.0, math.inf, -math.inf],
        "null": None,
        "whole": 2**62 + 1,
        "real": 1.0,
        "tiny": 1e-320,
        "text": "ż😀\0",
    }
    edit(source / "config.json", odd=odd, undefined=math.nan)
    config = json.loads((write(weigh, source, target) / "config.json").read_text())
    assert json.dumps(config["odd"], sort_keys=True) == json.dumps(odd, sort_keys=True)
    assert math.isnan(config["undefined"])
