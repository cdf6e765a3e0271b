"""Calibrated quants of weigh and of llama.cpp at the same file size, judged by llama-perplexity.

Both sides get the same calibration text. The judge reads texts of other kinds, which neither side saw.
"""

import argparse
import json
import os
import sysconfig
import tempfile
from pathlib import Path

import llama_cpp
from checkpoints import ROOT, SHARED
from measure import WEIGH, measure, print_heading, print_row

LIBRARY = Path(sysconfig.get_path("stdlib"))
JUDGED = {"WikiText": SHARED / "text/wikitext-2-valid.txt", "Python": LIBRARY / "argparse.py"}
VARIANTS = ["imatrix", "feedback", "fast", "normal", "best"]


class Bench:
    """One model, with what does not depend on weigh's encoders kept in `folder`."""

    def __init__(self, name: str, folder: Path, chunks: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.original = folder, folder / "original.gguf"
        self.text, self.imatrix = folder / "calibration.txt", folder / "imatrix.gguf"
        if self.imatrix.exists():
            return
        source = llama_cpp.download(name)
        measure([WEIGH, "quantize", source, "--to", "F32", "-o", self.original, "--force"])
        texts = sorted((ROOT / "src/runner/texts/calibration").glob("*.txt"))
        self.text.write_bytes(b"\n".join(path.read_bytes() for path in texts))
        for kind, path in JUDGED.items():
            llama_cpp.save_base_logits(self.original, path, chunks, folder / kind)
        llama_cpp.log_of(
            "llama-imatrix", "-m", self.original, "-f", self.text, "-o", self.imatrix, "-c", 512, "--no-ppl"
        )

    def judge(self, quant: Path) -> list[float]:
        """Its size, then its mean KL divergence on each text."""
        return [
            quant.stat().st_size,
            *(llama_cpp.mean_kl_divergence(quant, self.folder / kind)[0] for kind in JUDGED),
        ]

    def theirs(self, mix: str) -> list[float]:
        kept, quant = self.folder / f"{mix}.json", self.folder / "theirs.gguf"
        if not kept.exists():
            llama_cpp.log_of("llama-quantize", "--imatrix", self.imatrix, self.original, quant, mix)
            kept.write_text(json.dumps(self.judge(quant)))
        return list(json.loads(kept.read_text()))

    def ours(self, mix: str, size: float, variant: str) -> tuple[list[float], str]:
        options = {
            "imatrix": ["--to", mix, "--imatrix", self.imatrix],
            "feedback": ["--to", mix, "--calibrate", self.text],
        }.get(variant, ["--size", f"{size}B", "--calibrate", self.text, "--effort", variant])
        quant = self.folder / "ours.gguf"
        command = [WEIGH, "quantize", self.original, *options, "-o", quant, "--force"]
        run = measure(command, os.environ | {"WEIGH_CACHE": str(self.folder / "cache")})
        return self.judge(quant), f"{run.seconds:.0f} s, {run.peak_mib:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", default=[*llama_cpp.REAL_MODELS, "HuggingFaceTB/SmolLM2-360M-Instruct"]
    )
    parser.add_argument("--mixes", nargs="+", default=["Q4_K_M", "Q3_K_M"])
    parser.add_argument(
        "--variants",
        nargs="+",
        default=["normal"],
        choices=VARIANTS,
        help="an effort for --size, or the peer's own mix with its imatrix or with error feedback",
    )
    parser.add_argument("--chunks", type=int, default=6, help="windows of 512 tokens from each text")
    parser.add_argument("--cache", type=Path, help="keep the peer's figures and weigh's calibration here")
    options = parser.parse_args()
    print_heading("Model", "Mix", "weigh", "Bytes, theirs", "Ours", *JUDGED, "Cost")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.models:
            bench = Bench(name, (options.cache or Path(scratch)) / f"{name}-{options.chunks}", options.chunks)
            for mix in options.mixes:
                theirs = bench.theirs(mix)
                for variant in options.variants:
                    ours, cost = bench.ours(mix, theirs[0], variant)
                    cells = [
                        f"{a:.4f} → {b:.4f} ({b / a - 1:+.0%})"
                        for a, b in zip(theirs[1:], ours[1:], strict=True)
                    ]
                    print_row(
                        name.split("/")[-1], mix, variant, f"{theirs[0]:,}", f"{ours[0]:,}", *cells, cost
                    )


if __name__ == "__main__":
    main()
