"""Times whole commands, and prints tables."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from checkpoints import ROOT

WEIGH = ROOT / "build/release/bin/weigh"


@dataclass
class Run:
    seconds: float
    user_seconds: float
    system_seconds: float
    peak_mib: float
    stdout: str


def measure(command: Sequence[object], env: Mapping[str, str] | None = None) -> Run:
    # GNU time starts the command: a child of this process would be charged this process's memory.
    with tempfile.NamedTemporaryFile() as figures:
        timed = ["/usr/bin/time", "-o", figures.name, "-f", "%U %S %M", *map(str, command)]
        start = time.perf_counter()
        result = subprocess.run(timed, capture_output=True, env=os.environ | dict(env or {}), check=False)
        seconds = time.perf_counter() - start
        if result.returncode != 0:
            raise RuntimeError(f"{command[0]} failed:\n{result.stderr.decode(errors='replace')[-2000:]}")
        user, system, peak_kib = map(float, Path(figures.name).read_text().split())
    return Run(seconds, user, system, peak_kib / 1024, result.stdout.decode(errors="replace"))


def median(runs: Sequence[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")
