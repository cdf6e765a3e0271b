"""A vision model of 1 GB to Q4_K_M and its projector, beside llama.cpp's converter and llama-quantize."""

import argparse
import sys
import tempfile
from pathlib import Path

import llama_cpp
from measure import WEIGH, measure, median, print_heading, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("converter", type=Path, help="convert_hf_to_gguf.py, in a checkout of llama.cpp")
    converter = parser.parse_args().converter
    source = llama_cpp.download("HuggingFaceTB/SmolVLM-500M-Instruct")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        convert = [sys.executable, converter, source, "--outtype", "f16", "--outfile"]
        quantize = [
            llama_cpp.program("llama-quantize"),
            folder / "f16.gguf",
            folder / "theirs.gguf",
            "Q4_K_M",
        ]
        ours = median(
            [measure([WEIGH, "quantize", source, "--to", "Q4_K_M", "-o", f"{folder}/{i}/"]) for i in range(3)]
        )
        steps = [
            measure([*convert, folder / "f16.gguf"]),
            measure([*convert, folder / "mmproj.gguf", "--mmproj"]),
            measure(quantize),
        ]
    seconds = sum(step.seconds for step in steps)
    print_heading("Program", "Seconds", "Peak MiB")
    print_row(
        "llama.cpp: " + " + ".join(f"{step.seconds:.1f}" for step in steps),
        f"{seconds:.1f}",
        f"{max(step.peak_mib for step in steps):.0f}",
    )
    print_row("weigh", f"{ours.seconds:.2f} ({seconds / ours.seconds:.0f}x)", f"{ours.peak_mib:.0f}")


if __name__ == "__main__":
    main()
