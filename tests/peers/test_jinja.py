"""weigh's prompts are llama-server's, for the templates of released models that llama.cpp's sources hold."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import llama_cpp
from checkpoints import ROOT, write_tiny_model

TEMPLATES = Path(os.environ["WEIGH_PEER_LLAMA"]).parent / "source/models/templates"
# One for each thing that llama-server does around the interpreter. WEIGH_EVERY_TEMPLATE=1 takes them all.
CHOSEN = [
    "Qwen-Qwen3-0.6B", "Qwen3.5-4B", "StepFun3.5-Flash", "deepseek-ai-DeepSeek-V4", "google-gemma-2-2b-it",
    "google-gemma-4-31B-it", "meta-llama-Llama-3.1-8B-Instruct", "mistralai-Ministral-3-14B-Reasoning-2512",
    "openai-gpt-oss-120b",
]  # fmt: skip
if os.environ.get("WEIGH_EVERY_TEMPLATE"):
    CHOSEN = sorted(path.stem for path in TEMPLATES.glob("*.jinja"))

# No keys are in the order of the alphabet.
PLACE = {
    "town": {"type": "string", "description": "Its name"},
    "count": {"type": "integer", "description": "Strokes"},
}
SCHEMA = {"type": "object", "properties": PLACE, "required": ["town"]}
TOOLS = [
    {"type": "function", "function": {"name": "ring", "description": "Rings a bell.", "parameters": SCHEMA}}
]


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def call(number):
    function = {"name": "ring", "arguments": {"town": "Toruń", "count": number}}
    return {"id": f"call0000{number}", "type": "function", "function": function}


def result(number):
    return said("tool", f"It rang {number} times.", tool_call_id=f"call0000{number}", name="ring")


ASKED = said("user", ' Is it "noon" in Toruń? 字\n')
THOUGHT = said("assistant", "It is.\n", reasoning_content="Twelve strokes mean noon.")
CHATS = [
    {"messages": [ASKED]},
    {"messages": [said("system", "Be brief."), ASKED, said("assistant", "Yes."), ASKED]},
    {"messages": [ASKED, THOUGHT, ASKED, THOUGHT]},
    {"messages": [ASKED], "chat_template_kwargs": {"enable_thinking": False}},
    {
        "messages": [ASKED, THOUGHT, ASKED],
        "chat_template_kwargs": {"reasoning_effort": "high", "preserve_reasoning": False},
    },
    {"messages": [ASKED], "tools": TOOLS},
    {"messages": [ASKED, said("assistant", "", tool_calls=[call(1)]), result(1), THOUGHT], "tools": TOOLS},
    {"messages": [ASKED, THOUGHT | {"tool_calls": [call(1), call(2)]}, result(1), result(2)], "tools": TOOLS},
]
REQUESTS = [
    {"chat_template_kwargs": {}, "add_generation_prompt": chat["messages"][-1]["role"] != "assistant"} | chat
    for chat in CHATS
]


def compare(model):
    """Gives the prompts, which are empty where both refuse."""
    lines = "".join(json.dumps(request) + "\n" for request in REQUESTS).encode()
    probe = [ROOT / "build/release/bin/chat_probe", model]
    ours = subprocess.run(probe, input=lines, stdout=subprocess.PIPE, check=True).stdout.decode()
    theirs = []
    with llama_cpp.serving(f"llama-server -m {model} -c 256 --no-prefill-assistant --no-warmup") as post:
        for request in REQUESTS:
            try:
                theirs.append(post("apply-template", request)["prompt"])
            except RuntimeError:
                theirs.append("")
    assert ours.split("\0")[:-1] == theirs
    return theirs


def converted(weigh, source, *options):
    weigh.run("quantize", source, "--to", "Q8_0", "-o", source.with_suffix(".gguf"), *options)
    return source.with_suffix(".gguf")


@pytest.mark.parametrize("name", CHOSEN)
def test_a_released_template(weigh, tmp_path, name):
    source = write_tiny_model(tmp_path / "m")
    (source / "chat_template.jinja").write_bytes((TEMPLATES / f"{name}.jinja").read_bytes())
    prompts = compare(converted(weigh, source, "--set", "tokenizer.ggml.add_bos_token=true"))
    assert name.endswith("-tts") or any(prompts)


def test_the_template_for_tools_and_the_tokens_that_are_added(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "m")
    usual = "{{ bos_token }}{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    (source / "chat_template.jinja").write_text(usual)
    (source / "additional_chat_templates").mkdir()
    (source / "additional_chat_templates/tool_use.jinja").write_text("{{ tools | tojson }}" + usual)
    prompts = compare(converted(weigh, source, "--set", "tokenizer.ggml.add_eos_token=true"))
    assert ["Rings" in prompt for prompt in prompts] == ["tools" in chat for chat in CHATS]
    assert prompts[0] == "<|endoftext|>" + ASKED["content"]


def test_a_real_model(weigh, download, tmp_path):
    model = tmp_path / "m.gguf"
    weigh.run("quantize", download("HuggingFaceTB/SmolLM2-135M-Instruct"), "--to", "Q8_0", "-o", model)
    assert all("<|im_start|>user" in prompt for prompt in compare(model))
