"""What a user's type checker sees of the installed package."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """import weigh
total: int = weigh.inspect("qwen3-8b", tensors=True)["parameters"]["total"]
weigh.fit("qwen3-8b", gpu="rtx4090")["recomended"]
weigh.quantize("qwen3-8b", "Q8_0", thread=2)
"""


def test_mistakes_are_found_and_nothing_else():
    Path("user.py").write_text(PROGRAM)
    output = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "user.py"], capture_output=True, text=True
    ).stdout
    assert [line.split(":")[1] for line in output.splitlines() if ": error:" in line] == ["3", "4"], output
