"""`weigh eval` and `weigh pick` with the real engine, against llama-perplexity."""

import json
import os
import signal
import subprocess
import sysconfig
import time
from pathlib import Path

import pytest

import llama_cpp
from checkpoints import write_tiny_model
from fit_reports import by_quant

TEXT = Path(sysconfig.get_path("stdlib")) / "LICENSE.txt"
SHORT = ["--text", TEXT, "--tokens", 1024]
LOOSE = ["--max-kld", 100]


def is_running(pattern):
    return any(pattern.encode() in read_command(path) for path in Path("/proc").glob("[0-9]*/cmdline"))


def read_command(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""


@pytest.mark.parametrize("name", llama_cpp.REAL_MODELS)
def test_the_figures_are_llama_perplexitys(weigh, download, tmp_path, name):
    outputs = weigh.json("quantize", download(name), "--to", "F16,Q8_0,Q4_K_M,Q2_K", "-o", tmp_path)[
        "outputs"
    ]
    paths = [output["path"] for output in outputs]
    # No longer than the two windows that llama-perplexity takes from its start.
    text = tmp_path / "start.txt"
    text.write_text(TEXT.read_text()[:4400])
    report = weigh.json("eval", paths[0], *paths, "--text", text, *LOOSE, timeout=600)
    assert report["tokens"] == 1024
    divergences = [candidate["kld"]["mean"] for candidate in report["candidates"]]
    assert 0 == divergences[0] < divergences[1] < divergences[2] < divergences[3]
    llama_cpp.save_base_logits(paths[0], text, 2, tmp_path / "base")
    for candidate in report["candidates"][2:]:
        divergence, agreement = llama_cpp.compare_with_base(candidate["source"], tmp_path / "base")
        assert candidate["kld"]["mean"] == pytest.approx(divergence, rel=0.03)
        assert candidate["top1_agreement"] == pytest.approx(agreement, rel=0.03)
    assert (
        weigh.json("cache")["kinds"]["baselines"]["bytes"] <= 8000 * report["candidates"][0]["scored_tokens"]
    )


@pytest.fixture
def tiny(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "tiny")
    template = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    (source / "chat_template.jinja").write_text(template)
    weigh.run("quantize", source, "--to", "Q8_0,Q2_K", "-o", tmp_path)
    return source


def test_a_baseline_runs_once_and_any_format_stands_on_one_scale(weigh, tiny, tmp_path):
    first = weigh.run("eval", tiny, tmp_path / "tiny-Q8_0.gguf", "--html", tmp_path / "page.html")
    assert "running the baseline" in first.stderr and "russian" in first.stdout
    assert "tiny-Q8_0" in (tmp_path / "page.html").read_text()
    weigh.run("quantize", tiny, "--to", "nf4", "-o", tmp_path / "nf4")
    second = weigh.run("eval", tiny, tmp_path / "nf4", tmp_path / "tiny-Q8_0.gguf", "--json")
    report = json.loads(second.stdout)
    assert "running the baseline" not in second.stderr and report["baseline"]["cached"]
    assert [candidate["weight_error_only"] for candidate in report["candidates"]] == [True, False]
    assert len(report["candidates"][0]["slices"]) == 8
    assert report["chosen"] == str(tmp_path / "nf4")


def test_a_lost_template_fails_though_no_weight_differs(weigh, tiny, tmp_path):
    bare = write_tiny_model(tmp_path / "bare")
    (candidate,) = weigh.json("eval", tiny, bare, *SHORT, status=1)["candidates"]
    assert candidate["kld"]["mean"] == 0
    assert candidate["failures"] == ["its chat template is missing"]


def test_thresholds_gate_and_equals_are_not_told_apart(weigh, tiny, tmp_path):
    quants = [tmp_path / "tiny-Q8_0.gguf", tmp_path / "tiny-Q2_K.gguf", tmp_path / "copy.gguf"]
    quants[2].write_bytes(quants[0].read_bytes())
    good, bad, _ = weigh.json("eval", tiny, *quants, *SHORT, *LOOSE)["candidates"]
    assert good["indistinguishable_from"] == [str(quants[2])]
    between = (good["kld"]["mean"] + bad["kld"]["mean"]) / 2
    for limit in (["--max-kld", between], [*LOOSE, "--min-top1", f"{100 * good['top1_agreement'] - 0.1}%"]):
        report = weigh.json("eval", tiny, *quants, *SHORT, *limit, status=1)
        assert [candidate["passes"] for candidate in report["candidates"]] == [True, False, True]


def test_a_broken_candidate_costs_no_other_result(weigh, tiny, tmp_path):
    whole = (tmp_path / "tiny-Q8_0.gguf").read_bytes()
    (tmp_path / "odd.gguf").write_bytes(whole.replace(b"blk.1.attn_q.weight", b"blk.1.attn_x.weight"))
    result = weigh.run(
        "eval", tiny, tmp_path / "odd.gguf", tmp_path / "tiny-Q8_0.gguf", *SHORT, "--json", status=3
    )
    odd, sound = json.loads(result.stdout)["candidates"]
    assert "attn_q" in odd["error"] and odd["error"] in result.stderr
    assert sound["passes"]


def test_checks_run_on_a_server_that_is_then_gone(weigh, download, tmp_path):
    source = download(llama_cpp.REAL_MODELS[1])
    weigh.run("quantize", source, "--to", "Q8_0", "-o", tmp_path / "q.gguf")
    checks = [
        {"prompt": "What is the capital of France?", "contains": "Paris", "max_tokens": 12, "slice": "facts"},
        {"messages": [{"role": "user", "content": "Say hello."}], "regex": "^zebra$", "max_tokens": 4},
    ]
    (tmp_path / "checks.jsonl").write_text("\n".join(map(json.dumps, checks)))
    command = [
        "eval",
        source,
        tmp_path / "q.gguf",
        "--text",
        TEXT,
        "--tokens",
        64,
        "-c",
        32,
        "--checks",
        tmp_path / "checks.jsonl",
    ]
    result = weigh.json(*command, timeout=600)["candidates"][0]["checks"]
    assert (result["pass_rate"], result["baseline_pass_rate"], result["slices"]["facts"]["pass_rate"]) == (
        0.5,
        0.5,
        1,
    )
    assert not is_running(str(tmp_path / "q.gguf"))

    # Not even a killed weigh leaves one.
    server = f"--model\0{weigh.env['XDG_CACHE_HOME']}"
    with subprocess.Popen([weigh.binary, *map(str, command), "--repeat", "50"], env=weigh.env) as process:
        while not is_running(server):
            assert process.poll() is None
            time.sleep(0.05)
        os.kill(process.pid, signal.SIGKILL)
    deadline = time.monotonic() + 30
    while is_running(server):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_pick_keeps_the_lightest_that_passes_and_nothing_else(weigh, tiny, tmp_path):
    quants = weigh.json(
        "eval", tiny, tmp_path / "tiny-Q8_0.gguf", tmp_path / "tiny-Q2_K.gguf", *SHORT, *LOOSE
    )["candidates"]
    limit = (quants[0]["kld"]["mean"] * quants[1]["kld"]["mean"]) ** 0.5
    command = ["pick", tiny, "--vram", "1GiB", *SHORT, "--max-kld", limit, "-o", f"{tmp_path}/out/"]
    report = weigh.json(*command)
    (kept,) = (tmp_path / "out").iterdir()
    assert report["chosen"] == str(kept) and str(kept) in report["command"]
    assert kept.stat().st_size < quants[0]["bytes"]
    assert any(candidate["bytes"] < kept.stat().st_size for candidate in report["candidates"])
    assert all(
        candidate["passes"] == (candidate["bytes"] >= kept.stat().st_size)
        for candidate in report["candidates"]
    )
    assert "running" not in weigh.run(*command).stderr


def test_pick_never_makes_what_does_not_fit(weigh, tiny, tmp_path):
    option = by_quant(weigh.json("fit", tiny, "--vram", 1))["Q3_K_M"]
    memory = ["--vram", f"{option['total_bytes']}B", *SHORT, "-o", f"{tmp_path}/out/"]
    report = weigh.json("pick", tiny, *memory, "--max-kld", 0, status=1)
    assert report["chosen"] is None and "nearest" in report["reason"]
    assert (
        max(candidate["bits_per_weight"] for candidate in report["candidates"]) <= option["bits_per_weight"]
    )
    assert list((tmp_path / "out").iterdir()) == []
    chosen = weigh.json("pick", tiny, *memory, *LOOSE, "--prefer", "quality")["chosen"]
    assert weigh.json("fit", chosen, *memory[:2])["options"][0]["fits"]


def test_pick_keeps_what_has_its_name_and_replaces_only_its_own_folder(weigh, tiny, tmp_path):
    command, out = ["pick", tiny, "--vram", 8, *SHORT, *LOOSE], tmp_path / "out"
    out.mkdir()
    (out / "tiny-Q8_0.gguf").write_text("mine")
    assert weigh.json(*command, "--to", "Q8_0", "-o", out)["chosen"] == str(out / "tiny-Q8_0-2.gguf")
    assert (out / "tiny-Q8_0.gguf").read_text() == "mine"
    for target in ("int4", "int8"):
        weigh.run(*command, "--runtime", "vllm", "--to", target, "-o", out / "model", "--force")
    assert "int8" in (out / "model/README.md").read_text()


@pytest.mark.parametrize(("runtime", "method"), [("mlx", None), ("vllm", "gptq")])
def test_pick_makes_folders_for_other_runtimes(weigh, tiny, tmp_path, runtime, method):
    report = weigh.json(
        "pick", tiny, "--vram", 8, "--runtime", runtime, *SHORT, *LOOSE, "-o", tmp_path / "out"
    )
    config = json.loads((tmp_path / "out/config.json").read_text())
    assert config["quantization_config"].get("quant_method") == method
    assert report["command"].startswith(runtime)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_text_as_windows_saves_it_scores_the_same(weigh, tiny, tmp_path, encoding):
    text = "Привет, мир. 你好。\n\nÉté à Kraków.\n" * 20
    scores = []
    for name, data in (
        ("a.txt", text.encode()),
        ("mon résumé.txt", text.replace("\n", "\r\n").encode(encoding)),
    ):
        (tmp_path / name).write_bytes(data)
        report = weigh.json("eval", tiny, tmp_path / "tiny-Q2_K.gguf", "--text", tmp_path / name, *LOOSE)
        scores.append(report["candidates"][0]["kld"])
    assert scores[0] == scores[1]
    (tmp_path / "a.txt").write_bytes(text.encode("cp1251", "replace"))
    assert "UTF-8" in weigh.error("eval", tiny, tiny, "--text", tmp_path / "a.txt")
