"""The KL divergence of calibrated quants beside llama.cpp's, or beside those of another weigh program.

All sides get the same text: the built-in one, and then what SmolLM2-1.7B wrote. Stock llama-perplexity judges
three texts that none of them saw. Figures of the other side are kept in --cache, since they take hours.
"""

import argparse
import json
import shutil
import statistics
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import llama_cpp
from checkpoints import ROOT, SHARED
from measure import WEIGH, print_heading, print_row
from walks import GIB, SMALL_MODEL, Run, watch

TEXTS = ROOT / "src/run/runner/texts"
PEER_WINDOWS = 64  # all of the built-in text, and some of the rest


def judged_texts() -> dict[str, str]:
    slices = [path.read_text() for path in sorted(TEXTS.glob("evaluation/*.txt"))]
    return {
        "WikiText": (SHARED / "text/wikitext-2-valid.txt").read_text(),
        "Python": (Path(sysconfig.get_path("stdlib")) / "argparse.py").read_text(),
        # Half of each at a time, so that the windows reach every kind.
        "Slices": "\n\n".join(t[i * len(t) // 2 : (i + 1) * len(t) // 2] for i in (0, 1) for t in slices),
    }


class Figures(NamedTuple):
    size: int
    seconds: float
    divergences: list[float]


class Bench:
    def __init__(self, name: str, folder: Path, options: argparse.Namespace) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.options, self.source = folder, options, llama_cpp.download(name)
        self.original, self.text = folder / "original.gguf", folder / "calibration.txt"
        if not self.original.exists():
            watch([WEIGH, "quantize", self.source, "--to", "BF16", "-o", self.original])
        rows = (SHARED / "text/sampled-by-smollm2.jsonl").read_text().split("\n")[:-1]
        built_in = [path.read_text() for path in sorted(TEXTS.glob("calibration/*.txt"))]
        wanted = max(options.tokens // 512 - 40, 1)
        sampled = [json.loads(row)["text"] for row in rows[:: max(len(rows) // wanted, 1)][: wanted + 4]]
        self.text.write_text("\n\n".join(built_in + sampled))
        for kind, text in judged_texts().items():
            if not (folder / kind).exists():
                (folder / "judged.txt").write_text(text)
                llama_cpp.save_base_logits(
                    self.original, folder / "judged.txt", options.chunks, folder / "base"
                )
                (folder / "base").rename(folder / kind)

    def divergences(self, quant: Path) -> list[float]:
        if quant.is_dir():
            watch([WEIGH, "quantize", quant, "--to", "F16", "-o", self.folder / "decoded.gguf", "--force"])
            quant = self.folder / "decoded.gguf"
        return [llama_cpp.mean_kl_divergence(quant, self.folder / kind)[0] for kind in judged_texts()]

    def kept(self, key: str, measure: Callable[[], Figures]) -> Figures:
        path = self.folder / f"{key}.json"
        if not path.exists():
            path.write_text(json.dumps(measure()))
        return Figures(*json.loads(path.read_text()))

    def peer(self, mix: str) -> Figures:
        imatrix, quant = self.folder / "imatrix.gguf", self.folder / "theirs.gguf"
        text = ["-f", self.text, "-c", 512, "--chunks", PEER_WINDOWS, "--no-ppl"]
        reading = [llama_cpp.program("llama-imatrix"), "-m", self.original, *text, "-o", imatrix]
        first = self.kept("imatrix", lambda: Figures(0, watch(reading).seconds, []))
        run = watch([llama_cpp.program("llama-quantize"), "--imatrix", imatrix, self.original, quant, mix])
        return Figures(quant.stat().st_size, first.seconds + run.seconds, self.divergences(quant))

    def quantize(self, program: object, *options: object) -> Run:
        command = [program, "quantize", self.source, *options, "--calibrate", self.text, "--force"]
        return watch(command, self.folder / "cache")

    def other_weigh(self, target: str) -> Figures:
        output = self.folder / (target if target.startswith("mlx") else "theirs.gguf")
        run = self.quantize(
            self.options.other, "--to", target, *self.options.other_options.split(), "-o", output
        )
        return Figures(output.stat().st_size, run.seconds, self.divergences(output))

    def theirs(self, target: str) -> Figures:
        if self.options.other:
            return self.kept(f"other {self.options.other_options} {target}", lambda: self.other_weigh(target))
        return self.kept(f"peer-{target}", lambda: self.peer(target))

    def compare(self, wish: str) -> Iterator[list[str]]:
        targets = wish.removeprefix("size:").split(",")
        sides = [self.theirs(target) for target in targets]
        types = ["--size", f"{sides[0].size}B"] if wish.startswith("size:") else ["--to", wish]
        amount = [] if self.options.effort == "fast" else ["--calibration-tokens", self.options.tokens]
        folder = self.folder / "ours"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        run = self.quantize(WEIGH, *types, "--effort", self.options.effort, *amount, "-o", folder)
        for target, (_, seconds, theirs) in zip(targets, sides, strict=True):
            is_the_model = (folder / "config.json").exists()
            (output,) = [folder] if is_the_model else folder.glob(f"*{target}*" if len(targets) > 1 else "*")
            ours = self.divergences(output)
            ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
            yield [
                f"the size of {target}" if wish.startswith("size:") else target,
                *(f"{a:.4f} → {b:.4f} ({b / a - 1:+.0%})" for a, b in zip(theirs, ours, strict=True)),
                f"{statistics.geometric_mean(ratios) - 1:+.2%}",
                f"{seconds:.0f} → {run.seconds:.0f}",
                f"{run.peak_bytes / GIB:.2f}",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=[SMALL_MODEL])
    parser.add_argument(
        "--to", nargs="+", default=["IQ4_NL"], help="A,B is one ladder; size:MIX takes that mix's size"
    )
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--tokens", type=int, default=131072)
    parser.add_argument("--other", type=Path, help="a weigh program to compare with, in place of llama.cpp")
    parser.add_argument("--other-options", default="--effort normal")
    parser.add_argument("--chunks", type=int, default=24, help="windows of 512 tokens from each judged text")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    print_heading("Model", "Target", *judged_texts(), "Geometric mean", "Seconds", "GiB")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.models:
            bench = Bench(name, (options.cache or Path(scratch)) / f"{name}-{options.chunks}", options)
            for wish in options.to:
                for cells in bench.compare(wish):
                    print_row(name.split("/")[-1], *cells)


if __name__ == "__main__":
    main()
