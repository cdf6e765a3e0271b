"""Repacks a wheel as a .tar.gz beside it, which runs where it is unpacked and needs no Python."""

import re
import sys
import tarfile
import zipfile
from pathlib import Path

# From the wheel's folders to the archive's. The first match counts, and a file without one is left out.
PLACES = [
    (r"weigh/lib/", "lib/"),
    (r"[^/]+\.data/scripts/(?=weigh-)", "bin/"),
    (r"[^/]+\.data/data/", ""),
    (r"[^/]+\.dist-info/licenses/", "share/licenses/"),
]


def repack(wheel: Path) -> Path:
    _, version, *_, platforms = wheel.stem.split("-")
    root = f"weigh-{version}-{platforms.split('.')[-1]}"
    path = wheel.with_name(f"{root}.tar.gz")
    with zipfile.ZipFile(wheel) as source, tarfile.open(path, "w:gz", compresslevel=6) as archive:

        def entry(name: str, mode: int) -> tarfile.TarInfo:
            info = tarfile.TarInfo(f"{root}/{name}")
            info.mode, info.mtime = mode, int(wheel.stat().st_mtime)
            return info

        for file in source.infolist():
            names = [
                re.sub(f"^{old}", new, file.filename) for old, new in PLACES if re.match(old, file.filename)
            ]
            if names and not file.is_dir():
                info = entry(names[0], 0o755 if file.external_attr >> 16 & 0o100 else 0o644)
                info.size = file.file_size
                archive.addfile(info, source.open(file))
        link = entry("bin/weigh", 0o755)
        link.type, link.linkname = tarfile.SYMTYPE, "../lib/weigh"
        archive.addfile(link)
    return path


if __name__ == "__main__":
    print(repack(Path(sys.argv[1])))
