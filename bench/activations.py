"""nvfp4 and w8a8 beside llm-compressor, run in transformers with their inputs rounded as they are served."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import llama_cpp
from checkpoints import SHARED
from measure import WEIGH, measure, print_heading, print_row

PEER = """
import sys
from datasets import Dataset
from llmcompressor import oneshot
from llmcompressor.modifiers.quantization import GPTQModifier, QuantizationModifier
from transformers import AutoModelForCausalLM, AutoTokenizer
source, text, output, scheme, method = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(source)
ids = tokenizer(open(text).read()).input_ids
rows = [ids[at : at + 512] for at in range(0, len(ids) - 511, 512)]
modifier = {"nearest": QuantizationModifier, "GPTQ": GPTQModifier}[method]
model = AutoModelForCausalLM.from_pretrained(source, dtype="float32")
oneshot(model=model, dataset=Dataset.from_dict({"input_ids": rows}), num_calibration_samples=len(rows),
        recipe=modifier(targets="Linear", scheme=scheme, ignore=["lm_head"]))
model.save_pretrained(output, save_compressed=True)
"""
WINDOW = 512


def predictions(folder: Path, ids: Any, rounds_inputs: bool = True) -> Any:
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16, device_map="cpu")
    with torch.no_grad():
        model(ids[:1, :2])  # which unpacks the weights
    torch.nn.Module.float(model)  # transformers would refuse
    for module in model.modules():
        if not rounds_inputs and getattr(module, "quantization_scheme", None):
            module.quantization_scheme.input_activations = None
    with torch.no_grad():
        return torch.cat(
            [model(window[None]).logits[0, WINDOW // 2 :].float().log_softmax(-1) for window in ids]
        )


def install_peer(folder: Path) -> Path:
    """Beside the peers' own packages, some of whose versions it would otherwise change."""
    subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", folder], check=True)
    subprocess.run(
        [
            folder / "bin/pip",
            "install",
            "-q",
            "--no-deps",
            "llmcompressor==0.15.0",
            "compressed-tensors==0.20.1",
            "auto-round",
        ],
        check=True,
    )
    return folder / "bin/python"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=llama_cpp.REAL_MODELS[1])
    parser.add_argument("--targets", nargs="+", default=["nvfp4", "w8a8"])
    parser.add_argument("--peer-methods", nargs="*", default=["nearest", "GPTQ"])
    parser.add_argument("--windows", type=int, default=4)
    options = parser.parse_args()
    source = llama_cpp.download(options.model)
    tokenizer = AutoTokenizer.from_pretrained(source)
    all_ids = tokenizer((SHARED / "text/wikitext-2-valid.txt").read_text()[:200_000]).input_ids
    ids = torch.tensor(all_ids[: options.windows * WINDOW]).reshape(-1, WINDOW)
    original = predictions(source, ids)
    print_heading("Target", "Written by", "Seconds", "KL divergence", "With 16-bit inputs")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        text = scratch / "calibration.txt"
        text.write_text(tokenizer.decode(all_ids[-12 * WINDOW - 8 :]))
        python = install_peer(scratch / "peer") if options.peer_methods else None
        for target in options.targets:
            for method in [*options.peer_methods, ""]:
                output = scratch / f"{target}-{method}"
                ours = [
                    WEIGH,
                    "quantize",
                    source,
                    "--to",
                    target,
                    "--calibrate",
                    text,
                    "--effort",
                    "fast",
                    "-o",
                    output,
                ]
                command = (
                    [python, "-c", PEER, source, text, output, target.upper(), method] if method else ours
                )
                seconds = measure(command, {"WEIGH_CACHE": str(scratch / f"cache-{target}")}).seconds
                divergences = [
                    (original.exp() * (original - predictions(output, ids, rounds))).sum(-1).mean()
                    for rounds in (True, False)
                ]
                writer = f"llm-compressor, {method}" if method else "weigh"
                print_row(f"`{target}`", writer, f"{seconds:.0f}", *(f"{value:.4f}" for value in divergences))


if __name__ == "__main__":
    main()
