"""However a run is broken off, the same command ends with the bytes of an unbroken one."""

import os
import resource
import signal
import struct
import subprocess
import time

import pytest

from checkpoints import contents, write_tiny_model
from mock_hub import Injection, MockHub, refusal

REPO = "acme/tiny"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_model(
        tmp_path_factory.mktemp("repo") / "tiny", num_hidden_layers=12, tie_word_embeddings=True
    )


@pytest.fixture
def hub(weigh, model):
    with MockHub({REPO: model}) as mock:
        weigh.env["HF_ENDPOINT"] = mock.url
        yield mock


def command(folder, *more):
    return ["quantize", REPO, "--to", "Q4_K_M,Q8_0", "--split-size", "3MB", "-o", folder, *more]


def asks_for(model, share):
    """Accepts the requests for the weights that start beyond that share of the file."""
    start = (model / "model.safetensors").stat().st_size * share
    return lambda request: request.first_byte > start


def saved_progress(folder):
    """Each file's progress by its resume record, whose layout is part of the stored format."""
    tails = {path.name: path.read_bytes()[-40:] for path in folder.glob("*.weigh-partial")}
    records = {name: struct.unpack("<12sIQQQ", tail) for name, tail in tails.items() if len(tail) == 40}
    return {name: record[3] for name, record in records.items() if record[:2] == (b"weigh-resume", 1)}


def wait_for_saved_progress(process, folder):
    """The files are saved one after another, so this waits for both first parts and then for a lull."""
    before, deadline = None, time.monotonic() + 30
    while process.poll() is None and time.monotonic() < deadline:
        now = saved_progress(folder)
        if now == before and sum("-00001-" in name and done > 0 for name, done in now.items()) == 2:
            return
        before = now
        time.sleep(0.6)


def stop_midway(weigh, hub, model, folder, number):
    hub.injections += [
        Injection(asks_for(model, 0.7), times=1000, stall=6),
        Injection(asks_for(model, 0.4), times=1000, stall=0.4),
    ]
    process = subprocess.Popen(
        [weigh.binary, *command(folder)],
        env=weigh.env,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for_saved_progress(process, folder)
    process.send_signal(number)
    message = process.communicate()[1]
    hub.injections.clear()
    return process.returncode, message


def assert_resumes(weigh, tmp_path):
    assert all(name.endswith(".weigh-partial") for name in os.listdir(tmp_path / "out"))
    # Other settings cut the work differently, and must not matter.
    resumed = weigh.json(*command(tmp_path / "out", "--memory", "16MiB", "--threads", 3))
    unbroken = weigh.json(*command(tmp_path / "unbroken"))
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")
    assert 0.2 < resumed["resumed_share"] < 1
    assert resumed["transfer"]["bytes"] < 0.85 * unbroken["transfer"]["bytes"]


def test_ctrl_c(weigh, hub, model, tmp_path):
    status, message = stop_midway(weigh, hub, model, tmp_path / "out", signal.SIGINT)
    assert (status, "resumes" in message) == (130, True)
    assert_resumes(weigh, tmp_path)


def test_kill(weigh, hub, model, tmp_path):
    assert stop_midway(weigh, hub, model, tmp_path / "out", signal.SIGKILL)[0] == -signal.SIGKILL
    assert_resumes(weigh, tmp_path)


def break_connection(weigh, hub, model, folder):
    hub.injections.append(Injection(asks_for(model, 0.6), times=1000, reply=refusal(410)))
    assert "resumes" in weigh.error(*command(folder))
    hub.injections.clear()


def test_a_lost_server(weigh, hub, model, tmp_path):
    break_connection(weigh, hub, model, tmp_path / "out")
    assert_resumes(weigh, tmp_path)


def test_a_write_that_fails_midway(weigh, hub, model, tmp_path):
    """A limit on file size, set once space is claimed, fails writes as a full copy-on-write disk does."""
    hub.injections.append(Injection(asks_for(model, 0.4), times=1000, stall=0.4))
    hub.injections.insert(0, Injection(asks_for(model, 0.7), times=1000, stall=6))
    process = subprocess.Popen(
        [weigh.binary, *command(tmp_path / "out")], env=weigh.env, stderr=subprocess.PIPE
    )
    wait_for_saved_progress(process, tmp_path / "out")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
    assert b"cannot write" in process.communicate()[1]
    assert process.returncode == 3
    hub.injections.clear()
    assert_resumes(weigh, tmp_path)


def test_a_changed_option_starts_afresh(weigh, hub, model, tmp_path):
    break_connection(weigh, hub, model, tmp_path / "out")
    changed = ["--tensor-type", "token_embd=Q4_0"]
    assert weigh.json(*command(tmp_path / "out", *changed))["resumed_share"] == 0
    weigh.run(*command(tmp_path / "unbroken", *changed))
    assert contents(tmp_path / "unbroken").items() <= contents(tmp_path / "out").items()


def test_a_changed_source_starts_afresh(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "model", vocab_size=20_000)
    arguments = ["quantize", source, "--to", "Q8_0", "-o", tmp_path / "m.gguf"]
    weigh.run(*arguments)
    before = (tmp_path / "m.gguf").read_bytes()
    with MockHub({REPO: source}) as mock:
        arguments[1] = f"{mock.url}/{REPO}/resolve/main/model.safetensors"
        weigh.env["HF_ENDPOINT"] = mock.url
        mock.injections.append(Injection(asks_for(source, 0.9), times=1000, reply=refusal(410)))
        assert "resumes" in weigh.error(*arguments, "--force")
    assert (tmp_path / "m.gguf").read_bytes() == before
    arguments[1] = source
    report = weigh.json(*arguments, "--force")
    assert report["resumed_share"] == 0
    assert "unfinished run" in report["warnings"][0]
    assert (tmp_path / "m.gguf").read_bytes() == before
