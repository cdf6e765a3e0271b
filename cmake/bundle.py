"""Copies the libraries that a wheel's binaries need into their folder, and makes them look only there.

    bundle.py FOLDER STRIP "PREFIX;..." "PATTERN;..."

auditwheel cannot do this alone: it counts on the system's C++ runtime, which may be older than these need.
"""

import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

IS_MAC = sys.platform == "darwin"
# A process may also hold the system's C++ runtime, for NumPy or a graphics driver. Under their own
# version names, neither takes the other's symbols. The hashes of these names go stale on both sides alike.
PRIVATE_VERSIONS = {b"\0GLIBCXX_": b"\0WEIGHXX_", b"\0CXXABI_": b"\0WEIABI_", b"\0GCC_": b"\0WCC_"}
GNU_UNIQUE, WEAK = 10, 2


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_by(binary: Path) -> list[str]:
    if IS_MAC:
        lines = output_of("otool", "-L", binary)
        return [name for name in re.findall(r"@rpath/(\S+)", lines) if name != binary.name]
    return output_of("patchelf", "--print-needed", binary).split()


def private_name(name: str) -> str:
    """Linux would take a library of the same name that the process already has."""
    return name if IS_MAC else name.replace(".so", "-weigh.so", 1)


def without_prefix(data: bytes, prefix: Path) -> bytes:
    """Libraries look for settings and plug-ins under their prefix, which then becomes the root folder."""

    def shorten(text: re.Match[bytes]) -> bytes:
        return text[0].replace(bytes(prefix), b"/").ljust(len(text[0]), b"\0")

    return re.sub(re.escape(bytes(prefix)) + b"[^\0]*", shorten, data)


def keep_cxx_private(binary: Path) -> None:
    from elftools.elf.elffile import ELFFile

    data = bytearray(binary.read_bytes())
    sections = {section.name: section.header for section in ELFFile(io.BytesIO(data)).iter_sections()}
    names, symbols = (
        slice(s.sh_offset, s.sh_offset + s.sh_size) for s in (sections[".dynstr"], sections[".dynsym"])
    )
    for public, private in PRIVATE_VERSIONS.items():
        data[names] = data[names].replace(public, private)
    if binary.name.startswith("libstdc++"):
        # Unique symbols are shared whatever their version, which would mix up the two libraries' locales.
        for info in range(symbols.start + 4, symbols.stop, sections[".dynsym"].sh_entsize):
            if data[info] >> 4 == GNU_UNIQUE:
                data[info] = WEAK << 4 | data[info] & 0xF
    binary.write_bytes(data)


def relink(binary: Path, bundled: list[str], is_copy: bool, strip: str) -> None:
    if IS_MAC:
        # Its libraries already look beside themselves, but a changed file must be signed again.
        output_of("codesign", "--force", "--sign", "-", binary)
        return
    output_of(strip, "--strip-unneeded", binary)
    keep_cxx_private(binary)
    output_of("patchelf", "--set-rpath", "$ORIGIN", binary)
    if is_copy:
        output_of("patchelf", "--set-soname", binary.name, binary)
    for name in bundled:
        output_of("patchelf", "--replace-needed", name, private_name(name), binary)


def bundle(folder: Path, strip: str, prefixes: list[Path], patterns: list[str]) -> None:
    own = sorted({path for pattern in patterns for path in folder.glob(pattern)})
    waiting = list(own)
    while waiting:
        binary = waiting.pop()
        bundled = []
        for name in needed_by(binary):
            prefix = next((prefix for prefix in prefixes if (prefix / "lib" / name).exists()), None)
            if prefix is None:
                continue
            bundled.append(name)
            copy = folder / private_name(name)
            if not copy.exists():
                copy.write_bytes(without_prefix((prefix / "lib" / name).read_bytes(), prefix))
                shutil.copymode(binary, copy)
                waiting.append(copy)
        relink(binary, bundled, binary not in own, strip)


if __name__ == "__main__":
    bundle(
        Path(sys.argv[1]),
        sys.argv[2],
        [Path(name) for name in sys.argv[3].split(";")],
        sys.argv[4].split(";"),
    )
