"""llama.cpp changes its interface, and that must cost no more than the engine."""

import subprocess

from checkpoints import ROOT


def test_an_engine_that_does_not_build_is_left_out(tmp_path):
    llama, build = tmp_path / "llama", tmp_path / "build"
    (llama / "lib/cmake/llama").mkdir(parents=True)
    (llama / "llama.h").write_text("// nothing that the engine knows\n")
    (llama / "lib/cmake/llama/llama-config.cmake").write_text(
        f'set(LLAMA_INCLUDE_DIR "{llama}")\nadd_library(llama INTERFACE IMPORTED)\n'
    )
    command = ["cmake", "-S", ROOT, "-B", build, "-G", "Ninja", f"-DWEIGH_LLAMA={llama}"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "weigh-engine does not build" in said and "error" in said
    targets = subprocess.check_output(["ninja", "-C", build, "-t", "targets", "all"], text=True)
    assert "bin/weigh:" in targets and "bin/weigh-engine:" not in targets
