"""The wheel of scripts/wheel, which is in $WEIGH_WHEELS and installed for this Python."""

import os
import re
import subprocess
import sys
import zipfile
from importlib import resources
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from checkpoints import write_tiny_model

(WHEEL,) = Path(os.environ["WEIGH_WHEELS"]).glob("weigh-*.whl")
FOLDER = Path(str(resources.files("weigh") / "lib"))
C_RUNTIME = r"ld-linux.*|lib(c|m|mvec|anl|dl|rt|pthread|resolv|util)\.so\.\d"


def binaries():
    return [path for path in FOLDER.iterdir() if path.read_bytes()[:4] == b"\x7fELF"]


def test_it_is_small_and_auditwheel_finds_it_portable():
    assert WHEEL.stat().st_size < 100e6
    report = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", WHEEL], text=True)
    glibc = re.search(
        r'consistent with the following platform tag: "manylinux_2_(\d+)_', " ".join(report.split())
    )
    assert glibc and int(glibc[1]) <= 28


def test_each_binary_needs_only_its_folder_and_the_c_runtime():
    for path in binaries():
        with path.open("rb") as file:
            tags = list(ELFFile(file).get_section_by_name(".dynamic").iter_tags())
        needed = {tag.needed for tag in tags if tag.entry.d_tag == "DT_NEEDED"}
        outside = [
            name for name in needed if not (FOLDER / name).exists() and not re.fullmatch(C_RUNTIME, name)
        ]
        searched = [getattr(tag, "rpath", None) or tag.runpath for tag in tags if "PATH" in tag.entry.d_tag]
        assert (path.name, outside, searched) == (path.name, [], ["$ORIGIN"])


def test_no_binary_names_the_cache_that_it_was_built_from():
    assert [path.name for path in binaries() if b"/weigh-llama/" in path.read_bytes()] == []


def test_it_carries_the_licences():
    licensed = " ".join(name for name in zipfile.ZipFile(WHEEL).namelist() if "/licenses/" in name)
    for name in (
        "llama.cpp/LICENSE",
        "jsonhpp",
        "gcc/COPYING3",
        "libcurl",
        "openssl",
        "openblas",
        "vulkan-loader",
    ):
        assert name in licensed


def test_it_has_a_backend_for_each_kind_of_processor():
    variants = {path.stem.removeprefix("libggml-cpu-") for path in FOLDER.glob("libggml-cpu-*")}
    wanted = (
        {"x64", "haswell", "zen4", "sapphirerapids"} if "x86_64" in WHEEL.name else {"armv8.0_1", "armv9.2_1"}
    )
    assert wanted <= variants


def test_loading_it_starts_no_thread_and_leaves_the_systems_cpp_library_whole():
    """With two C++ libraries in a process, the first number that one of them formats can crash it."""
    script = """if True:
        import ctypes, os, numpy
        ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
        threads = os.listdir("/proc/self/task")
        import weigh
        assert os.listdir("/proc/self/task") == threads
        print(weigh.fit("qwen3-8b", gpu="rtx4090", context=8192)["recommended"])
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "Q8_0\n"


@pytest.mark.parametrize("options", [["--user"], ["--target", "there"]])
def test_the_program_finds_the_package_wherever_pip_puts_it(options, tmp_path):
    (pip,) = (Path(entry) for entry in sys.path if (Path(entry) / "pip").is_dir())
    python = os.path.realpath(sys.executable)
    install = [
        python,
        pip / "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--break-system-packages",
        *options,
        WHEEL,
    ]
    subprocess.run(
        install, cwd=tmp_path, env=os.environ | {"PYTHONUSERBASE": str(tmp_path / "there")}, check=True
    )
    engine = subprocess.check_output([tmp_path / "there/bin/weigh", "--version"], text=True).splitlines()[-1]
    assert str(tmp_path / "there") in engine and "llama.cpp commit" in engine


def test_the_engine_runs_on_vulkans_software_device(weigh, tmp_path):
    model, text, quant = write_tiny_model(tmp_path / "tiny"), tmp_path / "text.txt", tmp_path / "q.gguf"
    text.write_text(Path(__file__).read_text()[:600])
    weigh.run("quantize", model, "--to", "Q4_0", "-o", quant)
    shaders = tmp_path / "shaders"
    gpu = {"GGML_VK_VISIBLE_DEVICES": "0", "MESA_SHADER_CACHE_DIR": str(shaders)}
    devices = subprocess.check_output([FOLDER / "llama-server", "--list-devices"], env=gpu, text=True)
    assert "Vulkan0: llvmpipe" in devices
    measure = ["eval", model, quant, "--text", text, "-c", 64, "--max-kld", 100]
    on_host, on_gpu = (weigh.json(*measure, env=env)["candidates"][0]["kld"]["mean"] for env in ({}, gpu))
    assert on_gpu != on_host and on_gpu == pytest.approx(on_host, rel=0.25)
