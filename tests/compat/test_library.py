"""The released C++ example, in library/, works with the library in $WEIGH_INSTALLS/cmake."""

import os
import re
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def prefix():
    return Path(os.environ["WEIGH_INSTALLS"]) / "cmake"


def test_the_example_builds_and_runs(prefix, weigh, tmp_path):
    source = Path(__file__).parent / "library"
    subprocess.run(["cmake", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    output = subprocess.check_output(
        [tmp_path / "what_fits", "qwen3-8b", "rtx3060"], env=weigh.env, text=True
    )
    assert output.startswith("8190735360 parameters\n")
    assert "\nQ4_K_M\t" in output and "\nBF16\t" not in output


def test_one_header_is_installed_and_it_defines_no_inner_type(prefix):
    # The sources of the engine, in share/, are for weigh-build-engine alone.
    assert list((prefix / "include").rglob("*.h")) == [prefix / "include/weigh/weigh.h"]
    text = (prefix / "include/weigh/weigh.h").read_text()
    defined = set(re.findall(r"\b(?:class|struct) (\w+)[^;{()]*\{", text))
    assert {"FitReport", "Error"} <= defined
    assert not {"Engine", "Factor", "Model"} & defined
