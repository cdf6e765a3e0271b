"""The man page and the completions, in the programs that read them."""

import os
import pty
import re
import select
import subprocess

import pytest

CASES = [
    ("weigh qua", "quantize"),
    ("weigh quantize m --dry", "--dry-run"),
    ("weigh convert m --to Q4_K_M --spl", "--split-size"),
    ("weigh quantize m --to mlx-4", "mlx-4bit"),
    ("weigh fit qwen3-8", "qwen3-8b"),
    ("weigh fit m --gpu rtx-a60", "rtx-a6000"),
    ("weigh eval bas", "baseline.gguf"),
]


def test_the_man_page_is_well_formed_and_has_every_option(weigh, share):
    page = subprocess.run(
        ["mandoc", "-Wwarning", "-Tascii", share / "man/man1/weigh.1"], capture_output=True, text=True
    )
    assert (page.returncode, page.stderr) == (0, "")
    text = re.sub(".\b", "", page.stdout)
    for command in ("inspect", "fit", "quantize", "eval", "pick"):
        assert set(re.findall(r"--[a-z][\w-]+", weigh.run(command, "--help").stdout)) <= set(
            re.findall(r"--[\w-]+", text)
        )


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "baseline.gguf").touch()
    return tmp_path


def shown_after_tab(command, setup, line, wanted, folder):
    """Types into a shell on a terminal, until `wanted` shows or the shell falls silent."""
    ours, theirs = pty.openpty()
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "dumb"}
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=folder, env=env, start_new_session=True
    ) as shell:
        for typed, awaited in ((f"{setup}; echo $((6 * 7))ready\n", "42ready"), (line + "\t", wanted)):
            os.write(ours, typed.encode())
            shown = ""
            while awaited not in shown and select.select([ours], [], [], 20)[0]:
                shown += os.read(ours, 4096).decode()
        shell.kill()
    os.close(ours)
    os.close(theirs)
    return shown


@pytest.mark.parametrize(("line", "wanted"), CASES)
def test_bash(share, folder, line, wanted):
    setup = f"source {share}/bash-completion/completions/weigh"
    assert wanted in shown_after_tab(["bash", "--norc", "-i"], setup, line, wanted, folder)


@pytest.mark.parametrize(("line", "wanted"), CASES)
def test_zsh(share, folder, line, wanted):
    setup = f"fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D"
    assert wanted in shown_after_tab(["zsh", "-f", "-i"], setup, line, wanted, folder)


@pytest.mark.parametrize(("line", "wanted"), CASES)
def test_fish(share, folder, line, wanted):
    script = f"source {share}/fish/vendor_completions.d/weigh.fish; complete -C '{line}'"
    offered = subprocess.run(
        ["fish", "--no-config", "-c", script], capture_output=True, text=True, cwd=folder
    )
    assert offered.stderr == ""
    assert wanted in [row.split("\t")[0] for row in offered.stdout.splitlines()]
