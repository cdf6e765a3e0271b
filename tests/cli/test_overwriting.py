"""Even with --force, no input, other output or unnamed file of a stranger's is replaced."""

from pathlib import Path

import pytest

from chat_templates import STYLES
from checkpoints import contents, write_tiny_model

QUANTIZE = "quantize m --to Q8_0 "


@pytest.fixture(autouse=True)
def workplace(weigh, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_model(Path("m"))
    weigh.run("quantize", "m", "--to", "Q8_0", "-o", "q.gguf", "--save-recipe", "r.json")
    Path("texts").mkdir()
    for name in ("t.txt", "texts/a.txt", "t.html"):
        Path(name).write_text("Some words. " * 200)
    Path("t.jinja").write_text(STYLES["chatml"])
    Path("link").symlink_to("t.txt")


@pytest.mark.parametrize(
    "command",
    [
        QUANTIZE + "--chat-template t.jinja -o t.jinja",
        QUANTIZE + "--chat-template t.jinja --save-recipe t.jinja",
        QUANTIZE + "--calibrate link -o t.txt",
        QUANTIZE + "--calibrate mine=t.txt -o t.txt",
        QUANTIZE + "--calibrate texts -o texts/a.txt",
        QUANTIZE + "--ollama -o x.gguf --save-recipe x.Modelfile",
        QUANTIZE + "--ollama -o x.Modelfile",
        "quantize m --recipe r.json --save-recipe r.json",
        "calibrate m --text t.txt -o t.txt",
        "edit q.gguf --chat-template t.jinja -o t.jinja",
        "edit q.gguf --ollama -o x.Modelfile",
        "eval m q.gguf --html q.gguf",
        "eval m q.gguf --html m/config.json",
        "eval m q.gguf --text mine=t.html --html t.html",
        "pick m --vram 8 --to Q8_0 --text t.txt -o t.txt",
        "pick m --vram 8 --to Q8_0 -o x.html --html x.html",
        "pick m --vram 8 --to Q8_0 --html m-Q8_0.gguf",
        "publish m --to Q8_0 -o out --html out/README.md",
    ],
)
def test_an_input_or_another_output_is_not_replaced(weigh, command):
    before = contents(".")
    assert "name" in weigh.error(*command.split(), "--force", status=2)
    assert contents(".") == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (QUANTIZE.strip(), "m-Q8_0.gguf"),
        ("quantize m --to Q8_0,Q4_0 -o x.gguf", "x-Q4_0.gguf"),
        (QUANTIZE + "-o x.gguf --split-size 1MB", "x-00001-of-00002.gguf"),
        ("edit q.gguf --set general.name=x -o texts/", "texts/q.gguf"),
    ],
)
def test_force_spares_a_strangers_file_under_a_name_that_weigh_chose(weigh, command, name):
    weigh.run(*command.split())
    weigh.run(*command.split(), "--force")
    Path(name).write_bytes(Path(name).read_bytes().replace(b"weigh.", b"other."))
    before = contents(".")
    assert "not written by weigh" in weigh.error(*command.split(), "--force")
    assert contents(".") == before
    weigh.run(*QUANTIZE.split(), "-o", name, "--force")


def test_force_keeps_a_modelfile_of_the_users(weigh):
    Path("q.Modelfile").write_text("SYSTEM Be brief.\n")
    for _ in range(2):
        weigh.run(*QUANTIZE.split(), "-o", "q.gguf", "--ollama", "--force")
    assert [path.read_text() for path in Path().glob("q.earlier*")] == ["SYSTEM Be brief.\n"]


def test_a_link_is_not_taken_for_unfinished_work(weigh):
    Path("out.weigh-partial").symlink_to("texts")
    assert "is a link" in weigh.error("quantize", "m", "--to", "int8", "-o", "out")
    assert list(contents("texts")) == ["a.txt"]


def test_clearing_the_cache_spares_folders_that_only_look_like_its_own(weigh):
    for name in ("models-v1/mine.gguf", "models-v2/run/config.json", "results-v202601011200/a.csv"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text("mine")
    before = contents(".")
    Path("results-v1").mkdir()
    Path("results-v1", "0a" * 16).write_text("an entry")
    weigh.run("cache", "--clear", env={"WEIGH_CACHE": "."})
    assert contents(".") == before
