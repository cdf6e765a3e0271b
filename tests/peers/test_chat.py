"""Conversations go through the model's own Jinja, as transformers renders it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from tiny_models import save, tiny_model
from transformers import AutoTokenizer

import llama_cpp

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


def test_without_a_template_the_text_is_plain(weigh, model, tmp_path):
    assert "run as plain text" in scores(weigh, model, tmp_path / "chat.jsonl")[2]


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{% if %}<|im_start|>", "Unexpected token"),
        ("{{ raise_exception('Never') }}", "it says: Never."),
        ("{{ raise_exception('Not that') if 'Vistula' in messages[0].content }}" + OWN, "it says: Not that."),
        ("{# nothing #}", "no text"),
    ],
)
def test_a_template_that_takes_no_chat_stops_the_run(weigh, model, tmp_path, template, cause):
    (model / "chat_template.jinja").write_text(template)
    for command in (["eval", model, model, "--text"], ["quantize", model, "--to", "Q4_0", "--calibrate"]):
        error = weigh.run(*command, "chat.jsonl", status=3, cwd=tmp_path).stderr
        assert cause in error and "Mend the template" in error


def test_chats_that_it_refuses_are_left_out_with_the_cause(weigh, model, tmp_path):
    (model / "chat_template.jinja").write_text("{{ raise_exception('Too long') if messages[4] }}" + OWN)
    (tmp_path / "more.jsonl").write_text("".join(json.dumps({"messages": CHAT * n}) + "\n" for n in (3, 1)))
    *figures, warning = scores(weigh, model, tmp_path / "more.jsonl")
    assert "1 of 2 conversations are left out" in warning and "Too long" in warning
    assert tuple(figures) == scores(weigh, model, tmp_path / "chat.jsonl")[:2]


def test_the_first_token_is_the_one_that_llama_cpp_takes(weigh, model, tmp_path):
    """This file names none, and llama.cpp then has one of its own."""
    (model / "chat_template.jinja").write_text("{{ bos_token * 9 }}" + OWN)
    whole, quant = tmp_path / "whole.gguf", tmp_path / "q.gguf"
    for path, target in ((whole, "F16"), (quant, "Q4_0")):
        weigh.run("quantize", model, "--to", target, "-o", path, "--unset", "tokenizer.ggml.bos_token_id")
    with llama_cpp.serving(f"llama-server -m {whole} -c 256 --no-prefill-assistant") as post:
        prompt = post("apply-template", {"messages": CHAT, "add_generation_prompt": False})["prompt"]
    assert prompt.index("== USER") == 9
    (tmp_path / "prompt.txt").write_text(prompt)
    ours, theirs = (
        weigh.json("eval", whole, quant, "--text", tmp_path / name, "--max-kld", 100)["candidates"][0]["kld"]
        for name in ("chat.jsonl", "prompt.txt")
    )
    assert ours == theirs


def test_a_template_that_never_ends_stops_the_run(weigh, model, tmp_path):
    """With the user's checks, or by many chats that are each slow."""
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
            pool.submit(error, "checks", named, "--text", "prose.txt", "--checks", "checks.jsonl"),
        ]
        slow = pool.submit(error, "slow", named, "--text", "many.jsonl", loops=brief)
    assert all("it runs too long. Mend the template" in run.result() for run in [*runs, slow])
