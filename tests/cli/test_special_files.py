"""A pipe that nobody writes to, a device or a socket ends a command, and never stalls it."""

import os
from pathlib import Path

import pytest

from chat_templates import STYLES
from checkpoints import write_tiny_model


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_model(Path("m"))
    os.mkfifo("pipe")


@pytest.mark.parametrize("special", ["pipe", "/dev/zero"])
@pytest.mark.parametrize(
    "command",
    [
        "inspect",
        "quantize m --recipe",
        "quantize m --to Q8_0 --imatrix",
        "quantize m --to Q8_0 --lora",
        "quantize m --to Q8_0 --chat-template",
        "eval m m --checks",
    ],
)
def test_one_that_is_named(weigh, command, special):
    assert special in weigh.error(*command.split(), special, timeout=20)


@pytest.mark.parametrize(
    "name",
    [
        "config.json",
        "tokenizer.json",
        "chat_template.jinja",
        "README.md",
        "LICENSE",
        "more.safetensors",
        ".cache/huggingface/download/model.safetensors.metadata",
    ],
)
def test_one_in_a_models_folder(weigh, name):
    path = Path("m", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    Path("pipe").replace(path)
    for command in ("check m --data", "quantize m --to Q8_0,int8"):
        result = weigh.run(*command.split(), status=(0, 1, 3), timeout=20)
        assert result.returncode != 3 or "pipe" in result.stderr


def test_a_template_may_come_on_standard_input(weigh):
    weigh.run("quantize", "m", "--to", "Q8_0", "--chat-template", "/dev/stdin", input=STYLES["chatml"])
    assert STYLES["chatml"].encode() in Path("m-Q8_0.gguf").read_bytes()
