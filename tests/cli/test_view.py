"""weigh view: the file, the opener and the page's data. tests/page tests the page itself."""

import itertools
import json
import math
import os
import random
import re
from collections import Counter

import pytest

from checkpoints import SHARED, write_corpus_model, write_sparse, write_tiny_model
from mock_hub import MockHub
from page_models import MARKUP, write_crowded, write_faulty

CORPUS = sorted(path.name for path in (SHARED / "corpus/models").glob("*"))


def numbers(runs):
    return [number for first, last, step in runs for number in range(first, last + 1, step)]


def names(row):
    for combination in itertools.product(*map(numbers, row["axes"])):
        yield "".join(
            f"{part}{number}" for part, number in zip(row["parts"], [*combination, ""], strict=True)
        )


def total(rows, figure):
    return sum(row[figure] * math.prod(len(numbers(runs)) for runs in row["axes"]) for row in rows)


def page_data(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(), re.S)[1])


@pytest.fixture
def opened(tmp_path):
    """A folder with a mock of each opener. They write their argument to its pipe "argument"."""
    folder = tmp_path / "bin"
    folder.mkdir()
    os.mkfifo(folder / "argument")
    for name in ("xdg-open", "open", "browser"):
        (folder / name).write_text(f'#!/bin/sh\nprintf "%s %s" {name} "$1" >"{folder}/argument"\n')
        (folder / name).chmod(0o755)
    return folder


def test_the_page_holds_what_json_prints(weigh, tmp_path):
    data = weigh.json("view", "-o", tmp_path / "page.html")
    for model in data["models"]:
        assert model["fit"].pop("runtimes")
    assert data.pop("serve_flags") and data.pop("runtimes")["mlx"]["cache_types"] == ["f16"]
    assert data == page_data(tmp_path / "page.html")
    assert "fetch(" not in (tmp_path / "page.html").read_text()
    assert data["schema"] == 1
    assert [model["name"] for model in data["models"]] == [
        row["name"] for row in weigh.json("profiles")["profiles"]
    ]


def test_a_folder_does_not_stand_in_for_a_profile_of_its_name(weigh, tmp_path):
    write_tiny_model(tmp_path / "phi-4")
    assert all(model["profile"] for model in weigh.json("view", cwd=tmp_path)["models"])
    assert weigh.json("view", "phi-4", cwd=tmp_path)["models"][0]["profile"] is None


def test_serving_takes_no_output(weigh):
    for options in (["--serve", "-o", "a.html"], ["--serve", "--json"], ["--port", 80]):
        assert "--serve" in weigh.error("view", *options, status=2)
    assert "--port" in weigh.error("view", "--serve", "--port", 70000, status=2)


def test_the_page_is_opened_by_a_program_that_is_not_waited_for(weigh, tmp_path, opened):
    model = write_tiny_model(tmp_path / "it's $(here)")
    # Each mock blocks until its pipe is read, as a browser does until it is closed.
    for browser, opener in [("", "open"), (str(opened / "browser"), "browser")]:
        weigh.run("view", model, cwd=tmp_path, env={"PATH": str(opened), "BROWSER": browser})
        assert (opened / "argument").read_text().endswith(f"{opener} {model}.html")


def test_a_missing_browser_is_named_unless_none_is_wanted(weigh, tmp_path):
    options = {"cwd": tmp_path, "env": {"PATH": str(tmp_path), "BROWSER": ""}}
    assert weigh.run("view", "phi-4", "--json", **options).stderr == ""
    assert list(tmp_path.iterdir()) == []
    assert weigh.run("view", "phi-4", "-o", "page.html", **options).stderr == ""
    assert "No browser was found" in weigh.run("view", "phi-4", **options).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["page.html", "phi-4.html"]


def test_only_an_earlier_page_is_replaced_unasked(weigh, tmp_path):
    page = tmp_path / "index.html"
    page.write_text("<!doctype html>\nmine")
    assert "--force" in weigh.error("view", "phi-4", "-o", page)
    assert page.read_text().endswith("mine")
    weigh.run("view", "phi-4", "-o", page, "--force")
    weigh.run("view", "qwen3-8b", "qwen3-8b", "-o", page)
    assert [model["name"] for model in page_data(page)["models"]] == ["qwen3-8b", "qwen3-8b (2)"]


def test_bad_requests_are_refused(weigh, tmp_path):
    model = write_tiny_model(tmp_path / "model")
    page = tmp_path / "page.html"
    assert "own files" in weigh.error("view", model, "-o", model / "model.safetensors", "--force")
    assert "folder does not exist" in weigh.error("view", model, "-o", tmp_path / "absent/page.html")
    assert "single source" in weigh.error("view", model, model, "--revision", "main", "-o", page, status=2)
    assert "absent" in weigh.error("view", model, tmp_path / "absent", "-o", page)
    assert not page.exists()


def test_a_repository_of_ggufs_offers_each_and_no_secret_gets_into_the_page(weigh, tmp_path):
    weigh.run(
        "quantize", write_tiny_model(tmp_path / "tiny"), "--to", "Q8_0,Q4_K_M", "-o", tmp_path / "quants"
    )
    page = tmp_path / "page.html"
    with MockHub({"acme/quants": tmp_path / "quants"}) as hub:
        weigh.env |= {"HF_ENDPOINT": hub.url, "HF_TOKEN": hub.TOKEN}
        address = f"{hub.cdn_url}/files/acme/quants/tiny-Q8_0.gguf?key=secret"
        model = weigh.json("view", "acme/quants", address, "-o", page)["models"][0]
        plan = weigh.json("fit", "acme/quants", "--gpu", "rtx4090")
    assert model["revision"] == hub.commit("acme/quants")
    quants = model["fit"]["runtimes"][0]["quants"]
    assert [quant["name"] for quant in quants] == ["Q8_0", "Q4_K_M"]
    recommended = next(quant for quant in quants if quant["name"] == plan["recommended"])
    assert plan["commands"][0].startswith(recommended["serve"] + " -c")
    assert "secret" not in page.read_text() and hub.TOKEN not in page.read_text()


def test_markup_in_a_name_cannot_end_the_data(weigh, tmp_path):
    weigh.run("view", write_faulty(tmp_path / "model"), "-o", tmp_path / "page.html")
    assert "<img" not in (tmp_path / "page.html").read_text()
    assert MARKUP in [
        name for row in page_data(tmp_path / "page.html")["models"][0]["tensors"] for name in names(row)
    ]


def test_folding_loses_and_invents_no_name(weigh, tmp_path):
    chance = random.Random(1)
    patterns = [
        "model.layers.{}.experts.{}.w1",
        "model.layers.{:03}.x_{}",
        "stages.{}.layers.{}.conv1d",
        "t{}-{}9999999999",
    ]
    shapes = {
        chance.choice(patterns).format(chance.randrange(12), chance.randrange(40)): [
            chance.choice([2, 2, 2, 3])
        ]
        for _ in range(2500)
    } | {"7": [1], ".".join("1" * 50): [1]}
    path = write_sparse(
        tmp_path / "model.safetensors", [(name, "F32", shape) for name, shape in shapes.items()]
    )
    rows = weigh.json("view", path, "-o", tmp_path / "page.html")["models"][0]["tensors"]
    assert sorted((name, row["shape"]) for row in rows for name in names(row)) == sorted(shapes.items())
    assert len(rows) < len(shapes) / 2


@pytest.mark.parametrize("has_roles", [True, False])
def test_200000_tensors_take_under_2_mb(weigh, tmp_path, has_roles):
    unknown = ((f"tensor_{index}", "F32", [1 + index % 3]) for index in range(200_000))
    source = (
        write_crowded(tmp_path / "model") if has_roles else write_sparse(tmp_path / "a.safetensors", unknown)
    )
    model = weigh.json("view", source, "-o", tmp_path / "page.html")["models"][0]
    assert model["tensor_count"] >= 200_000
    assert total(model["tensors"], "bytes") == model["bytes"]
    assert (tmp_path / "page.html").stat().st_size < 2_000_000


@pytest.mark.usefixtures("corpus")
@pytest.mark.parametrize("name", CORPUS)
def test_the_terms_add_up_to_the_census(weigh, tmp_path, name):
    folder = write_corpus_model(name, tmp_path / "model")
    census = weigh.json("inspect", folder)
    model = weigh.json("view", folder, "-o", tmp_path / "page.html")["models"][0]
    assert (tmp_path / "page.html").stat().st_size < 2_000_000
    assert total(model["tensors"], "bytes") == census["bytes"]
    assert round(total(model["tensors"], "active")) == census["parameters"]["active"]

    counted, folded = Counter(), Counter()
    for group, tally in census["groups"].items():
        counted[group.split(":")[0]] += tally["parameters"]
    for row in model["tensors"]:
        folded[row["group"]] += total([row], "parameters")
    assert folded == counted

    kinds = {(kind["stack"], index): kind for kind in model["layers"] for index in numbers(kind["indices"])}
    assert len(kinds) == len(census["layers"])
    for layer in census["layers"]:
        for group, products in kinds[layer["stack"], layer["index"]]["arithmetic"].items():
            worked_out = sum(math.prod(number for number, _ in product) for product in products)
            members = [tally for key, tally in layer["groups"].items() if key.split(":")[0] == group]
            assert worked_out == sum(tally["parameters"] for tally in members)
