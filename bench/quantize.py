"""Wall time and peak memory of Q4_K_M: beside llama-quantize and plain copying, and at ten times the size."""

import math
import os
import shutil
import tempfile
from pathlib import Path

from checkpoints import Config, decoder_shapes
from generated_model import QWEN3_SHAPE, write_generated_model
from llama_cpp import program
from measure import WEIGH, Run, measure, median, print_heading, print_row

# Ten times the parameters, with the same tokenizer.
TENFOLD = QWEN3_SHAPE | {"num_hidden_layers": 369}


def fresh_run(output: Path, *command: object) -> Run:
    output.unlink(missing_ok=True)
    os.sync()
    return measure(command)


def weigh_run(source: Path, output: Path, repeats: int) -> Run:
    command = [WEIGH, "quantize", source, "--to", "Q4_K_M", "-o", output]
    return median([fresh_run(output, *command) for _ in range(repeats)])


def floor_run(source: Path, output: Path) -> Run:
    """Reads the input while writing as many bytes as the output has, and computes nothing."""
    script = 'dd if="$1" of=/dev/null bs=64K & dd if=/dev/zero of="$2" bs=1M count="$3" conv=fdatasync; wait'
    mebibytes = output.stat().st_size >> 20
    command = ["sh", "-c", script, "sh", source / "model.safetensors", output, mebibytes]
    return median([fresh_run(output, *command) for _ in range(3)])


def parameters(config: Config) -> str:
    return f"{sum(map(math.prod, decoder_shapes(config).values())) / 1e9:.2f}B"


def show(name: str, run: Run, speed: str) -> None:
    times = (f"{seconds:.2f}" for seconds in (run.seconds, run.user_seconds, run.system_seconds))
    print_row(name, *times, f"{run.peak_mib:.0f}", speed)


def main() -> None:
    threads = len(os.sched_getaffinity(0))
    print_heading(f"Q4_K_M, {threads} threads", "Wall seconds", "User", "System", "Peak MiB", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        source = write_generated_model(Path(scratch, "model"), QWEN3_SHAPE)
        bf16, output = Path(scratch, "bf16.gguf"), Path(scratch, "out.gguf")
        measure([WEIGH, "quantize", source, "--to", "BF16", "-o", bf16])
        peer = fresh_run(output, program("llama-quantize"), bf16, output, "Q4_K_M", threads)
        show(f"llama-quantize, {parameters(QWEN3_SHAPE)}", peer, "")
        ours = weigh_run(source, output, 5)
        show(f"weigh, {parameters(QWEN3_SHAPE)}", ours, f"{peer.seconds / ours.seconds:.1f}x faster")
        floor = floor_run(source, output)
        show("Reading and writing alone", floor, f"weigh takes {ours.seconds / floor.seconds:.1f}x")
        bf16.unlink()
        shutil.rmtree(source)
        large = weigh_run(write_generated_model(source, TENFOLD), output, 3)
        show(f"weigh, {parameters(TENFOLD)}", large, f"{large.seconds / ours.seconds:.1f}x the time")
        floor = floor_run(source, output)
        show("Reading and writing alone", floor, f"weigh takes {large.seconds / floor.seconds:.1f}x")


if __name__ == "__main__":
    main()
