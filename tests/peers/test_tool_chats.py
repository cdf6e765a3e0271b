"""A chat's tools, calls, results and reasoning are run: as the template renders them, or else as text."""

import json

import pytest
from transformers import AutoTokenizer

from chat_templates import STYLES
from checkpoints import write_tiny_model

TOOL = {"name": "ring", "description": "Rings the bell of a town.", "parameters": {"type": "object"}}
CALL = {"id": "1", "type": "function", "function": {"name": "ring", "arguments": {"town": "Torun"}}}
ROW = {
    "tools": [{"type": "function", "function": TOOL}],
    "messages": [
        {"role": "user", "content": "Please ring the bell in Torun."},
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "1", "content": "It rang twelve times."},
        {"role": "assistant", "content": "It is noon.", "reasoning_content": "Twelve strokes mean noon."},
    ],
}
WITH_TOOLS = (
    "{% for t in tools or [] %}TOOL {{ t.function.name }}: {{ t.function.description }}\n{% endfor %}"
    "{% for m in messages %}[{{ m.role }}]{% if m.reasoning_content %}({{ m.reasoning_content }}){% endif %}"
    "{{ m.content }}{% for c in m.tool_calls or [] %}"
    "<call>{{ {'name': c.function.name, 'arguments': c.function.arguments} | tojson }}</call>"
    "{% endfor %}[end]{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}"
)
AS_TEXT = [
    ("user", json.dumps(TOOL, separators=(",", ":")) + "\n\nPlease ring the bell in Torun."),
    ("assistant", '{"name": "ring", "arguments": {"town":"Torun"}}'),
    ("user", "It rang twelve times."),
    ("assistant", "Twelve strokes mean noon.\n\nIt is noon."),
]


@pytest.fixture
def scores(weigh, tmp_path):
    def of(template, name, text):
        (model / "chat_template.jinja").write_text(template)
        (tmp_path / name).write_text(text)
        report = weigh.json("eval", model, quant, "--text", tmp_path / name, "--max-kld", 100, status=(0, 1))
        warned = any("as text within" in warning for warning in report["warnings"])
        return (report["tokens"], report["candidates"][0]["kld"]["mean"]), warned

    model, quant = write_tiny_model(tmp_path / "m"), tmp_path / "q.gguf"
    weigh.run("quantize", model, "--to", "Q4_0", "-o", quant)
    return of


def test_they_are_rendered_as_transformers_does(scores, tmp_path):
    text = AutoTokenizer.from_pretrained(tmp_path / "m").apply_chat_template(
        ROW["messages"], tools=ROW["tools"], chat_template=WITH_TOOLS, tokenize=False
    )
    assert all(part in text for part in ("Rings the bell", '"town": "Torun"', "twelve times", "strokes"))
    assert scores(WITH_TOOLS, "a.jsonl", json.dumps(ROW)) == scores(WITH_TOOLS, "a.txt", text)


def test_a_template_without_a_place_for_them_gets_them_as_text(scores):
    plain = {"messages": [{"role": role, "content": content} for role, content in AS_TEXT]}
    strict = "{% for m in messages if m.role == 'tool' %}{{ raise_exception('no') }}{% endfor %}"
    template = strict + STYLES["chatml"]
    expected, _ = scores(template, "plain.jsonl", json.dumps(plain))
    assert scores(template, "a.jsonl", json.dumps(ROW)) == (expected, True)
