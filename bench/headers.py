"""Time, traffic and memory of reading headers, beside huggingface_hub and Hugging Face's JavaScript."""

import argparse
import json
import random
import shutil
import string
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from checkpoints import ROOT, Entry, corpus_entries, write_corpus_model, write_sharded, write_sparse_gguf
from measure import WEIGH, Run, measure, median, print_heading, print_row
from mock_hub import MockHub

REPO = "acme/model"
LARGEST = "Qwen--Qwen3.8-2.4T-A95B"
PYTHON_PEER = """
import json, sys, time
from huggingface_hub import get_safetensors_metadata
start = time.perf_counter()
files = get_safetensors_metadata(sys.argv[1]).files_metadata.values()
seconds = time.perf_counter() - start
print(json.dumps({"tensor_count": sum(len(file.tensors) for file in files), "seconds": seconds}))
"""


def install_node_peers() -> Path:
    folder = ROOT / "build/headers"
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("package.json", "headers.mjs"):
        shutil.copy(ROOT / "bench" / name, folder)
    options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
    subprocess.run(["npm", "install", *options], cwd=folder, check=True)
    return folder / "headers.mjs"


def cold_run(command: Sequence[object], tensors: int, hub: MockHub | None = None) -> Run:
    """Runs with empty caches, and checks that every tensor was read."""
    if hub:
        hub.log.clear()
    with tempfile.TemporaryDirectory() as cache:
        env = {"WEIGH_CACHE": cache, "HF_HOME": cache, "HF_HUB_CACHE": cache, "HF_HUB_OFFLINE": "0"}
        run = measure(command, env | (hub.environment() if hub else {}))
    if (found := json.loads(run.stdout)["tensor_count"]) != tensors:
        raise RuntimeError(f"{command[0]} read {found} tensors of {tensors}")
    return run


def inspect(source: object) -> list[object]:
    return [WEIGH, "inspect", source, "--json"]


def call_seconds(run: Run) -> float:
    """A peer's time without starting its interpreter and importing it; weigh's whole time."""
    return float(json.loads(run.stdout).get("seconds", run.seconds))


def remote_shards(scratch: Path) -> None:
    tensors = len(corpus_entries(LARGEST))
    clients: dict[str, Sequence[object]] = {
        "weigh": inspect(REPO),
        "huggingface_hub": [sys.executable, "-c", PYTHON_PEER, REPO],
        "@huggingface/hub": ["node", install_node_peers(), "hub", REPO],
    }
    print_heading("2.4T, 185 shards", "Seconds", "Times weigh's", "Call alone", "Requests", "MB received")
    with MockHub({REPO: write_corpus_model(LARGEST, scratch, shards=185)}, delay=0.05) as hub:
        ours = 0.0
        for name, command in clients.items():
            run = median([cold_run(command, tensors, hub) for _ in range(3)])
            ours = ours or run.seconds
            times = f"{run.seconds:.2f}", f"{run.seconds / ours:.1f}", f"{call_seconds(run):.2f}"
            print_row(name, *times, len(hub.log), f"{sum(r.sent_bytes for r in hub.log) / 1e6:.2f}")


def expert_entries(count: int) -> list[Entry]:
    """Named as in a mixture of 512 experts that stores each matrix apart."""
    kinds = ("gate_proj", "up_proj", "down_proj")
    return [
        (f"model.layers.{i // 1536}.mlp.experts.{i // 3 % 512}.{kinds[i % 3]}.weight", "BF16", (2048, 8192))
        for i in range(count)
    ]


def many_tensors(scratch: Path) -> None:
    print_heading("Tensors", "Source", "Seconds", "Microseconds a tensor", "Peak MiB")
    for count in (140_000, 250_000, 500_000, 1_000_000):
        folder = write_sharded(scratch / str(count), expert_entries(count), shards=200)
        runs = {"folder": median([cold_run(inspect(folder), count) for _ in range(3)])}
        if count == 140_000:
            with MockHub({REPO: folder}, delay=0.05) as hub:
                runs["Hub"] = median([cold_run(inspect(REPO), count, hub) for _ in range(3)])
        for source, run in runs.items():
            each = f"{run.seconds / count * 1e6:.1f}"
            print_row(f"{count:,}", source, f"{run.seconds:.2f}", each, f"{run.peak_mib:.0f}")
        shutil.rmtree(folder)


def local_gguf(scratch: Path) -> None:
    """The header is nearly all tokenizer, with as many tokens and merges as Qwen3's."""
    letters = random.Random(1)

    def word(longest: int) -> str:
        return "".join(letters.choices(string.ascii_letters + "Ġ", k=letters.randint(2, longest)))

    vectors = {f"blk.{i}.attn_norm.weight": 8 for i in range(400)}
    tokenizer = {
        "tokenizer.ggml.tokens": [word(20) for _ in range(151_936)],
        "tokenizer.ggml.merges": [f"{word(9)} {word(9)}" for _ in range(151_387)],
    }
    file = write_sparse_gguf(scratch / "model.gguf", vectors, tokenizer)
    clients = {"weigh": inspect(file), "@huggingface/gguf": ["node", install_node_peers(), "gguf", file]}
    print_heading(
        f"GGUF header of {file.stat().st_size / 1e6:.1f} MB", "Seconds", "Times weigh's", "Call alone"
    )
    ours = 0.0
    for name, command in clients.items():
        run = median([cold_run(command, len(vectors)) for _ in range(7)])
        ours = ours or run.seconds
        print_row(name, f"{run.seconds:.3f}", f"{run.seconds / ours:.1f}", f"{call_seconds(run):.3f}")


def main() -> None:
    parts = {"remote": remote_shards, "tensors": many_tensors, "gguf": local_gguf}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    for name in [only] if only else parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
