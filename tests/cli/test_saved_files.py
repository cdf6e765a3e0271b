"""A file as people save it gives a clean one's result, or a message that names the cause."""

import json
import unicodedata

import pytest

from checkpoints import write_tiny_model

TEMPLATE = "{{ 'Привет 你好' }}"
SAME = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "blank lines": lambda text: ("\n\n" + text.replace("\n", "\n \t\n") + "\n\n").encode(),
    "all three": lambda text: (text + "\n\n").replace("\n", "\r\n").encode("utf-8-sig"),
}
JSON_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json"]


def save_again(path, save):
    path.write_bytes(save(json.dumps(json.loads(path.read_text()), indent=2, ensure_ascii=False)))


def converted(weigh, source, *options):
    weigh.run("quantize", source, *(options or ["--to", "Q8_0"]), "-o", source.parent / "m.gguf", "--force")
    return (source.parent / "m.gguf").read_bytes()


@pytest.fixture
def model(tmp_path):
    source = write_tiny_model(tmp_path / "tiny", _name_or_path="模型 Ünïcode")
    (source / "tokenizer_config.json").write_text(
        json.dumps({"eos_token": "<|endoftext|>", "chat_template": TEMPLATE})
    )
    return source


@pytest.mark.parametrize("form", SAME)
def test_configs_and_tokenizers(weigh, model, form):
    clean = weigh.json(model), converted(weigh, model)
    for name in JSON_FILES:
        save_again(model / name, SAME[form])
    assert (weigh.json(model), converted(weigh, model)) == clean


@pytest.mark.parametrize("form", SAME)
def test_an_index(weigh, model, tmp_path, form):
    weigh.run("quantize", model, "--to", "safetensors", "--split-size", "1MB", "-o", tmp_path / "split")
    clean = weigh.json(tmp_path / "split", "--tensors")
    save_again(tmp_path / "split/model.safetensors.index.json", SAME[form])
    assert weigh.json(tmp_path / "split", "--tensors") == clean


@pytest.mark.parametrize("name", JSON_FILES)
def test_utf16_is_named(weigh, model, tmp_path, name):
    save_again(model / name, lambda text: text.encode("utf-16"))
    error = weigh.error("quantize", model, "--to", "Q8_0", cwd=tmp_path)
    assert name in error and "UTF-16" in error


def test_a_config_that_was_edited_badly_is_named_with_its_line(weigh, model, tmp_path):
    save_again(model / "config.json", lambda text: text.replace("288,", "288").encode())
    assert "line 4" in weigh.json(model)["warnings"][0]
    assert "line 4" in weigh.error("quantize", model, "--to", "Q8_0", cwd=tmp_path)


@pytest.mark.parametrize("save", [*SAME.values(), lambda text: text.encode("utf-16")], ids=[*SAME, "UTF-16"])
def test_a_recipe(weigh, model, tmp_path, save):
    recipe = tmp_path / "ma recette é.json"
    weigh.run("quantize", model, "--to", "Q3_K_M", "--dry-run", "--save-recipe", recipe)
    clean = converted(weigh, model, "--recipe", recipe)
    save_again(recipe, save)
    assert converted(weigh, model, "--recipe", recipe) == clean


@pytest.mark.parametrize(
    "name", ["My Models (new)", unicodedata.normalize("NFD", "modèles d'été"), "模型 #1 50%", "a:b@c"]
)
def test_paths(weigh, model, tmp_path, name):
    clean = converted(weigh, model)
    (tmp_path / name).mkdir()
    moved = model.rename(tmp_path / name / "tiny")
    assert converted(weigh, moved) == clean
    assert weigh.json(moved.parent / "m.gguf")["source"] == str(moved.parent / "m.gguf")
    weigh.run("view", moved, "-o", moved.parent / f"{name}.html")
    weigh.run("diff", moved, f"{moved}/", "--data")
