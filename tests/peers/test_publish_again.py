"""publish goes on from its folder, makes again what is outdated, and replaces only its own files."""

import json
import os
import shutil

import pytest

from checkpoints import contents, write_tiny_model
from mock_hub import MockHub

SHORT = ["--effort", "fast", "--tokens", 128, "--window", 32, "--threads", 1]
TEXTS = ["The quick brown fox jumps. " * 20, "Seven yellow stones, 1234. " * 20]


@pytest.fixture
def publish(weigh, tmp_path):
    model = write_tiny_model(tmp_path / "m", num_hidden_layers=1)
    (tmp_path / "rows").mkdir()
    (tmp_path / "rows/a.txt").write_text(TEXTS[0])

    def run(folder, *options, to="Q4_0", **more):
        given = {"--calibrate", "--imatrix"} & set(options)
        calibration = [] if given else ["--calibrate", tmp_path / "rows"]
        command = ["publish", model, "--to", to, "-o", tmp_path / folder, *calibration, *SHORT, *options]
        return weigh.run(*command, "--json", **more)

    return run


def rewrite(path, content):
    """Keeps its size and its modification time."""
    before = path.stat()
    assert len(content) == before.st_size
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("changed", ["folder", "address", "weights", "config"])
def test_a_changed_input_is_noticed(publish, tmp_path, changed):
    with MockHub({"acme/rows": tmp_path / "rows"}) as hub:
        address = f"{hub.cdn_url}/files/acme/rows/a.txt?signature=SECRET"
        options = ["--calibrate", address] if changed == "address" else []
        publish("out", *options)
        before = contents(tmp_path / "out")
        if changed == "weights":
            path = tmp_path / "m/model.safetensors"
            rewrite(path, path.read_bytes()[:-1000] + bytes(1000))
        elif changed == "config":
            path = tmp_path / "m/config.json"
            path.write_text(json.dumps(json.loads(path.read_text()) | {"rms_norm_eps": 0.25}))
        else:
            rewrite(tmp_path / "rows/a.txt", TEXTS[1].encode())
        publish("out", *options)
        publish("fresh", *options, env={"WEIGH_CACHE": str(tmp_path / "other")})
    after = contents(tmp_path / "out")
    assert after == contents(tmp_path / "fresh")
    assert after["m-Q4_0.gguf"] != before["m-Q4_0.gguf"]
    record = (tmp_path / "out/.weigh-publish.json").read_text()
    assert "SECRET" not in record and "/" not in record


def test_a_changed_imatrix_is_noticed(weigh, publish, tmp_path):
    made = []
    for text in TEXTS:
        (tmp_path / "rows/a.txt").write_text(text)
        weigh.run(
            "calibrate", tmp_path / "m", "--text", tmp_path / "rows", "-o", tmp_path / "i.gguf", "--force"
        )
        command = ["publish", tmp_path / "m", "--to", "Q4_0", "--imatrix", tmp_path / "i.gguf", *SHORT[2:]]
        weigh.run(*command, "-o", tmp_path / "out")
        made.append((tmp_path / "out/m-Q4_0.gguf").read_bytes())
    assert made[0] != made[1]


def test_it_goes_on_from_a_copy_of_its_folder_without_the_cache(weigh, publish, tmp_path):
    publish("out")
    shutil.copytree(tmp_path / "out", tmp_path / "moved")
    weigh.run("cache", "--clear")
    kept = (tmp_path / "moved/m-Q4_0.gguf").stat().st_ino
    report = json.loads(publish("moved", to="Q4_0,Q8_0").stdout)
    assert (report["resumed_share"], (tmp_path / "moved/m-Q4_0.gguf").stat().st_ino) == (0.5, kept)
    assert ".weigh-publish" not in report["upload_command"]


@pytest.mark.parametrize("name", ["m-Q4_0.gguf", "m-Q8_0.gguf"])
def test_a_file_of_the_users_is_never_replaced(publish, tmp_path, name):
    publish("out")
    (tmp_path / "out" / name).write_text("Mine.")
    (tmp_path / "rows/a.txt").write_text(TEXTS[1])
    before = contents(tmp_path / "out")
    assert "--force" in publish("out", to="Q4_0,Q8_0", status=3).stderr
    assert contents(tmp_path / "out") == before


def test_the_card_does_not_fail_a_mended_end_of_text(publish, tmp_path):
    mended = ["--set", "tokenizer.ggml.eos_token_id=5", "--max-kld", 100]
    assert json.loads(publish("out", *mended, to="Q8_0").stdout)["candidates"][0]["passes"]
    assert "none passes" not in (tmp_path / "out/README.md").read_text()
