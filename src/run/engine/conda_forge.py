"""Installs packages of conda-forge in a folder, with their licences: conda_forge.py FOLDER SPEC..."""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

import rattler


async def install(prefix: Path, specs: list[str]) -> None:
    # The oldest systems that a wheel is for, so that no package needs a newer one.
    system = ("__osx", "14.0") if sys.platform == "darwin" else ("__glibc", "2.28")
    build = rattler.BuildString("0")
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), build)
        for name, version in [system, ("__unix", "0"), ("__linux", "4.18")]
    ]
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        channel = os.environ.get("WEIGH_CONDA_CHANNEL") or "conda-forge"
        gateway = rattler.Gateway(cache_dir=Path(downloads))
        records = await rattler.solve([channel], specs, gateway=gateway, virtual_packages=virtual)
        await rattler.install(records, prefix, cache_dir=Path(downloads), show_progress=False)
        for licences in Path(downloads).glob("**/info/licenses"):
            name_and_version = licences.parent.parent.name.rpartition("-")[0]
            shutil.copytree(licences, prefix / "licenses" / name_and_version)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    # Its threads can crash an interpreter that is shutting down.
    os._exit(0)
