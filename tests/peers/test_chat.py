"""Conversations go through the model's own Jinja, as transformers renders it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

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


def test_a_like_format_is_not_taken_in_silence(weigh, model, tmp_path):
    (model / "chat_template.jinja").write_text("{% if %}<|im_start|>")
    assert "closest format" in scores(weigh, model, tmp_path / "chat.jsonl")[2]


def test_a_template_that_never_ends_stops_the_run(weigh, model, tmp_path):
    """llama-server meets the first as it starts, and the others only with the user's text or checks."""
    loops = "{% for a in range(9999) %}" * 3 + "{% endfor %}" * 3
    (tmp_path / "checks.jsonl").write_text(json.dumps({"prompt": "Name the Vistula.", "contains": "x"}))
    (tmp_path / "prose.txt").write_text(CHAT[0]["content"] * 3)

    chats = [[{"role": "user", "content": f"Name the Vistula {number}."}] for number in range(100)]
    (tmp_path / "many.jsonl").write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    brief = "{% for a in range(1500) %}" * 2 + "{% endfor %}" * 2

    def error(name, condition, *options, loops=loops):
        copy = shutil.copytree(model, tmp_path / name)
        (copy / "chat_template.jinja").write_text(f"{{% if {condition} %}}{loops}{{% endif %}}{OWN}")
        return weigh.run("eval", copy, copy, *options, status=3, cwd=tmp_path).stderr

    named = "'Vistula' in messages[0].content"
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(error, "start", "true", "--text", "chat.jsonl"),
            pool.submit(error, "text", named, "--text", "chat.jsonl"),
            pool.submit(error, "checks", named, "--text", "prose.txt", "--checks", "checks.jsonl"),
        ]
        slow = pool.submit(error, "slow", named, "--text", "many.jsonl", loops=brief)
    assert all("seconds to render the model's chat template" in run.result() for run in runs)
    assert "Mend the template" in slow.result()
