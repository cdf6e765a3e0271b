"""A data set is scored and calibrated on as its text is, and all of a long text counts."""

import csv
import gzip
import json
import os
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from checkpoints import write_tiny_model
from mock_hub import MockHub

ROWS = [f'Строка {number}: "съешь ещё этих булок",\nда выпей чаю.' for number in range(12)]
LOOSE = ["--max-kld", 100, "-c", 64]
CHATML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"


@pytest.fixture
def tiny(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "tiny")
    (source / "chat_template.jinja").write_text(CHATML)
    weigh.run("quantize", source, "--to", "Q2_K", "-o", tmp_path / "q.gguf")
    return source


def scored(weigh, tiny, text, *options):
    report = weigh.json("eval", tiny, tiny.parent / "q.gguf", "--text", text, *LOOSE, *options)
    return report["candidates"][0]["kld"], report["texts"][0]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_each_form_of_a_data_set_scores_as_its_text(weigh, tiny, tmp_path):
    (tmp_path / "plain.txt").write_text("\n\n".join(ROWS))
    expected, use = scored(weigh, tiny, tmp_path / "plain.txt")
    assert use["total_tokens"] == len(AutoTokenizer.from_pretrained(tiny)("\n\n".join(ROWS)).input_ids)
    rows = [{"id": number, "text": text} for number, text in enumerate(ROWS)]
    (tmp_path / "rows.jsonl").write_text(lines(rows))
    (tmp_path / "rows.json").write_text(json.dumps(rows, indent=2, ensure_ascii=False), "utf-16")
    (tmp_path / "rows.jsonl.gz").write_bytes(gzip.compress(lines(rows).encode()))
    with (tmp_path / "rows.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([["id", "text"], *enumerate(ROWS)])
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "a.jsonl").write_text(lines(rows[:-1]))
    (tmp_path / "folder" / "b.txt").write_text(ROWS[-1])
    for name in ("rows.jsonl", "rows.json", "rows.jsonl.gz", "rows.csv", "folder"):
        divergence, use = scored(weigh, tiny, tmp_path / name)
        assert (divergence, use["field"]) == (expected, "text"), name
    (tmp_path / "two.jsonl").write_text(lines({"text": "x" * 99, "ru": text} for text in ROWS))
    assert scored(weigh, tiny, tmp_path / "two.jsonl", "--field", "ru")[0] == expected


def test_chats_are_rendered_by_the_template(weigh, tiny, tmp_path):
    forms = [
        lambda a: {"messages": [{"role": "user", "content": a}, {"role": "assistant", "content": "Да."}]},
        lambda a: {"conversations": [{"from": "human", "value": a}, {"from": "gpt", "value": "Да."}]},
        lambda a: {"instruction": a, "input": "", "output": "Да."},
    ]
    tokenizer = AutoTokenizer.from_pretrained(tiny)
    rendered = "".join(
        tokenizer.apply_chat_template(forms[0](row)["messages"], tokenize=False) for row in ROWS
    )
    (tmp_path / "rendered.txt").write_text(rendered)
    expected, _ = scored(weigh, tiny, tmp_path / "rendered.txt")
    for form in forms:
        (tmp_path / "chats.jsonl").write_text(lines(map(form, ROWS)))
        assert scored(weigh, tiny, tmp_path / "chats.jsonl")[0] == expected


def test_the_end_of_a_long_text_counts(weigh, tiny, tmp_path):
    start = "The quick brown fox jumps over the lazy dog.\n" * 30_000
    results = []
    for end in (start, "Съешь же ещё этих булок.\n" * 30_000):
        (tmp_path / "long.txt").write_text(start + end)
        results.append(scored(weigh, tiny, tmp_path / "long.txt", "--tokens", 1024))
        weigh.run(
            "calibrate",
            tiny,
            "--text",
            tmp_path / "long.txt",
            "--effort",
            "fast",
            "-o",
            tmp_path / f"{len(results)}.gguf",
        )
    assert results[0][0] != results[1][0]
    assert (tmp_path / "1.gguf").read_bytes() != (tmp_path / "2.gguf").read_bytes()
    tokens = 2 * 30_000 * len(AutoTokenizer.from_pretrained(tiny)(start[:45]).input_ids)
    assert (results[0][1]["tokens"], results[0][1]["total_tokens"]) == (1024, pytest.approx(tokens, rel=0.05))


def test_calibration_says_what_it_took(weigh, tiny, tmp_path):
    (tmp_path / "rows.jsonl").write_text(lines({"ru": text, "en": "a b"} for text in ROWS))
    (tmp_path / "plain.txt").write_text("\n\n".join(ROWS))
    command = ["quantize", tiny, "--to", "Q4_0", "--force", "-o", tmp_path / "c.gguf", "--calibrate"]
    assert "en, ru" in weigh.error(*command, tmp_path / "rows.jsonl")
    assert "the field 'ru'" in weigh.run(*command, tmp_path / "rows.jsonl", "--field", "ru").stderr
    tensors = (tmp_path / "c.gguf").read_bytes()[-600_000:]
    weigh.run(*command, tmp_path / "plain.txt")
    assert (tmp_path / "c.gguf").read_bytes()[-600_000:] == tensors


@pytest.mark.parametrize(
    "command",
    [
        "quantize --to Q4_0 --calibrate",
        "quantize --to gptq --calibrate",
        "calibrate --text",
        "pick --vram 8 --calibrate",
    ],
)
def test_too_little_text_is_refused_before_the_download(weigh, tiny, tmp_path, command):
    (tmp_path / "work").mkdir()
    (tmp_path / "short.txt").write_text("x" * 46)
    name, *options = command.split()
    with MockHub({"acme/tiny": tiny}) as hub:
        weigh.env["HF_ENDPOINT"] = hub.url
        result = weigh.run(
            name, "acme/tiny", *options, tmp_path / "short.txt", status=3, cwd=tmp_path / "work"
        )
        assert "46 tokens" in result.stderr and hub.weight_bytes_sent() < 200_000
    assert os.listdir(tmp_path / "work") == []


def test_a_data_set_on_the_hub_is_fetched_once(weigh, tiny, tmp_path):
    (tmp_path / "rows").mkdir()
    local = tmp_path / "rows/train.jsonl"
    local.write_text(lines({"text": text} for text in ROWS * 40))
    with MockHub({"acme/rows": local.parent}) as hub:
        hub.publish_hashes()
        weigh.env |= hub.environment()
        address = "hf://datasets/acme/rows/train.jsonl"
        assert scored(weigh, tiny, address, "--tokens", 256) == scored(weigh, tiny, local, "--tokens", 256)
        (copy,) = Path(weigh.json("cache")["folder"]).glob("models*/*/train.jsonl")
        fetched = copy.stat().st_ino
        report = weigh.json(
            "calibrate", tiny, "--text", address, "--effort", "fast", "-o", tmp_path / "i.gguf"
        )
        assert (report["text"]["name"], copy.stat().st_ino) == ("train", fetched)
        assert "Name one" in weigh.error("eval", tiny, tiny, "--text", "hf://datasets/acme/rows")
