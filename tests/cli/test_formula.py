"""What config.json implies, against headers; and the profiles that the same formula expands."""

import json
import shutil

import pytest

from checkpoints import TINY_LLAMA, random_tensors, write_corpus_model, write_tiny_model


@pytest.mark.parametrize(
    ("name", "backbone", "active"),
    [
        ("qwen3.5-9b", 8_953_803_264, 8_953_803_264),
        ("qwen3.8-2.4t-a95b", 2_419_804_697_984, 95_287_866_752),
        ("llama-3.1-70b", 70_553_706_496, 70_553_706_496),
        ("mixtral-8x7b", 46_702_792_704, 12_879_925_248),
        ("deepseek-v3", 671_026_404_352, 37_552_282_624),
        ("gpt-oss-20b", 20_914_757_184, 4_187_440_704),
    ],
)
def test_a_profile_gives_the_counts_of_its_headers(weigh, name, backbone, active):
    counts = weigh.json(name)["parameters"]
    assert (counts["backbone"], counts["active"]) == (backbone, active)


def test_every_profile_matches_the_release_it_is_from(weigh, corpus):
    profiles = weigh.json("profiles")["profiles"]
    assert len(profiles) >= 20
    for profile in profiles:
        folder = corpus / "models" / profile["source"].replace("/", "--")
        expected = json.loads((folder / "expected.json").read_text())["parameters"]
        assert profile["parameters"] == {key: expected[key] for key in ("backbone", "active")}, profile[
            "name"
        ]
        built_in, released = weigh.json(profile["name"]), weigh.json(folder / "config.json")
        assert built_in["architecture"] == released["architecture"]
        assert [layer["kind"] for layer in built_in["layers"]] == [
            layer["kind"] for layer in released["layers"]
        ]


def test_a_difference_names_its_tensors(weigh, tmp_path):
    tensors = random_tensors(TINY_LLAMA)
    tensors["model.layers.0.mlp.extra.weight"] = tensors.pop("model.norm.weight")
    formula = weigh.json(write_tiny_model(tmp_path, tensors))["formula"]
    assert formula["status"] == "differs"
    assert (formula["groups"]["mlp"]["difference"], formula["groups"]["norm"]["difference"]) == (256, -256)
    assert "model.norm.weight [256] is missing" in weigh.run(tmp_path).stdout


def test_another_family_has_no_formula(weigh, tmp_path):
    assert "no formula for this family" in weigh.run(write_tiny_model(tmp_path, model_type="novel")).stdout


def test_a_wrong_size_in_the_name_is_caught(weigh, corpus, tmp_path):
    folder = write_corpus_model("Qwen--Qwen3-30B-A3B", tmp_path / "Qwen3-30B-A3B")
    assert [claim["agrees"] for claim in weigh.json(folder)["name_claims"]] == [True, True]
    renamed = shutil.move(folder, tmp_path / "Qwen3-70B-A9B")
    assert "70B does not match 30.5B; A9B does not match 3.35B active" in weigh.run(renamed).stdout
