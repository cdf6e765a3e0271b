import os

import pytest

from checkpoints import write_corpus_model, write_sharded, write_sparse, write_tiny_model


def test_qwen3_8b(weigh, corpus, tmp_path):
    folder = write_corpus_model("Qwen--Qwen3-8B", tmp_path)
    report = weigh.json("inspect", folder)
    assert (report["schema"], report["tensor_count"], report["bytes"]) == (1, 399, 16_381_470_720)
    assert report["groups"] == weigh.json("qwen3-8b")["groups"]
    assert "16.4 GB described by" in weigh.run(folder).stdout


def test_the_largest_qwen(weigh, corpus, tmp_path):
    folder = write_corpus_model("Qwen--Qwen3.8-2.4T-A95B", tmp_path, shards=185)
    report = weigh.json("inspect", folder)
    groups = {name: group["parameters"] for name, group in report["groups"].items()}
    assert report["parameters"]["backbone"] == 2_419_804_697_984
    assert report["parameters"]["active"] == 95_287_866_752
    assert groups["experts"] == 2_370_821_947_392
    assert groups["shared_expert"] == 4_631_265_280
    assert groups["attention"] + groups["linear_attention"] == 39_895_618_944
    screen = weigh.run("inspect", folder).stdout
    assert "2.42T" in screen
    assert len(screen.splitlines()) <= 32


def test_tensors_are_listed_with_their_shards(weigh, tmp_path):
    write_sharded(tmp_path, [("a", "F32", [2, 3]), ("b", "BF16", [5]), ("c", "I8", [4]), ("d", "U8", [])], 2)
    report = weigh.json("inspect", tmp_path, "--tensors")
    first = tmp_path / "model-00001-of-00002.safetensors"
    assert report["shards"][0]["header_bytes"] == int.from_bytes(first.read_bytes()[:8], "little")
    expected = {
        "name": "b",
        "type": "BF16",
        "shape": [5],
        "offsets": [24, 34],
        "bytes": 10,
        "shard": first.name,
    }
    assert report["tensors"][1] == expected
    assert report["groups"]["other:b"]["parameters"] == 5
    assert ["b", "BF16", "[5]", "10", "24", "34", "1"] in [
        line.split() for line in weigh.run("inspect", tmp_path, "--tensors").stdout.splitlines()
    ]


def test_a_gguf_has_the_groups_of_its_source(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "model", model_type="qwen3")
    weigh.run("quantize", source, "--to", "Q8_0", "-o", tmp_path / "out.gguf")
    before, after = (
        {name: group["parameters"] for name, group in weigh.json(path)["groups"].items()}
        for path in (source, tmp_path / "out.gguf")
    )
    assert before == after


def test_names_cannot_command_the_terminal(weigh, tmp_path):
    path = write_sparse(tmp_path / "m.safetensors", [("evil\x1b[2J\n", "F32", [1])])
    screen = weigh.run("inspect", path, "--tensors").stdout
    assert "\x1b" not in screen
    assert "evil\\x1b[2J" in screen


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "git lfs pull"),
        (b"just some notes about a model", "starts with 'just som'"),
        (b"", "empty"),
    ],
)
def test_a_foreign_file_is_named(weigh, tmp_path, content, cause):
    (tmp_path / "model.safetensors").write_bytes(content)
    assert cause in weigh.error("inspect", tmp_path)


def test_a_truncated_file_is_refused(weigh, tmp_path):
    path = write_sparse(tmp_path / "model.safetensors", [("a", "F32", [100])])
    os.truncate(path, path.stat().st_size - 1)
    assert "truncated" in weigh.error("inspect", path)


def test_a_missing_shard_is_named(weigh, tmp_path):
    write_sharded(tmp_path, [("a", "F32", [1]), ("b", "F32", [1])], 2)
    (tmp_path / "model-00002-of-00002.safetensors").unlink()
    assert "model-00002-of-00002.safetensors" in weigh.error("inspect", tmp_path)


def test_wrong_usage_exits_2(weigh):
    assert "--help" in weigh.error("inspect", status=2)
    assert "--nonsense" in weigh.error("inspect", "qwen3-8b", "--nonsense", status=2)


def test_identical_layers_fold(weigh, corpus, tmp_path):
    folder = write_corpus_model("deepseek-ai--DeepSeek-V2-Lite", tmp_path)
    rows = [line.split() for line in weigh.run(folder, "--layers").stdout.splitlines()]
    assert [row[:2] for row in rows if row[2:3] == ["all"]] == [["0", "1"], ["1-26", "26"]]
    opened = weigh.run(folder, "--layer", 3).stdout
    assert "model.layers.3.mlp.experts.*.up_proj.weight" in opened
    assert "64 x [1408, 2048]" in opened
    report = weigh.json(folder, "--layer", 3)
    assert (
        sum(weight["parameters"] for weight in report["layer_weights"]) == report["layers"][3]["parameters"]
    )
    assert "0 to 26" in weigh.error(folder, "--layer", 27, status=2)


def test_metadata_shows_keys_and_config(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "model", time_step_limit=[0.0, float("inf")])
    assert weigh.json(source, "--metadata")["config"]["time_step_limit"] == [0, None]
    weigh.run("quantize", source, "--to", "Q8_0", "-o", tmp_path / "m.gguf")
    metadata = weigh.json(tmp_path / "m.gguf", "--metadata")["metadata"]
    assert (metadata["llama.block_count"], metadata["tokenizer.ggml.merges"][0]) == (2, "h e")
    assert "288 items" in weigh.run(tmp_path / "m.gguf", "--metadata").stdout


def test_a_tower_stands_apart_only_beside_a_text_model(weigh, tmp_path):
    tower = [("vision_model.encoder.layers.0.mlp.fc1.weight", "F32", [4, 4])]
    assert list(weigh.json(write_sparse(tmp_path / "alone", tower))["groups"]) == ["mlp"]
    both = write_sparse(tmp_path / "both", [*tower, ("model.layers.0.mlp.up_proj.weight", "F32", [2, 2])])
    assert weigh.json(both)["parameters"] == {
        "total": 20,
        "backbone": 4,
        "active": 4,
        "vision": 16,
        "audio": 0,
        "mtp": 0,
    }
