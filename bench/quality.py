"""Mean KL divergence of weigh's and llama-quantize's quants of the same weights, by llama-perplexity."""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import llama_cpp
from checkpoints import SHARED
from measure import WEIGH, measure, print_heading, print_row

CALIBRATION_CHUNKS = 16


@dataclass
class Subject:
    """A model, and the files made from it that do not depend on weigh's encoders."""

    source: Path
    folder: Path
    f32: Path
    base_logits: Path
    imatrix_options: list[str | Path]


def make_imatrix(f32: Path, text: Path, imatrix: Path) -> None:
    """Calibrates on the second half of the text. The start is what gets scored."""
    words = text.read_text(encoding="utf-8")
    calibration = imatrix.with_suffix(".txt")
    calibration.write_text(words[len(words) // 2 :], encoding="utf-8")
    options = ["-c", 512, "--chunks", CALIBRATION_CHUNKS, "--no-ppl"]
    llama_cpp.log_of("llama-imatrix", "-m", f32, "-f", calibration, "-o", imatrix, *options)


def prepare(name: str, options: argparse.Namespace, cache: Path) -> Subject:
    source = llama_cpp.download(name)
    folder = cache / name / f"{options.text.stem}-{options.chunks}"
    folder.mkdir(parents=True, exist_ok=True)
    f32, base_logits, imatrix = (folder / file for file in ("f32.gguf", "base.logits", "imatrix.gguf"))
    if not base_logits.exists():
        measure([WEIGH, "quantize", source, "--to", "F32", "-o", f32, "--force"])
        llama_cpp.save_base_logits(f32, options.text, options.chunks, folder / "partial.logits")
        (folder / "partial.logits").rename(base_logits)
    if options.imatrix and not imatrix.exists():
        make_imatrix(f32, options.text, imatrix)
    return Subject(source, folder, f32, base_logits, ["--imatrix", imatrix] if options.imatrix else [])


def their_divergence(subject: Subject, target: str) -> tuple[float, float]:
    kept = subject.folder / f"{target}{'-imatrix' if subject.imatrix_options else ''}.json"
    if not kept.exists():
        quant = subject.folder / "theirs.gguf"
        llama_cpp.log_of("llama-quantize", *subject.imatrix_options, subject.f32, quant, target)
        kept.write_text(json.dumps(llama_cpp.mean_kl_divergence(quant, subject.base_logits)))
    mean, error = json.loads(kept.read_text())
    return mean, error


def our_divergence(subject: Subject, target: str) -> tuple[float, float]:
    quant = subject.folder / "ours.gguf"
    options = ["--to", target, *subject.imatrix_options, "-o", quant, "--force"]
    measure([WEIGH, "quantize", subject.source, *options])
    return llama_cpp.mean_kl_divergence(quant, subject.base_logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=llama_cpp.REAL_MODELS)
    parser.add_argument("--targets", nargs="+", default=["Q4_K_M"])
    parser.add_argument("--text", type=Path, default=SHARED / "text/wikitext-2-valid.txt")
    parser.add_argument("--chunks", type=int, default=16, help="windows of 512 tokens")
    parser.add_argument("--imatrix", action="store_true", help="give both sides one from llama-imatrix")
    parser.add_argument("--cache", type=Path, help="keep the base logits and the peer's figures here")
    options = parser.parse_args()
    print_heading("Model", "Target", "llama-quantize", "weigh", "Change")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.models:
            subject = prepare(name, options, options.cache or Path(scratch))
            for target in options.targets:
                figures = [their_divergence(subject, target), our_divergence(subject, target)]
                cells = [f"{mean:.5f} ± {error:.5f}" for mean, error in figures]
                print_row(name.split("/")[-1], target, *cells, f"{figures[1][0] / figures[0][0] - 1:+.1%}")


if __name__ == "__main__":
    main()
