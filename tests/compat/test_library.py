"""A program that was written for the release builds and works with the library in $WEIGH_INSTALLS/cmake."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest

from mock_hub import Injection, Reply

PARTS = [
    "units", "errors", "lists", "inspect", "tensor", "check", "diff", "fit", "view", "quantize", "download",
    "network", "calibrate", "eval", "checks", "pick",
]  # fmt: skip


def run(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix():
    return Path(os.environ["WEIGH_INSTALLS"]) / "cmake"


@pytest.fixture(scope="module")
def program(prefix, tmp_path_factory):
    """Building it also includes every header that the release installed."""
    folder = tmp_path_factory.mktemp("build")
    run("cmake", "-S", Path(__file__).parent / "library", "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder, "--parallel", 2)
    return folder / "released_api"


@pytest.mark.parametrize("part", PARTS)
def test_the_program_works(place, prefix, program, part):
    place.binary = prefix / "bin/weigh"
    place.use_engine()
    weights = (place.folder / "tiny/model.safetensors").read_bytes()
    place.hub.sha256["model.safetensors"] = hashlib.sha256(weights).hexdigest()
    busy = Reply(429, {"Retry-After": "20"})
    place.hub.injections.append(Injection(lambda request: "acme/busy" in request.path, 1000, busy))
    env = place.env | {"CHAT_SERVER": place.hub.url}
    assert run(program, part, cwd=place.folder, env=env) == f"{part} holds\n"
