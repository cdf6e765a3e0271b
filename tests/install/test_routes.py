"""Whichever way it was installed, weigh works without its checkout."""

import pytest

from checkpoints import ROOT, write_tiny_model

QWEN3_8B_PARAMETERS = 8_190_735_360  # as the Hub gives it


def test_the_program_does_the_whole_job(installed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_model(tmp_path / "tiny")
    assert installed.json("inspect", "qwen3-8b")["parameters"]["total"] == QWEN3_8B_PARAMETERS
    assert installed.json("fit", "qwen3-8b", "--gpu", "rtx4090")["recommended"] == "Q8_0"
    installed.run("quantize", "tiny", "--to", "Q8_0,Q2_K")
    installed.run("view", "tiny-Q8_0.gguf", "-o", "page.html")
    assert "tiny-Q8_0" in (tmp_path / "page.html").read_text()

    measure = ["eval", "tiny", "tiny-Q8_0.gguf", "tiny-Q2_K.gguf", "--tokens", 512, "-c", 64, "--max-kld", 9]
    version, simd, engine = installed.run("--version").stdout.splitlines()
    assert (version.split()[0], simd.split()[0]) == ("weigh", "SIMD:")
    assert "llama.cpp commit" in engine and str(ROOT) not in engine
    fine, coarse = (candidate["kld"]["mean"] for candidate in installed.json(*measure)["candidates"])
    assert 0 < fine < coarse


def test_a_link_to_the_program_runs_it(installed, tmp_path):
    """As pipx and uv put one on PATH."""
    direct = installed.run("--version").stdout
    link = tmp_path / "a folder/weigh"
    link.parent.mkdir()
    link.symlink_to(installed.binary)
    installed.binary = str(link)
    assert installed.run("--version").stdout == direct


@pytest.mark.parametrize(
    "name", ["man/man1/weigh.1", "bash-completion/completions/weigh", "zsh/site-functions/_weigh"]
)
def test_every_route_has_the_man_page_and_completions(prefix, name):
    assert "quantize" in (prefix / "share" / name).read_text()
