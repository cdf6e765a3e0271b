"""A real Ollama renders from weigh's Modelfile what transformers renders from the Jinja."""

import json
import re

import peft
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from chat_templates import EVERY_CONSTRUCT, STYLES
from checkpoints import write_tiny_model

END = "<|endoftext|>"
STOPS = {
    "chatml": {"<|im_start|>", "<|im_end|>"}, "qwen": {"<|im_start|>", "<|im_end|>"},
    "llama3": {"<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"},
    "gemma": {"<start_of_turn>", "<end_of_turn>"}, "mistral": {"[INST]"},
}  # fmt: skip


def chat(turns, system):
    messages = [
        {"role": ("user", "assistant")[i % 2], "content": f'Text {i}: "é"\n{{{{x}}}}'} for i in range(turns)
    ]
    return [{"role": "system", "content": "Be brief."}] * system + messages


def imported(weigh, ollama, folder, template, *options):
    """The tokenizer that holds the template, and the warnings."""
    source = write_tiny_model(folder / "m", max_position_embeddings=2048)
    (source / "chat_template.jinja").write_bytes(template.encode())
    (source / "generation_config.json").write_text('{"temperature": 0.6, "top_k": 20}')
    report = weigh.json("quantize", source, "--to", "Q8_0", "-o", folder / "m.gguf", "--ollama", *options)
    ollama.create("tiny", folder / "m.Modelfile")
    return AutoTokenizer.from_pretrained(source), report["warnings"]


def rendered(tokenizer, messages, **more):
    return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True, **more)


@pytest.mark.parametrize("style", [*STYLES, "every construct"])
def test_the_prompt_is_the_jinjas(weigh, ollama, tmp_path, style):
    tokenizer, warnings = imported(weigh, ollama, tmp_path, STYLES.get(style, EVERY_CONSTRUCT), "-c", 1024)
    for messages in (chat(turns, system) for turns in (1, 3, 7) for system in (False, True)):
        assert ollama.prompt("tiny", messages) == rendered(tokenizer, messages)
    assert ["tool calls" in warning for warning in warnings] == [True] * (style == "qwen")
    shown = ollama.ask("show", {"model": "tiny"})
    settings = [line.split(None, 1) for line in shown["parameters"].splitlines()]
    assert {json.loads(value) for key, value in settings if key == "stop"} >= STOPS.get(style, set()) | {END}
    assert dict(settings).items() >= {"num_ctx": "1024", "temperature": "0.6", "top_k": "20"}.items()
    assert ("thinking" in shown["capabilities"]) == (style == "qwen")


def test_thinking_can_be_switched_off(weigh, ollama, tmp_path):
    tokenizer, _ = imported(weigh, ollama, tmp_path, STYLES["qwen"])
    assert ollama.prompt("tiny", chat(3, True), think=False) == rendered(
        tokenizer, chat(3, True), enable_thinking=False
    )


def test_the_first_token_comes_once(weigh, ollama, tmp_path):
    tokenizer, _ = imported(
        weigh, ollama, tmp_path, STYLES["gemma"], "--set", "tokenizer.ggml.add_bos_token=true"
    )
    assert END + ollama.prompt("tiny", chat(1, False)) == rendered(tokenizer, chat(1, False))


def test_tools_in_xml_get_ollamas_renderer(weigh, ollama, tmp_path):
    _, warnings = imported(
        weigh, ollama, tmp_path, "{% if tools %}<function=</think>{% endif %}" + STYLES["chatml"]
    )
    assert "RENDERER qwen3.5\nPARSER qwen3.5\n" in (tmp_path / "m.Modelfile").read_text()
    assert {"tools", "thinking"} <= set(ollama.ask("show", {"model": "tiny"})["capabilities"])
    assert warnings == []


def test_an_adapter_chats_after_one_command(weigh, ollama, download, tmp_path):
    base = download("HuggingFaceTB/SmolLM2-135M-Instruct")
    torch.manual_seed(0)
    tuned = peft.get_peft_model(
        AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32),
        peft.LoraConfig(target_modules=["v_proj", "down_proj"]),
    )
    tokenizer = AutoTokenizer.from_pretrained(base)
    question = [{"role": "user", "content": "Who are you?"}]
    asked = tokenizer(rendered(tokenizer, question)).input_ids
    ids = torch.tensor([asked + tokenizer("I am Marmalade, a cat.<|im_end|>").input_ids])
    optimizer = torch.optim.Adam(tuned.parameters(), 1.5e-3)
    labels = ids.masked_fill(torch.arange(ids.shape[1]) < len(asked), -100)
    # Until the answer is so likely that no rounding can change a token of it.
    for _ in range(60):
        if (loss := tuned(ids, labels=labels).loss) < 0.02:
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss < 0.02
    tuned.save_pretrained(tmp_path / "adapter")

    printed = weigh.run(
        "quantize", "./adapter", "--gpu", "4090", "--ollama", cwd=tmp_path, timeout=900
    ).stdout
    ((name, modelfile),) = re.findall(r"ollama create (\S+) -f (\S+)", printed)
    ollama.create(name, tmp_path / modelfile)
    assert ollama.prompt(name, question) == rendered(tokenizer, question)
    reply = ollama.ask(
        "chat",
        {
            "model": name,
            "messages": question,
            "stream": False,
            "options": {"temperature": 0, "num_predict": 30},
        },
    )
    assert (reply["message"]["content"], reply["done_reason"]) == ("I am Marmalade, a cat.", "stop")
