"""Runs stock llama.cpp, the oracle, from the prefix in WEIGH_PEERS."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download, list_repo_files
from numpy.typing import NDArray

from checkpoints import ROOT

REAL_MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]


def download(name: str) -> Path:
    """A real model's folder in the Hugging Face cache."""
    # File by file, since a mirror may list `main` but not the commit that snapshot_download asks for.
    wanted = re.compile(r"[^/]+\.(json|txt|model)|model\.safetensors")
    (folder,) = {
        Path(hf_hub_download(name, file)).parent for file in list_repo_files(name) if wanted.fullmatch(file)
    }
    return folder


def program(name: str) -> str:
    return str(Path(os.environ["WEIGH_PEERS"]) / "bin" / name)


def _run(command: Sequence[object], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    result = subprocess.run([str(word) for word in command], input=stdin, capture_output=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{result.stderr.decode(errors='replace')[-3000:]}")
    return result


def log_of(name: str, *arguments: object) -> str:
    result = _run([program(name), *arguments])
    return (result.stdout + result.stderr).decode(errors="replace")


def token_ids(model: Path, text: str) -> list[int]:
    output = _run([ROOT / "build/release/bin/llama_probe", "tokens", model], text.encode()).stdout
    return [int(token) for token in np.frombuffer(output, np.int32)]


def logits(model: Path, ids: Sequence[int]) -> NDArray[np.float32]:
    output = _run(
        [ROOT / "build/release/bin/llama_probe", "logits", model], np.array(ids, np.int32).tobytes()
    ).stdout
    return np.frombuffer(output, np.float32).reshape(len(ids), -1)


def complete(model: Path, prompt: str, tokens: int) -> str:
    options = ["-p", prompt, "-n", tokens, "--temp", 0, "-no-cnv", "--no-display-prompt", "-c", 256]
    return _run([program("llama-completion"), "-m", model, *options]).stdout.decode(errors="replace")


def dry_run(model: Path, target: str, *options: object) -> tuple[dict[str, str], float]:
    """The type that llama-quantize would give each tensor, and their size in MiB."""
    types = {}
    log = log_of("llama-quantize", "--dry-run", *options, model, target)
    # Each entry starts "[ 1/ 9] name - [shape], type = f32," and names a new type in brackets.
    for entry in re.split(r"^\[ *\d+/ *\d+\] ", log, flags=re.M)[1:]:
        (stored,) = re.findall(r"type = +(\w+),", entry)[:1]
        types[entry.split()[0]] = [stored, *re.findall(r"-> +[\d.]+ MiB \((\w+)\)", entry)][-1].upper()
    return types, float(re.findall(r"quant size += +([\d.]+) MiB", log)[0])


def compare_with_base(model: Path, base: Path) -> tuple[float, float]:
    """The mean KL divergence, and the share of positions with the same top token."""
    log = log_of("llama-perplexity", "-m", model, "-c", 512, "--kl-divergence-base", base, "--kl-divergence")
    return float(re.findall(r"Mean +KLD: +(\S+)", log)[0]), float(
        re.findall(r"Same top p: +(\S+)", log)[0]
    ) / 100


def save_base_logits(model: Path, text: Path, chunks: int, base: Path) -> None:
    log_of(
        "llama-perplexity",
        "-m",
        model,
        "-f",
        text,
        "-c",
        512,
        "--chunks",
        chunks,
        "--kl-divergence-base",
        base,
    )


def mean_kl_divergence(model: Path, base: Path) -> tuple[float, float]:
    """The mean and its standard error."""
    log = log_of("llama-perplexity", "-m", model, "-c", 512, "--kl-divergence-base", base, "--kl-divergence")
    ((mean, error),) = re.findall(r"Mean +KLD: +(\S+) ± +(\S+)", log)
    return float(mean), float(error)
