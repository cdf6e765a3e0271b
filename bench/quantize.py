"""Wall time and peak memory of Q4_K_M, beside llama-quantize."""

import os
import tempfile
from pathlib import Path

from generated_model import QWEN3_SHAPE, write_generated_model
from llama_cpp import program
from measure import WEIGH, Run, measure, median, print_heading, print_row


def fresh_run(output: Path, *command: object) -> Run:
    output.unlink(missing_ok=True)
    os.sync()
    return measure(command)


def main() -> None:
    threads = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch:
        source = write_generated_model(Path(scratch, "model"), QWEN3_SHAPE)
        bf16, output = Path(scratch, "bf16.gguf"), Path(scratch, "out.gguf")
        measure([WEIGH, "quantize", source, "--to", "BF16", "-o", bf16])
        peer = fresh_run(output, program("llama-quantize"), bf16, output, "Q4_K_M", threads)
        ours = median(
            [fresh_run(output, WEIGH, "quantize", source, "--to", "Q4_K_M", "-o", output) for _ in range(5)]
        )
    print_heading(f"Q4_K_M, {threads} threads", "Wall seconds", "CPU seconds", "Peak MiB", "Speed")
    for name, run in (("llama-quantize, from a BF16 GGUF", peer), ("weigh, from safetensors", ours)):
        print_row(
            name,
            f"{run.seconds:.2f}",
            f"{run.cpu_seconds:.2f}",
            f"{run.peak_mib:.0f}",
            f"{peer.seconds / run.seconds:.1f}x",
        )


if __name__ == "__main__":
    main()
