"""Fails if a layer includes one that its CMakeLists.txt does not use, or if layers form a circle."""

import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"


def declared_uses() -> dict[str, list[str]]:
    uses = {}
    for build_file in SOURCE.glob("*/CMakeLists.txt"):
        declaration = re.search(r"weigh_layer\(\w+\s+USES ([a-z\s]+)", build_file.read_text())
        uses[build_file.parent.name] = declaration[1].split() if declaration else []
    return uses


def main() -> int:
    uses = declared_uses()
    visible: dict[str, set[str]] = {}
    faults = 0
    for layer in TopologicalSorter(uses).static_order():
        visible[layer] = {layer}.union(*(visible[used] for used in uses[layer]))
        for path in (path for path in (SOURCE / layer).rglob("*") if path.suffix in (".h", ".cpp")):
            for included in re.findall(r'#include "([\w.]+)/', path.read_text()):
                if (included in uses or included == "..") and included not in visible[layer]:
                    print(f"{path.relative_to(SOURCE.parent)}: {layer} may not include {included}")
                    faults += 1
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
