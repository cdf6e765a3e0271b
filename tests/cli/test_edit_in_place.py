"""`edit` replaces only a file of the user's own, and keeps what the file system knows of it."""

import contextlib
import json
import os
import signal
import subprocess

import pytest

from chat_templates import STYLES
from checkpoints import contents, write_tiny_model

RENAME = ["--set", "general.name=Mine"]
FOR_TOOLS = "{{ tools }} OLD " + STYLES["chatml"]


@pytest.fixture
def gguf(weigh, tmp_path):
    weigh.run("quantize", write_tiny_model(tmp_path / "m"), "--to", "Q8_0", "-o", tmp_path / "q.gguf")
    return tmp_path / "q.gguf"


def test_owner_mode_and_attributes_stay(weigh, gguf):
    def facts():
        status = gguf.stat()
        attributes = {name: os.getxattr(gguf, name) for name in os.listxattr(gguf)}
        return status.st_mode, status.st_uid, status.st_gid, attributes

    if os.getuid() == 0:
        os.chown(gguf, 1234, 1235)
    with contextlib.suppress(OSError):  # not every file system has them
        os.setxattr(gguf, "user.origin", b"a\0b")
    gguf.chmod(0o440)
    before = facts()
    assert weigh.json("edit", gguf, *RENAME)["changed"] == ["general.name"]
    assert facts() == before


def test_a_hard_link_keeps_its_keys_and_is_mentioned(weigh, gguf, tmp_path):
    (tmp_path / "other.gguf").hardlink_to(gguf)
    before = gguf.read_bytes()
    assert "hard link" in weigh.run("edit", gguf, *RENAME).stderr
    assert (tmp_path / "other.gguf").read_bytes() == before != gguf.read_bytes()


def test_a_file_that_takes_the_name_meanwhile_stays(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "m", vocab_size=20_000)
    path, partial = tmp_path / "q.gguf", tmp_path / "q.gguf.weigh-partial"
    weigh.run("quantize", source, "--to", "F32", "-o", path)
    for attempt in range(50):  # until it is caught at work
        command = [weigh.binary, "edit", path, "--set", f"general.name={attempt}"]
        with subprocess.Popen(command, env=weigh.env, stderr=subprocess.PIPE, text=True) as job:
            while job.poll() is None and not partial.exists():
                pass
            job.send_signal(signal.SIGSTOP)
            if is_caught := partial.exists():
                (tmp_path / "new").write_text("newer")
                (tmp_path / "new").replace(path)
            job.send_signal(signal.SIGCONT)
            message = job.communicate()[1]
        if is_caught:
            break
    assert (path.read_text(), partial.exists()) == ("newer", False) and "changed" in message


@pytest.mark.parametrize(
    "place",
    [
        "hub/models--acme--q/blobs/0a1b",
        "hub/models--acme--q/snapshots/0a1b/more/q.gguf",
        "ollama/blobs/sha256-0a1b",
        ".cache/llama.cpp/acme_q.gguf",
        "moved/acme_q.gguf",
        ".docker/models/blobs/sha256/0a1b",
        "repo/.git/annex/objects/0a/SHA256E-0a1b.gguf",
        "repo/.dvc/cache/files/md5/0a/1b",
        ".lmstudio/models/acme/q/q.gguf",
    ],
)
def test_what_another_program_manages_needs_an_output(weigh, gguf, tmp_path, place):
    stored, link, before = tmp_path / place, tmp_path / "link.gguf", gguf.read_bytes()
    stored.parent.mkdir(parents=True)
    stored.write_bytes(before)
    link.symlink_to(stored)
    env = {"LLAMA_CACHE": str(tmp_path / "moved")}
    for names in ([stored], [link], [link, "-o", stored, "--force"], [gguf, "-o", stored, "--force"]):
        assert "-o" in weigh.error("edit", *names, *RENAME, status=2, env=env)
    weigh.run("edit", link, *RENAME, "-o", tmp_path / "mine.gguf", env=env)
    assert stored.read_bytes() == before


def test_a_stale_modelfile_is_mentioned_and_the_users_lines_are_kept(weigh, gguf, tmp_path):
    weigh.run("edit", gguf, "--ollama")
    modelfile = tmp_path / "q.Modelfile"
    modelfile.write_text(mine := modelfile.read_text() + "SYSTEM Be brief.\n")
    assert "Modelfile" not in weigh.run("edit", gguf, *RENAME).stderr
    assert "--ollama --force" in weigh.run("edit", gguf, "--set", "general.sampling.temp=0.5").stderr
    weigh.run("edit", gguf, "--ollama", "--force")
    assert "0.5" in modelfile.read_text() and (tmp_path / "q.earlier.Modelfile").read_text() == mine


@pytest.mark.parametrize("is_in_config", [False, True])
def test_a_new_template_replaces_the_one_for_tools(weigh, tmp_path, is_in_config):
    source, new = write_tiny_model(tmp_path / "m"), tmp_path / "new.jinja"
    new.write_text("{{ tools }} NEW " + STYLES["chatml"])
    if is_in_config:
        config = json.loads((source / "tokenizer_config.json").read_text())
        config["chat_template"] = [{"name": name, "template": FOR_TOOLS} for name in ("default", "tool_use")]
        (source / "tokenizer_config.json").write_text(json.dumps(config))
    else:
        (source / "additional_chat_templates").mkdir()
        (source / "additional_chat_templates/tool_use.jinja").write_text(FOR_TOOLS)
        (source / "chat_template.json").write_text(json.dumps({"chat_template": FOR_TOOLS}))
    out = tmp_path / "out"
    weigh.run("quantize", source, "--to", "Q8_0,int8", "--chat-template", new, "-o", f"{out}/")
    weigh.run("quantize", source, "--to", "Q8_0", "-o", out / "edited.gguf")
    report = weigh.json("edit", out / "edited.gguf", "--chat-template", new)
    assert sorted(report["removed"]) == ["tokenizer.chat_template.tool_use", "tokenizer.chat_templates"]
    assert [name for name, data in contents(out).items() if b"}} OLD " in data] == []
    assert b"}} NEW " in (out / "m-Q8_0.gguf").read_bytes()
