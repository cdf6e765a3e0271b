"""Mean KL divergence of weigh's and llama-quantize's quants of the same weights, by llama-perplexity."""

import argparse
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download

import llama_cpp
from checkpoints import SHARED
from measure import WEIGH, measure, print_heading, print_row


def compare(name: str, targets: list[str], text: Path, chunks: int, scratch: Path) -> None:
    folder = snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    f32, base, ours, theirs = (
        scratch / file for file in ("f32.gguf", "base.logits", "ours.gguf", "theirs.gguf")
    )
    measure([WEIGH, "quantize", folder, "--to", "F32", "-o", f32, "--force"])
    llama_cpp.save_base_logits(f32, text, chunks, base)
    for target in targets:
        measure([WEIGH, "quantize", folder, "--to", target, "-o", ours, "--force"])
        llama_cpp.log_of("llama-quantize", f32, theirs, target)
        figures = [llama_cpp.mean_kl_divergence(quant, base) for quant in (theirs, ours)]
        change = figures[1][0] / figures[0][0] - 1
        print_row(
            name.split("/")[-1],
            target,
            *(f"{mean:.5f} ± {error:.5f}" for mean, error in figures),
            f"{change:+.1%}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=llama_cpp.REAL_MODELS)
    parser.add_argument("--targets", nargs="+", default=["Q4_K_M"])
    parser.add_argument("--text", type=Path, default=SHARED / "text/wikitext-2-valid.txt")
    parser.add_argument("--chunks", type=int, default=16, help="windows of 512 tokens")
    options = parser.parse_args()
    print_heading("Model", "Target", "llama-quantize", "weigh", "Change")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.models:
            compare(name, options.targets, options.text, options.chunks, Path(scratch))


if __name__ == "__main__":
    main()
