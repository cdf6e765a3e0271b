"""Conversations go through the model's own Jinja, as transformers renders it."""

import json

import pytest
from tiny_models import save, tiny_model
from transformers import AutoTokenizer

CHAT = [
    {"role": "user", "content": "Where does the river Vistula rise, and where does it end?"},
    {"role": "assistant", "content": "It rises in the Silesian Beskids, and ends in the Baltic Sea."},
]
# No format that llama.cpp's library knows by its markers.
OWN = "{% for m in messages %}== {{ m.role | upper }} says {{ loop.index }} ==\n{{ m.content }}{% endfor %}"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "chat.jsonl").write_text(json.dumps({"messages": CHAT}))
    return save(tiny_model("llama"), tmp_path / "m")


def scores(weigh, model, text):
    weigh.run("quantize", model, "--to", "Q4_0", "-o", model.with_name("q.gguf"), "--force")
    report = weigh.json("eval", model, model.with_name("q.gguf"), "--text", text, "--max-kld", 100)
    return report["tokens"], report["candidates"][0]["kld"]["mean"], " ".join(report["warnings"])


def test_a_template_of_ones_own_is_rendered(weigh, model, tmp_path):
    (model / "chat_template.jinja").write_text(OWN)
    rendered = AutoTokenizer.from_pretrained(model).apply_chat_template(CHAT, tokenize=False)
    assert "== ASSISTANT says 2 ==" in rendered
    (tmp_path / "rendered.txt").write_text(rendered)
    assert scores(weigh, model, tmp_path / "chat.jsonl") == scores(weigh, model, tmp_path / "rendered.txt")


def test_the_rendering_is_kept_so_that_a_date_in_it_costs_no_baseline(weigh, model, tmp_path):
    (model / "chat_template.jinja").write_text("{{ strftime_now('%H:%M:%S') }}" + OWN)
    command = ["eval", model, model, "--text", tmp_path / "chat.jsonl"]
    assert [weigh.json(*command)["baseline"]["cached"] for _ in range(3)] == [False, True, True]


@pytest.mark.parametrize("template", ["{% if %}", "{{ raise_exception('no') }}", None])
def test_without_a_template_that_works_the_text_is_plain(weigh, model, tmp_path, template):
    if template:
        (model / "chat_template.jinja").write_text(template)
    assert "run as plain text" in scores(weigh, model, tmp_path / "chat.jsonl")[2]
