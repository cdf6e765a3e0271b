"""Time, memory and estimates of calibrating, sizing and measuring a model a slice of layers at a time.

Memory is the peak of the resident pages of weigh and its engine together, mapped files included.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import llama_cpp
from checkpoints import ROOT, SHARED, Config
from generated_model import QWEN3_SHAPE, GeneratedHub, write_generated_model
from measure import WEIGH, print_heading, print_row

REAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
JUDGED = SHARED / "text/wikitext-2-valid.txt"
GENERATED = "bench/generated"
# The 8B does not fit in it beside its factors, and is streamed.
CACHE_ROOM = "24GB"
FAST = ["--effort", "fast"]
GIB = 1 << 30

LLAMA_8B: Config = {
    "model_type": "llama", "vocab_size": 128256, "hidden_size": 4096, "intermediate_size": 14336,
    "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128,
    "max_position_embeddings": 8192, "rms_norm_eps": 1e-5, "rope_theta": 500_000,
    "tie_word_embeddings": False,
}  # fmt: skip
LLAMA_70B = LLAMA_8B | {"hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64}
QWEN3_30B = QWEN3_SHAPE | {
    "model_type": "qwen3_moe", "hidden_size": 2048, "intermediate_size": 6144, "num_attention_heads": 32,
    "num_key_value_heads": 4, "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768,
    "norm_topk_prob": True, "tie_word_embeddings": False,
}  # fmt: skip
NARROW = LLAMA_8B | {"vocab_size": 4096, "hidden_size": 512, "intermediate_size": 2048, "head_dim": 16}


@dataclass
class Run:
    seconds: float
    peak_bytes: int
    stdout: str
    stderr: str

    def cells(self) -> list[str]:
        promise = re.search(r"takes about (.+) beside any download, (.+) of memory", self.stderr)
        said = ", ".join(promise.groups()) if promise else ""
        return [f"{self.seconds:.0f} s", f"{self.peak_bytes / GIB:.2f} GiB", said]


def resident_bytes(process: int) -> int:
    """Of a process and all that it has started."""
    folder = Path(f"/proc/{process}")
    try:
        own = int((folder / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        children = [child for path in folder.glob("task/*/children") for child in path.read_text().split()]
    except OSError:
        return 0
    return own + sum(resident_bytes(int(child)) for child in children)


def watch(command: Sequence[object], cache: Path | None = None, **settings: str) -> Run:
    environment = os.environ | ({"WEIGH_CACHE": str(cache)} if cache else {}) | settings
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+", errors="replace") as stderr:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=stderr, env=environment)
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.05)
        stdout.seek(0)
        stderr.seek(0)
        run = Run(time.perf_counter() - start, peak, stdout.read(), stderr.read())
    if process.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{run.stderr[-2000:]}")
    return run


def peer_figures(original: Path, text: Path, folder: Path) -> dict[str, float]:
    kept, imatrix, quant = folder / "peer.json", folder / "imatrix.gguf", folder / "theirs.gguf"
    if not kept.exists():
        measuring = ["-m", original, "-f", text, "-o", imatrix, "-c", 512, "--chunks", 12, "--no-ppl"]
        runs = [
            watch([llama_cpp.program("llama-imatrix"), *measuring]),
            watch([llama_cpp.program("llama-quantize"), "--imatrix", imatrix, original, quant, "Q4_K_M"]),
        ]
        llama_cpp.save_base_logits(original, JUDGED, 4, folder / "base")
        figures = {
            "seconds": sum(run.seconds for run in runs),
            "peak_bytes": max(run.peak_bytes for run in runs),
            "bytes": quant.stat().st_size,
            "divergence": llama_cpp.mean_kl_divergence(quant, folder / "base")[0],
        }
        kept.write_text(json.dumps(figures))
    return dict(json.loads(kept.read_text()))


def same_tokens(original: Path, folder: Path, windows: int = 12) -> Path:
    """So many windows from all over the built-in text, and too little for one more."""
    paths = sorted((ROOT / "src/run/runner/texts/calibration").glob("*.txt"))
    text, share = "", 1.0
    while (
        not windows * 512 < (tokens := len(llama_cpp.token_ids(original, text or " "))) < (windows + 1) * 512
    ):
        share *= (windows + 0.5) * 512 / tokens if text else 1
        text = "\n".join((whole := path.read_text())[: int(len(whole) * share)] for path in paths)
    (folder / "calibration.txt").write_text(text)
    return folder / "calibration.txt"


def original_in(folder: Path) -> Path:
    original = folder / "original.gguf"
    if not original.exists():
        watch([WEIGH, "quantize", llama_cpp.download(REAL_MODEL), "--to", "BF16", "-o", original])
    return original


def judged(quant: Path, folder: Path) -> float:
    """The same bytes are not judged twice."""
    with quant.open("rb") as file:
        kept = folder / f"{hashlib.file_digest(file, 'sha256').hexdigest()}.kld"
    if not kept.exists():
        kept.write_text(str(llama_cpp.mean_kl_divergence(quant, folder / "base")[0]))
    return float(kept.read_text())


def real(folder: Path) -> None:
    original, quant, cache = original_in(folder), folder / "ours.gguf", folder / "cache"
    text = same_tokens(original, folder)
    peer = peer_figures(original, text, folder)
    print_heading(REAL_MODEL, "Time", "Memory", "Promised", "Of the peer's time", "KL divergence")
    print_row(
        "llama-imatrix and llama-quantize",
        *Run(peer["seconds"], int(peer["peak_bytes"]), "", "").cells(),
        "",
        f"{peer['divergence']:.4f}",
    )
    shutil.rmtree(cache, ignore_errors=True)
    # What a size adds is the last row less the one before it.
    for label, options in {
        "--to": ["--to", "Q4_K_M"],
        "--to, with the calibration cached": ["--to", "Q4_K_M"],
        "--size, with the calibration cached": ["--size", f"{peer['bytes']}B"],
    }.items():
        run = watch(
            [WEIGH, "quantize", REAL_MODEL, *options, "--calibrate", text, *FAST, "-o", quant, "--force"],
            cache,
        )
        divergence = judged(quant, folder)
        print_row(
            label,
            *run.cells(),
            f"{run.seconds / peer['seconds']:.2f}",
            f"{divergence:.4f} ({divergence / peer['divergence'] - 1:+.0%})",
        )


def pick(folder: Path) -> None:
    print_heading("pick from the Hub", "Time", "Memory", "Promised", "Kept", "Tried")
    calibration = ["--calibrate", same_tokens(original_in(folder), folder), *FAST]
    options = ["--vram", "2GiB", "-c", "2k", "--prefer", "quality", "--tokens", 1024, "--text", JUDGED]
    output = ["-o", folder / "picked.gguf", "--force", "--json"]
    run = watch([WEIGH, "pick", REAL_MODEL, *options, *calibration, *output], folder / "cache")
    tried = [f"{one['label']}: {one['kld']['mean']:.4f}" for one in json.loads(run.stdout)["candidates"]]
    print_row(REAL_MODEL, *run.cells(), f"{(folder / 'picked.gguf').stat().st_size:,}", ", ".join(tried))


def generated(folder: Path, name: str, config: Config, commands: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        model, text, quant = (Path(scratch) / part for part in ("model", "text.txt", "quant.gguf"))
        write_generated_model(model, config, is_hollow=True)
        # The generated tokenizer has a token for each byte.
        text.write_text((ROOT / "LICENSE").read_text()[:300])
        longer = text.with_name("longer.txt")
        longer.write_text((ROOT / "README.md").read_text()[:2600])
        quantize = ["quantize", GENERATED, "-o", quant, "--force"]
        calibrated = [*quantize, "--calibrate", text, *FAST]
        words = {
            "--to Q4_K_M": [*calibrated, "--to", "Q4_K_M"],
            "--effort normal": [*quantize, "--calibrate", longer, "--effort", "normal", "--to", "Q4_K_M"],
            "--bits 4.5": [*calibrated, "--bits", 4.5],
            "eval": ["eval", GENERATED, quant, "--text", text, "--tokens", 300, "--max-kld", 100],
        }
        with GeneratedHub({GENERATED: model}) as hub:
            settings = hub.environment() | {"WEIGH_CACHE_ROOM": CACHE_ROOM}
            for command in commands:
                before = hub.weight_bytes_sent()
                run = watch([WEIGH, *words[command]], Path(scratch) / command, **settings)
                readings = (hub.weight_bytes_sent() - before) / (model / "model.safetensors").stat().st_size
                print_row(name, command, *run.cells(), f"{readings:.1f}")
                shutil.rmtree(Path(scratch) / command)


def of_shapes(*shapes: tuple[str, Config, list[str]]) -> Callable[[Path], None]:
    def run(folder: Path) -> None:
        print_heading("Generated model", "Command", "Time", "Memory", "Promised", "Times fetched")
        for shape in shapes:
            generated(folder, *shape)

    return run


def layers(config: Config, count: int) -> Config:
    return config | {"num_hidden_layers": count}


PARTS = {
    "real": real,
    "pick": pick,
    "depth": of_shapes(
        *(
            (f"{count} narrow layers", layers(NARROW, count), ["--bits 4.5", "--effort normal"])
            for count in (4, 40)
        )
    ),
    "8b": of_shapes(("Llama-3.1-8B", LLAMA_8B, ["--bits 4.5", "eval"])),
    "70b": of_shapes(("2 layers of Llama-3.1-70B", layers(LLAMA_70B, 2), ["--bits 4.5", "eval"])),
    "30b": of_shapes(("2 layers of Qwen3-30B-A3B", layers(QWEN3_30B, 2), ["--bits 4.5", "eval"])),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cache", type=Path, help="keep the peer's figures here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.cache or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for part in options.only:
            PARTS[part](folder)


if __name__ == "__main__":
    main()
