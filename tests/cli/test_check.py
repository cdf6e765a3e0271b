import hashlib
import json
import os

import numpy as np
import pytest

from checkpoints import TINY_LLAMA, random_tensors, write_sharded, write_sparse, write_tiny_model
from mock_hub import MockHub

UP = "model.layers.1.mlp.up_proj.weight"


def checks(weigh, *arguments, status=0, **options):
    report = weigh.json("check", *arguments, status=status, **options)
    assert report["ok"] == (status == 0)
    return {check["name"]: check for check in report["checks"]}


def statuses(found):
    return {name: check["status"] for name, check in found.items() if check["status"] != "skip"}


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def flip_last_value(path):
    data = bytearray(path.read_bytes())
    data[-2] ^= 1
    path.write_bytes(data)


@pytest.fixture
def model(tmp_path):
    folder = write_tiny_model(tmp_path / "tiny")
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}{{ eos_token }}")
    return folder


def test_a_sound_model_and_its_gguf_pass(weigh, model, tmp_path):
    passing = dict.fromkeys(["structure", "tokenizer", "chat_template", "end_of_turn", "values"], "pass")
    assert statuses(checks(weigh, model, "--data")) == passing | {"config": "pass"}
    weigh.run("quantize", model, "--to", "Q4_K_M", "-o", tmp_path / "tiny.gguf")
    assert statuses(checks(weigh, tmp_path / "tiny.gguf", "--data")).items() >= passing.items()
    assert "No check failed." in weigh.run("check", model).stdout


def test_a_truncated_file_fails_and_a_missing_one_is_an_error(weigh, model):
    os.truncate(model / "model.safetensors", 100_000)
    assert "truncated" in checks(weigh, model, status=1)["structure"]["summary"]
    weigh.error("check", model / "absent.gguf")


def test_an_index_that_names_a_tensor_its_shard_lacks(weigh, tmp_path):
    folder = write_sharded(tmp_path / "m", [("a", "F32", [2]), ("b", "F32", [2])], 2)
    assert checks(weigh, folder)["index"]["status"] == "pass"
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_text())["weight_map"]
    edit(index, weight_map=shards | {"ghost": shards["a"]})
    assert "ghost" in checks(weigh, folder, status=1)["index"]["details"][0]


def test_a_tensor_that_the_config_implies_is_missing(weigh, tmp_path):
    tensors = random_tensors(TINY_LLAMA)
    del tensors[UP]
    (detail,) = checks(weigh, write_tiny_model(tmp_path / "m", tensors), status=1)["config"]["details"]
    assert UP in detail


def sentencepiece(tokens):
    return b"".join(b"\n%c\n%c%b" % (len(token) + 2, len(token), token.encode()) for token in tokens)


VOCABULARIES = {
    "tokenizer.json": lambda tokens: json.dumps(
        {"model": {"type": "Unigram", "vocab": [[token, -1.0] for token in tokens]}}
    ).encode(),
    "vocab.json": lambda tokens: json.dumps({token: index for index, token in enumerate(tokens)}).encode(),
    "vocab.txt": lambda tokens: "".join(token + "\r\n" for token in tokens).encode(),
    "tokenizer.model": sentencepiece,
}


@pytest.mark.parametrize("name", VOCABULARIES)
def test_any_tokenizer_is_measured_against_the_embedding(weigh, model, name):
    (model / "tokenizer.json").unlink()
    for count, status in ((288, 0), (289, 1)):
        (model / name).write_bytes(VOCABULARIES[name](["<|endoftext|>", *map(str, range(count - 1))]))
        assert f"{count} tokens for 288" in checks(weigh, model, status=status)["tokenizer"]["summary"]


def test_only_a_chat_model_must_have_a_template(weigh, tmp_path):
    assert checks(weigh, write_tiny_model(tmp_path / "tiny"))["chat_template"]["status"] == "warn"
    assert (
        checks(weigh, write_tiny_model(tmp_path / "Tiny-Instruct"), status=1)["chat_template"]["status"]
        == "fail"
    )


def test_generation_must_stop_where_the_template_ends_a_turn(weigh, tmp_path):
    model = write_tiny_model(tmp_path / "tiny-it")
    (model / "chat_template.jinja").write_text("{{ messages[0].content }}<|im_end|>")
    assert "is no token" in checks(weigh, model, status=1)["end_of_turn"]["summary"]
    edit(model / "tokenizer_config.json", added_tokens_decoder={"260": {"content": "<|im_end|>"}})
    assert "stops at <|endoftext|>" in checks(weigh, model, status=1)["end_of_turn"]["summary"]
    (model / "generation_config.json").write_text('{"eos_token_id": [259, 260]}')
    assert checks(weigh, model)["end_of_turn"]["status"] == "pass"


def test_no_end_token_at_all(weigh, model):
    edit(model / "tokenizer_config.json", eos_token=None)
    assert checks(weigh, model, status=1)["end_of_turn"]["status"] == "fail"


def test_nan_and_infinity_are_counted_near_and_far(weigh, tmp_path):
    tensors = random_tensors(TINY_LLAMA | {"intermediate_size": 5000})  # more than one batch
    tensors[UP][[0, 4095, 4096], 7] = np.nan
    tensors[UP][-1, -1] = -np.inf
    model = write_tiny_model(tmp_path / "m", tensors, intermediate_size=5000)
    assert checks(weigh, model)["values"]["status"] == "skip"
    assert checks(weigh, model, "--data", status=1)["values"]["details"] == [f"{UP}: 3 NaN, 1 infinite"]
    with MockHub({"acme/m": model}) as hub:
        far = checks(weigh, "acme/m", "--data", status=1, env=hub.environment())
    assert far["values"]["details"] == [f"{UP}: 3 NaN, 1 infinite"]


def test_a_tensor_that_cannot_be_decoded_is_named(weigh, tmp_path):
    values = checks(weigh, write_sparse(tmp_path / "m.safetensors", [("phase", "C64", [4])]), "--data")[
        "values"
    ]
    assert values["status"] == "warn"
    assert "phase" in values["details"][0]


def test_hashes_are_compared_with_the_hubs(weigh, model):
    weights = model / "model.safetensors"
    with MockHub({"acme/m": model}) as hub:
        hub.sha256["model.safetensors"] = sha256(weights)
        ways = (["acme/m", "--data"], [model, "--data", "--against", "acme/m"])
        for way in ways:
            assert checks(weigh, *way, env=hub.environment())["sha256"]["status"] == "pass"
        flip_last_value(weights)
        for way in ways:
            assert (
                sha256(weights)
                in checks(weigh, *way, status=1, env=hub.environment())["sha256"]["details"][0]
            )


@pytest.mark.parametrize("layout", ["cache", "local-dir"])
def test_a_download_is_compared_with_the_hash_that_it_came_with(weigh, model, layout):
    weights = model / "model.safetensors"
    if layout == "cache":
        weights.symlink_to(weights.rename(model.parent / sha256(weights)))
    else:
        notes = model / ".cache/huggingface/download"
        notes.mkdir(parents=True)
        (notes / "model.safetensors.metadata").write_text(f"{'0' * 40}\n{sha256(weights)}\n1.5\n")
    assert checks(weigh, model, "--data")["sha256"]["status"] == "pass"
    flip_last_value(weights)
    assert checks(weigh, model, "--data", status=1)["sha256"]["status"] == "fail"


def test_a_profile_has_nothing_to_check(weigh):
    assert "no weight files" in weigh.error("check", "qwen3-8b", status=2)
