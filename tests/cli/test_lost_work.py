"""Nothing of the user's is removed, a kill at any rename is resumed, and refusals come before the work."""

import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from checkpoints import contents, write_sharded_model, write_tiny_model
from mock_hub import Injection, MockHub, refusal

# Ends the process at the Nth call of either function that renames.
KILLER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
static void count(void) { static int calls; if (++calls == atoi(getenv("KILL_AT"))) raise(SIGKILL); }
int rename(const char* a, const char* b) {
  count();
  return ((int (*)(const char*, const char*))dlsym(RTLD_NEXT, "rename"))(a, b);
}
int renameat2(int f, const char* a, int t, const char* b, unsigned flags) {
  count();
  int (*next)(int, const char*, int, const char*, unsigned) = dlsym(RTLD_NEXT, "renameat2");
  return next(f, a, t, b, flags);
}
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("repo") / "tiny")


@pytest.fixture(scope="module")
def killer(tmp_path_factory):
    library = tmp_path_factory.mktemp("killer") / "killer.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library, "-ldl"], input=KILLER.encode(), check=True
    )
    return str(library)


def test_force_removes_only_what_weigh_wrote(weigh, model, tmp_path):
    out = tmp_path / "out"
    templated = write_tiny_model(tmp_path / "templated")
    (templated / "chat_template.jinja").write_text("{{ messages }}")
    weigh.run("quantize", templated, "--to", "fp8", "--split-size", "500kB", "-o", out)
    shutil.copytree(model, out / "source" / "tiny")
    for name in ("notes.txt", "generation_config.json", "extra.safetensors", ".gitattributes"):
        (out / name).write_text("mine")
    mine = {
        name: text for name, text in contents(out).items() if text == b"mine" or name.startswith("source")
    }
    weigh.run("quantize", out / "source" / "tiny", "--to", "int8", "-o", out, "--force")
    weigh.run("quantize", model, "--to", "int8", "-o", tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh") | mine


def test_a_file_of_the_users_is_never_replaced(weigh, model, tmp_path):
    weigh.run("quantize", model, "--to", "fp8", "-o", tmp_path / "out")
    (tmp_path / "out" / "chat_template.jinja").write_text("mine")
    before = contents(tmp_path / "out")
    templated = write_tiny_model(tmp_path / "templated")
    (templated / "chat_template.jinja").write_text("{{ messages }}")
    assert "chat_template.jinja" in weigh.error(
        "quantize", templated, "--to", "fp8", "-o", tmp_path / "out", "--force"
    )
    assert contents(tmp_path / "out") == before


def test_an_edited_card_and_the_files_beside_a_card_without_a_list_are_kept(weigh, model, tmp_path):
    out = tmp_path / "out"
    weigh.run("quantize", model, "--to", "fp8", "-o", out)
    card = (out / "README.md").read_text().split("    wrote:")[0] + "My notes.\n"
    (out / "README.md").write_text(card)
    (out / "generation_config.json").write_text("mine")
    weigh.run("quantize", model, "--to", "int8", "-o", out, "--force")
    assert (out / "README.earlier.md").read_text() == card
    assert (out / "generation_config.json").read_text() == "mine"


def test_no_output_replaces_an_input_or_another_output(weigh, model, tmp_path):
    source = shutil.copytree(model, tmp_path / "source")
    weigh.run("quantize", source, "--to", "Q8_0,safetensors", "-o", tmp_path)
    folder = tmp_path / "source-safetensors"
    before = contents(tmp_path)
    for command in (
        [tmp_path / "source-Q8_0.gguf", "--to", "safetensors", "--original", folder, "-o", f"{folder}/"],
        [source, "--to", "F16", "-o", source / "tokenizer.json"],
        [source, "--to", "mlx-4bit", "-o", folder, "--save-recipe", folder / "config.json"],
    ):
        assert "another name" in weigh.error("quantize", *command, "--force", status=(2, 3))
    assert contents(tmp_path) == before


def test_a_record_cannot_name_a_file_outside_its_folder(weigh, model, tmp_path):
    out = tmp_path / "out"
    weigh.run("quantize", model, "--to", "fp8", "-o", out)
    (tmp_path / "precious").write_text("mine")
    (out / "link").symlink_to(tmp_path)
    with (out / "README.md").open("a") as card:
        card.writelines(
            f"    wrote:    {name}\n" for name in ("../precious", tmp_path / "precious", "link/precious")
        )
    weigh.run("quantize", model, "--to", "int8", "-o", out, "--force")
    assert (tmp_path / "precious").read_text() == "mine"


def test_a_folder_that_exists_is_filled_from_inside(weigh, model, tmp_path):
    """As a mount point must be: it cannot be replaced, and its parent is another disk."""
    out = tmp_path / "parent" / "disk"
    (out / "lost+found").mkdir(parents=True)
    before = out.stat().st_ino, out.parent.stat().st_mtime_ns
    weigh.run("quantize", model, "--to", "fp8", "-o", out)
    weigh.run("quantize", model, "--to", "int8", "-o", f"{out}/", "--force")
    weigh.run("quantize", model, "--to", "int8", "-o", tmp_path / "fresh")
    assert (out.stat().st_ino, out.parent.stat().st_mtime_ns) == before
    assert contents(out) == contents(tmp_path / "fresh")


@pytest.mark.parametrize(
    ("options", "earlier"),
    [
        (["--to", "Q8_0,fp8,int8", "--split-size", "1MB", "-o", "out/"], None),
        (["--to", "Q8_0", "--ollama", "--save-recipe", "recipe.json"], None),
        (["--to", "fp8", "-o", "out", "--force"], ["--to", "int8", "--split-size", "1MB", "-o", "out"]),
    ],
)
def test_a_kill_at_any_rename_is_resumed(weigh, model, killer, tmp_path, options, earlier):
    def start(name, **settings):
        (tmp_path / name).mkdir()
        if earlier:
            weigh.run("quantize", model, *earlier, cwd=tmp_path / name)
        command = [weigh.binary, "quantize", model, *options]
        return subprocess.run(
            command, cwd=tmp_path / name, env=weigh.env | settings, capture_output=True
        ).returncode

    assert start("unbroken") == 0
    call = 1
    while start(str(call), LD_PRELOAD=killer, KILL_AT=str(call)) == -signal.SIGKILL:
        assert weigh.json("quantize", model, *options, cwd=tmp_path / str(call))["resumed_share"] == 1, call
        assert contents(tmp_path / str(call)) == contents(tmp_path / "unbroken"), call
        call += 1
    assert call > 4


def test_save_recipe_does_not_stop_a_resume(weigh, model, tmp_path):
    with MockHub({"acme/tiny": model}) as hub:
        weigh.env["HF_ENDPOINT"] = hub.url
        command = ["quantize", "acme/tiny", "--to", "Q8_0", "--save-recipe", "recipe.json"]
        hub.injections.append(
            Injection(lambda r: 1_500_000 < r.first_byte < 2_000_000, 1000, refusal(410), stall=0.3)
        )
        assert "resumes" in weigh.error(*command, cwd=tmp_path)
        hub.injections.clear()
        assert weigh.json(*command, cwd=tmp_path)["resumed_share"] > 0
        assert sorted(os.listdir(tmp_path)) == ["recipe.json", "tiny-Q8_0.gguf"]


@pytest.mark.parametrize("replaces", [False, True])
def test_a_local_source_that_changes_stops_the_run(weigh, tmp_path, replaces):
    source = write_tiny_model(tmp_path / "model", num_hidden_layers=24)
    weights = source / "model.safetensors"
    command = [
        weigh.binary,
        "quantize",
        source,
        "--to",
        "Q2_K,Q3_K_M,Q4_K_M",
        "--threads",
        "1",
        "-o",
        tmp_path / "out",
    ]
    process = subprocess.Popen(command, env=weigh.env, stderr=subprocess.PIPE, text=True)
    while process.poll() is None and not list(tmp_path.glob("out/*.weigh-partial")):
        time.sleep(0.001)
    process.send_signal(signal.SIGSTOP)
    if replaces:
        os.replace(shutil.copy(weights, tmp_path / "new"), weights)
    else:
        with weights.open("r+b") as file:
            file.seek(-2, os.SEEK_END)
            file.write(b"\0\0")
    process.send_signal(signal.SIGCONT)
    assert "changed while" in process.communicate()[1]
    assert (process.returncode, os.listdir(tmp_path / "out")) == (3, [])


@pytest.mark.parametrize("is_remote", [False, True])
def test_hundreds_of_shards_under_a_limit_of_256_files(weigh, tmp_path, is_remote):
    small = {"hidden_size": 64, "intermediate_size": 64, "head_dim": 16, "num_hidden_layers": 40}
    source = write_sharded_model(tmp_path / "tiny", 320, **small)
    with MockHub({"acme/tiny": source}) as hub:
        hub.publish_hashes()
        weigh.env["HF_ENDPOINT"] = hub.url
        command = [
            "quantize",
            "acme/tiny" if is_remote else source,
            "--to",
            "F16,safetensors",
            "--split-size",
            "8kB",
        ]
        weigh.run(
            *command,
            "-o",
            tmp_path / "limited",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
        )
        weigh.run(*command, "-o", tmp_path / "free")
    assert len(contents(tmp_path / "limited")) > 500
    assert contents(tmp_path / "limited") == contents(tmp_path / "free")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--to", "Q8_0", "-o", "missing/m.gguf"], "does not exist"),
        (["--to", "Q8_0", "-o", "taken"], "exists"),
        (["--to", "Q8_0", "-o", "n" * 250], "too long"),
        (["--to", "fp8", "-o", "taken/folder"], "Not a directory"),
        (["--to", "Q8_0", "--save-recipe", "missing/recipe.json"], "does not exist"),
        (["--to", "Q8_0", "--save-recipe", "recipe.json", "-o", "taken"], "exists"),
    ],
)
def test_a_refusal_comes_before_the_download_and_leaves_nothing(weigh, model, tmp_path, options, cause):
    (tmp_path / "taken").write_text("mine")
    with MockHub({"acme/tiny": model}) as hub:
        weigh.env["HF_ENDPOINT"] = hub.url
        assert cause in weigh.error("quantize", "acme/tiny", "--keep-source", *options, cwd=tmp_path)
        assert hub.weight_bytes_sent() < 200_000
    assert os.listdir(tmp_path) == ["taken"]


def test_ctrl_c_stops_the_search_for_a_size_between_tensors(weigh, tmp_path):
    source = write_tiny_model(tmp_path / "deep", num_hidden_layers=200)
    process = subprocess.Popen(
        [weigh.binary, "quantize", source, "--bits", "4", "--dry-run", "--threads", "1"],
        env=weigh.env | {"WEIGH_ENGINE": str(tmp_path / "absent")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def read_bytes():
        return int(Path(f"/proc/{process.pid}/io").read_text().split()[1])

    while read_bytes() < 5_000_000:
        time.sleep(0.001)
    process.send_signal(signal.SIGSTOP)
    before = read_bytes()
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert read_bytes() - before < 2_000_000
    assert process.wait() == 130
