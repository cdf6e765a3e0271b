"""The time that each IQ mix takes, beside llama-quantize, from the same BF16 GGUF and the same imatrix."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from checkpoints import ROOT, Config
from generated_model import QWEN3_SHAPE, write_generated_model
from llama_cpp import program
from measure import WEIGH, measure, median, print_heading, print_row

ONE_LAYER = QWEN3_SHAPE | {"num_hidden_layers": 1, "vocab_size": 1024}
# Both tools first build their tables of codes. That takes as long for this one, and is subtracted.
NEARLY_NOTHING = ONE_LAYER | {
    "hidden_size": 256,
    "intermediate_size": 256,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
}
MIXES = ["IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ2_M", "IQ3_XXS", "IQ3_XS", "IQ3_S", "IQ3_M"]


def seconds_of(config: Config) -> Iterator[tuple[float, float]]:
    """For each mix, llama-quantize's and weigh's."""
    threads = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch:
        bf16, imatrix, output = (Path(scratch, f"{name}.gguf") for name in ("bf16", "imatrix", "out"))
        source = write_generated_model(Path(scratch, "model"), config)
        measure([WEIGH, "quantize", source, "--to", "BF16", "-o", bf16])
        measure(
            [program("llama-imatrix"), "-m", bf16, "-f", ROOT / "README.md", "--chunks", 4, "-o", imatrix]
        )
        for mix in MIXES:
            peer = measure([program("llama-quantize"), "--imatrix", imatrix, bf16, output, mix, threads])
            output.unlink()
            command = [WEIGH, "quantize", bf16, "--imatrix", imatrix, "--to", mix, "--force", "-o", output]
            yield peer.seconds, median([measure(command) for _ in range(3)]).seconds


def main() -> None:
    print_heading("Mix", "llama-quantize, seconds", "weigh", "Ratio")
    for mix, whole, start in zip(MIXES, seconds_of(ONE_LAYER), seconds_of(NEARLY_NOTHING), strict=True):
        peer, ours = whole[0] - start[0], whole[1] - start[1]
        print_row(mix, f"{peer:.2f}", f"{ours:.2f}", f"{peer / ours:.1f}x")


if __name__ == "__main__":
    main()
