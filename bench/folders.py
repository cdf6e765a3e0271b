"""MLX and NF4 beside the tools that usually write them, and every method near 4 bits on one scale."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import llama_cpp
from checkpoints import SHARED
from generated_model import QWEN3_SHAPE, write_generated_model
from measure import WEIGH, Run, measure, median, print_heading, print_row

BITSANDBYTES = """
import sys
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
source, output = sys.argv[1:]
nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
model = AutoModelForCausalLM.from_pretrained(source, quantization_config=nf4, device_map="cpu")
model.save_pretrained(output)
AutoTokenizer.from_pretrained(source).save_pretrained(output)
"""
PEERS = {"mlx-4bit": "mlx_lm.convert", "nf4": "bitsandbytes"}
METHODS = [
    "mlx-4bit", "mlx-4bit --calibrate", "mlx --bits 4.5", "nf4", "nf4 --calibrate", "nf4-double",
    "int4", "gptq", "awq", "IQ4_NL", "IQ4_NL --calibrate", "Q4_K_M", "Q4_K_M --calibrate",
]  # fmt: skip


def peer_run(target: str, source: Path, output: Path) -> Run:
    if target == "nf4":
        return measure([sys.executable, "-c", BITSANDBYTES, source, output])
    # MLX would load the system's libstdc++, which is too old for the PyTorch that follows.
    libraries = {"LD_LIBRARY_PATH": f"{sys.prefix}/lib"}
    options = ["--hf-path", source, "--mlx-path", output, "-q"]
    return measure([sys.executable, "-m", "mlx_lm", "convert", *options], libraries)


def compare_speed(scratch: Path) -> None:
    print_heading("Target", "Peer", "Seconds, peer", "weigh", "Speed", "Peak MiB, peer", "weigh")
    source = write_generated_model(scratch / "generated", QWEN3_SHAPE)
    for target, peer in PEERS.items():
        theirs = peer_run(target, source, scratch / "theirs")
        shutil.rmtree(scratch / "theirs")
        command = [WEIGH, "quantize", source, "--to", target, "-o", scratch / target, "--force"]
        ours = median([measure(command) for _ in range(3)])
        times = f"{theirs.seconds:.1f}", f"{ours.seconds:.2f}", f"{theirs.seconds / ours.seconds:.1f}x"
        print_row(target, peer, *times, f"{theirs.peak_mib:.0f}", f"{ours.peak_mib:.0f}")


def compare_quality(scratch: Path, tokens: str) -> None:
    source = llama_cpp.download(llama_cpp.REAL_MODELS[1])
    environment = {"WEIGH_CACHE": str(scratch / "cache")}
    quants = {}
    for target, peer in PEERS.items():
        quants[peer] = scratch / peer
        peer_run(target, source, quants[peer])
    for index, method in enumerate(METHODS):
        path = scratch / f"{index}{'.gguf' if method[0].isupper() else ''}"
        measure(
            [WEIGH, "quantize", source, "-o", path, "--effort", "fast", "--to", *method.split()], environment
        )
        quants[f"`{method}`"] = path
    text = ["--text", SHARED / "text/wikitext-2-valid.txt", "--tokens", tokens]
    run = measure([WEIGH, "eval", source, *quants.values(), *text, "--max-kld", 100, "--json"], environment)
    print_heading("Method", "MB", "Bits", "KL divergence", "95% interval", "Top-1")
    for name, result in zip(quants, json.loads(run.stdout)["candidates"], strict=True):
        kld = result["kld"]
        size = f"{result['bytes'] / 1e6:.1f}", f"{result['bits_per_weight']:.2f}"
        interval = f"{kld['low']:.3f} to {kld['high']:.3f}"
        print_row(name, *size, f"{kld['mean']:.3f}", interval, f"{result['top1_agreement']:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["speed", "quality"])
    parser.add_argument("--tokens", default="3k")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "quality":
            compare_speed(Path(scratch))
        if options.only != "speed":
            compare_quality(Path(scratch), options.tokens)


if __name__ == "__main__":
    main()
