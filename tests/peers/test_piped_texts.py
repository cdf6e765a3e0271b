"""A text from a pipe is read once, and gives what the same file does."""

import os
import random
import threading
from pathlib import Path

import pytest

from checkpoints import write_tiny_model

TEXT = " ".join(random.Random(0).choices(["river", "stone", "market", "of", "the", "winter."], k=400))
SHORT = ["--tokens", 128, "--window", 32, "--max-kld", 100, "--effort", "fast"]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_model(Path("m"), num_hidden_layers=1)
    Path("t.txt").write_text(TEXT)


@pytest.mark.parametrize("command", ["pick m --vram 8", "publish m"])
def test_one_pipe_serves_to_calibrate_and_to_measure(weigh, command):
    def divergence(text, output, **options):
        words = [*command.split(), "--to", "Q4_0", "--calibrate", text, "--text", text, "-o", output, *SHORT]
        return weigh.json(*words, status=(0, 1), **options)["candidates"][0]["kld"]

    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[TEXT], daemon=True).start()
    assert divergence("/dev/stdin", "a/", input=TEXT) == divergence("pipe", "b/") == divergence("t.txt", "c/")


def test_a_pipe_in_a_folder_of_texts_is_left_out(weigh):
    Path("texts").mkdir()
    Path("t.txt").rename("texts/t.txt")
    os.mkfifo("texts/pipe")
    report = weigh.json("eval", "m", "m", "--text", "texts", "--tokens", 128, "-c", 32, timeout=60)
    assert any("texts/pipe" in warning for warning in report["warnings"])


def test_pick_spares_what_it_did_not_make(weigh):
    Path("m.weigh-pick").mkdir()
    for name in ("m.weigh-pick/notes.txt", "m-Q8_0.gguf"):
        Path(name).write_text("mine")
    weigh.run("pick", "m", "--vram", 8, "--to", "Q8_0", "--force", *SHORT)
    assert Path("m.weigh-pick/notes.txt").read_text() == Path("m-Q8_0.gguf").read_text() == "mine"
    assert Path("m-Q8_0-2.gguf").exists()


def test_a_named_pipe_that_nobody_opens_ends_the_command(weigh):
    os.mkfifo("pipe")
    assert "no program opened" in weigh.error("eval", "m", "m", "--text", "pipe", timeout=60)


def test_publish_writes_over_none_of_its_texts(weigh):
    Path("out").mkdir()
    Path("t.txt").rename("out/README.md")
    words = ["publish", "m", "--to", "Q8_0", "--calibrate", "out/README.md", "-o", "out", "--force", *SHORT]
    assert "is read by this command" in weigh.error(*words, status=2)
    assert Path("out/README.md").read_text() == TEXT
