"""Whichever way it was installed, weigh works without its checkout."""

import subprocess

import pytest

from checkpoints import ROOT, write_tiny_model

QWEN3_8B_PARAMETERS = 8_190_735_360  # as the Hub gives it


def run(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_program_does_the_whole_job(installed, prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_model(tmp_path / "tiny")
    assert installed.json("inspect", "qwen3-8b")["parameters"]["total"] == QWEN3_8B_PARAMETERS
    assert installed.json("fit", "qwen3-8b", "--gpu", "rtx4090")["recommended"] == "Q8_0"
    installed.run("quantize", "tiny", "--to", "Q8_0,Q2_K")
    installed.run("view", "tiny-Q8_0.gguf", "-o", "page.html")
    assert "tiny-Q8_0" in (tmp_path / "page.html").read_text()

    measure = ["eval", "tiny", "tiny-Q8_0.gguf", "tiny-Q2_K.gguf", "--tokens", 512, "-c", 64, "--max-kld", 9]
    if prefix.name in ("tgz", "deb"):
        assert "Engine: none" in installed.run("--version").stdout
        assert "weigh-build-engine" in installed.error(*measure)
        run(prefix / "bin/weigh-build-engine", env=installed.env)
    version, simd, engine = installed.run("--version").stdout.splitlines()
    assert (version.split()[0], simd.split()[0]) == ("weigh", "SIMD:")
    assert "llama.cpp commit" in engine and str(ROOT) not in engine
    fine, coarse = (candidate["kld"]["mean"] for candidate in installed.json(*measure)["candidates"])
    assert 0 < fine < coarse


def test_the_library_serves_its_language(installed, prefix, tmp_path):
    if (prefix / "bin/python").exists():
        script = "import weigh; print(weigh.__version__, weigh.inspect('qwen3-8b')['parameters']['total'])"
        version, total = run(prefix / "bin/python", "-c", script, cwd=tmp_path).split()
        assert installed.run("--version").stdout.split()[1] == version
    else:
        run("cmake", "-S", ROOT / "examples/cpp", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
        run("cmake", "--build", tmp_path)
        output = run(tmp_path / "what_fits", "qwen3-8b", "rtx3060")
        assert "Q4_K_M\t" in output and "BF16\t" not in output
        total = output.split()[0]
    assert int(total) == QWEN3_8B_PARAMETERS


@pytest.mark.parametrize(
    "name", ["man/man1/weigh.1", "bash-completion/completions/weigh", "zsh/site-functions/_weigh"]
)
def test_every_route_has_the_man_page_and_completions(prefix, name):
    assert "quantize" in (prefix / "share" / name).read_text()
