"""What the release stored is put to use. test_engine.py has the kinds that need the engine."""

import json
import shutil

import pytest

from checkpoints import contents
from compat.workplace import PARTIAL_FOLDER, PARTIAL_GGUF, encodings, released, unpack

STORED = released("stored")


@pytest.mark.parametrize("kind", STORED["recipes"])
def test_a_recipe_gives_the_same_types(place, kind):
    unpack(place.folder, "saved/")
    line = f"quantize acme/tiny --recipe saved/{kind}-recipe.json"
    (planned,) = place.json(f"{line} --dry-run")["outputs"]
    assert encodings(planned) == STORED["recipes"][kind]
    assert place.json(line)["outputs"][0]["types"] == planned["types"]


@pytest.mark.parametrize(
    ("line", "partial"),
    [(PARTIAL_GGUF, "large.gguf.weigh-partial"), (PARTIAL_FOLDER, "large.weigh-partial")],
    ids=["gguf", "folder"],
)
def test_a_partial_output_is_resumed(place, line, partial):
    unpack(place.folder, f"partial/{partial}")
    (place.folder / "fresh").mkdir()
    assert place.json(line.format("fresh"))["resumed_share"] == 0
    whole = place.fetched_bytes()
    assert place.json(line.format("partial"))["resumed_share"] > 0.4
    assert place.fetched_bytes() < 0.6 * whole
    resumed, fresh = contents(place.folder / "partial"), contents(place.folder / "fresh")
    assert resumed.keys() == fresh.keys()
    assert [name for name in fresh if resumed[name] != fresh[name]] == []


def test_a_partial_gguf_is_resumed_though_the_model_has_a_card(place):
    unpack(place.folder, "partial/large.gguf.weigh-partial")
    source = shutil.copytree(place.hub.repos["acme/large"], place.folder / "with-card")
    (source / "README.md").write_text("---\nlicense: mit\n---\n")
    place.hub.repos["acme/large"] = source
    report = place.json(PARTIAL_GGUF.format("partial"))
    assert report["resumed_share"] > 0.4
    assert "licence" in report["warnings"][0]


def test_an_imatrix_steers_the_rounding(place):
    unpack(place.folder, "saved/")
    plain = place.json("quantize tiny --to Q4_0 -o plain.gguf")
    steered = place.json("quantize tiny --to Q4_0 -o steered.gguf --imatrix saved/imatrix.gguf")
    assert set(steered["warnings"]) <= set(plain["warnings"])
    result = place.run("diff plain.gguf steered.gguf --data --json")
    changed = {
        tensor["name"] for tensor in json.loads(result.stdout)["tensors"] if "values" in tensor["changes"]
    }
    assert changed >= {name for name in STORED["recipes"]["gguf"] if "blk" in name and "norm" not in name}


def test_cached_headers_spare_every_file(place):
    unpack(place.folder, "cache/headers")
    for name in ("acme/tiny", "acme/tiny-gguf"):
        assert place.json(f"inspect {name}")["parameters"]["total"] == STORED["parameters"]
    assert [
        request.path for request in place.hub.log if request.method == "GET" and "/resolve/" in request.path
    ] == []


def test_each_kind_of_cache_is_counted_and_cleared(place):
    unpack(place.folder, "cache/")
    stored = {path.name.removesuffix("-v1"): contents(path) for path in (place.folder / "cache").iterdir()}
    kinds = place.json("cache --clear")["kinds"]
    assert {name: kinds[name]["files"] for name in stored} == {name: len(stored[name]) for name in stored}
    assert contents(place.folder / "cache") == {}
