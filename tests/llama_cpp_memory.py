"""llama.cpp's own figures for a model's memory beside weigh's, for tests and benchmarks."""

import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checkpoints import ROOT, write_corpus_model
from sparse_gguf import write_planned_gguf

MIB = 2**20
# One released model of each family that weigh converts.
MODELS = {
    "llama": "meta-llama--Meta-Llama-3.1-70B", "SmolLM2": "HuggingFaceTB--SmolLM2-135M",
    "Mistral": "mistralai--Mistral-7B-v0.1", "mixtral": "mistralai--Mixtral-8x7B-v0.1",
    "qwen2": "Qwen--Qwen2.5-VL-7B-Instruct", "qwen3": "Qwen--Qwen3-8B", "qwen3moe": "Qwen--Qwen3-30B-A3B",
    "qwen3next": "Qwen--Qwen3-Next-80B-A3B-Instruct", "qwen35": "Qwen--Qwen3.6-27B",
    "qwen35moe": "Qwen--Qwen3.8-2.4T-A95B",
    "gemma2": "google--gemma-2-9b", "gemma3": "google--medgemma-27b-it",
    "gemma4": "google--gemma-4-E2B-it", "gemma4 MoE": "google--gemma-4-26B-A4B", "phi3": "microsoft--phi-4",
    "gpt2": "openai-community--gpt2", "deepseek2 V2": "deepseek-ai--DeepSeek-V2-Lite",
    "deepseek2 V3": "deepseek-ai--DeepSeek-V3", "deepseek2 Kimi": "moonshotai--Kimi-K2-Instruct",
    "gpt-oss": "openai--gpt-oss-20b", "glm4moe": "zai-org--GLM-4.5",
}  # fmt: skip
# Context, sequences, micro-batch, cache type, flash attention.
SETTINGS = [
    (1000, 1, 512, "f16", True), (8192, 1, 512, "q8_0", True), (32768, 1, 512, "f16", True),
    (131072, 1, 512, "q4_0", True), (8192, 4, 512, "f16", True), (16384, 1, 512, "f16", False),
    (4096, 1, 128, "f32", True),
]  # fmt: skip


@dataclass
class Errors:
    """weigh's figure less llama.cpp's."""

    weights_bytes: int
    cache_mib: float
    total_mib: float
    allowed_mib: float


def compare(run: Callable[..., Any], family: str, folder: Path) -> Iterator[Errors]:
    source = write_corpus_model(MODELS[family], folder / "model")
    if family == "qwen2":  # the same language model, without its tower
        config = (
            (source / "config.json")
            .read_text()
            .replace('"qwen2_5_vl"', '"qwen2"')
            .replace('"mrope"', '"default"')
        )
        (source / "config.json").write_text(config)
    gguf = write_planned_gguf(folder / "sparse.gguf", run("quantize", source, "--to", "Q4_K_M", "--dry-run"))
    for context, sequences, batch, cache, flash in SETTINGS:
        settings = f"{context} {sequences} {batch} {cache} {int(flash)}"
        command = [str(ROOT / "build/release/bin/llama_probe"), "memory", str(gguf)]
        peer = subprocess.run(command, input=settings, capture_output=True, text=True, check=True)
        cache_mib = sum(map(float, re.findall(r"(?:kv_cache|recurrent): size = +([\d.]+) MiB", peer.stderr)))
        buffers = [
            re.findall(rf"{kind} buffer size = +([\d.]+)", peer.stderr)[0] for kind in ("compute", "output")
        ]
        total_mib = int(peer.stdout) / MIB + cache_mib + sum(map(float, buffers))
        flags = [
            "-c",
            context,
            "--sequences",
            sequences,
            "--ubatch",
            batch,
            "--kv-type",
            cache,
            "--flash-attn",
            "on" if flash else "off",
        ]
        for model in (source, gguf):
            ours = next(
                row
                for row in run("fit", model, "--vram", "99999", *flags)["options"]
                if row["quant"] == "Q4_K_M" or model == gguf
            )
            yield Errors(
                ours["weights_bytes"] - int(peer.stdout),
                (ours["kv_bytes"] + ours["state_bytes"]) / MIB - cache_mib,
                (ours["total_bytes"] - ours["reserve_bytes"]) / MIB - total_mib,
                max(50, 0.005 * total_mib),
            )
