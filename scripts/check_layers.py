"""Fails if a layer includes one that the build defines after it, or names a model family where it may not."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "src"


def layers_in_order() -> list[str]:
    """Each as "group/layer"."""
    groups = re.findall(r"foreach\(group ([a-z ]+)\)", (ROOT / "CMakeLists.txt").read_text())[0].split()
    return [
        f"{group}/{layer}"
        for group in groups
        for layer in re.findall(
            r"^(?:weigh_layer|add_subdirectory)\((\w+)", (SOURCE / group / "CMakeLists.txt").read_text(), re.M
        )
    ]


def family_pattern() -> re.Pattern[str]:
    """Finds a string that starts with the name of a family, as "qwen3_moe" does."""
    names = {re.sub(r"\d.*|_.*", "", path.stem) for path in (SOURCE / "read/families").glob("*.cpp")}
    # "llama" and "bert" are also GGUF's kinds of tokenizer, and "gptq" is a format.
    return re.compile(rf'"(?!gptq)(?:{"|".join(names - {"llama", "bert"})}|kimi|pixtral)[\w.-]*"')


def main() -> int:
    layers, families = layers_in_order(), family_pattern()
    faults = 0
    for position, layer in enumerate(layers):
        for path in (path for path in (SOURCE / layer).rglob("*") if path.suffix in (".h", ".cpp")):
            for included in re.findall(r'#include "([\w.]+/[\w.]+)/', path.read_text()):
                if included not in layers[: position + 1]:
                    print(f"{path.relative_to(ROOT)}: {layer} may not include {included}")
                    faults += 1
            if not layer.startswith(("read/", "run/engine")):
                for name in families.findall(path.read_text()):
                    print(f"{path.relative_to(ROOT)}: {name} belongs in src/read/families")
                    faults += 1
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
