"""What CMake and pip install beside the program."""

import os
import subprocess
from pathlib import Path

from checkpoints import ROOT


def output_of(*words, **options):
    return subprocess.check_output(list(map(str, words)), text=True, **options)


def test_the_cpp_example_builds_and_runs(cmake_prefix, tmp_path):
    output_of("cmake", "-S", ROOT / "examples/cpp", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={cmake_prefix}")
    output_of("cmake", "--build", tmp_path)
    output = output_of(tmp_path / "what_fits", "qwen3-8b", "rtx3060")
    assert output.startswith("8190735360 ") and "Q4_K_M\t" in output and "BF16\t" not in output


def test_the_package_and_the_program_are_of_one_release(pip_prefix, tmp_path):
    version = output_of(
        pip_prefix / "bin/python", "-c", "import weigh; print(weigh.__version__)", cwd=tmp_path
    )
    assert output_of(pip_prefix / "bin/weigh", "--version").split()[1] == version.strip()


def test_an_engine_that_the_user_built_wins_while_it_is_of_this_release(weigh, pip_prefix):
    weigh.binary = str(pip_prefix / "bin/weigh")
    weigh.env.pop("WEIGH_ENGINE", None)
    data = Path(weigh.env["HOME"]) / "data"
    weigh.env["XDG_DATA_HOME"] = str(data)

    def engine():
        line = weigh.run("--version").stdout.splitlines()[-1]
        assert "llama.cpp commit" in line
        return line

    assert str(pip_prefix) in engine()
    output_of(
        pip_prefix / "bin/weigh-build-engine", env=weigh.env | {"WEIGH_LLAMA": os.environ["WEIGH_PEER_LLAMA"]}
    )
    assert str(data) in engine()
    (version,) = data.rglob("weigh-engine.version")
    version.write_text("another\n")
    assert str(pip_prefix) in engine()
