"""What rotating a model before rounding gives, for the rotations that a stock GGUF can hold.

The norms' scales are folded into the matrices, the hidden states are turned by one random orthogonal matrix,
and each head's values by another. That unties the head, so both sides get a head of their own in 16 bits.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

import llama_cpp
from measure import WEIGH, print_heading, print_row
from walks import FAST, JUDGED, SMALL_MODEL, watch

Weights = dict[str, torch.Tensor]
EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"
READERS = {
    "input_layernorm": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "post_attention_layernorm": ["mlp.gate_proj", "mlp.up_proj"],
}


def rotation(width: int) -> torch.Tensor:
    return torch.Tensor(torch.linalg.qr(torch.randn(width, width))[0])


def rotated(original: Weights, config: dict[str, int]) -> Weights:
    weights, turn = dict(original), rotation(config["hidden_size"])
    heads = config["num_attention_heads"]

    def fold(norm: str, readers: list[str]) -> None:
        for name in readers:
            weights[name] = weights[name] * weights[norm] @ turn
        weights[norm] = torch.ones_like(weights[norm])

    weights[EMBEDDING] = weights[EMBEDDING] @ turn
    fold("model.norm.weight", [HEAD])
    for layer in range(config["num_hidden_layers"]):
        name = f"model.layers.{layer}.{{}}.weight".format
        for norm, readers in READERS.items():
            fold(name(norm), list(map(name, readers)))
        head_turn = rotation(config["hidden_size"] // heads)
        values, output, down = map(name, ["self_attn.v_proj", "self_attn.o_proj", "mlp.down_proj"])
        weights[values] = torch.block_diag(*[head_turn.T] * config["num_key_value_heads"]) @ weights[values]
        weights[output] = turn.T @ weights[output] @ torch.block_diag(*[head_turn] * heads)
        weights[down] = turn.T @ weights[down]
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL, help="of the llama family, in one file")
    parser.add_argument("--target", default="Q4_0")
    options = parser.parse_args()
    torch.manual_seed(0)
    source = Path(llama_cpp.download(options.model))
    config = json.loads((source / "config.json").read_text()) | {"tie_word_embeddings": False}
    plain = {name: values.float() for name, values in load_file(source / "model.safetensors").items()}
    plain.setdefault(HEAD, plain[EMBEDDING].clone())
    print_heading("Weights", "F16", options.target, "With error feedback")
    with tempfile.TemporaryDirectory() as scratch:
        folder, quant, base = (Path(scratch) / name for name in ["model", "quant.gguf", "base"])
        shutil.copytree(source, folder)
        (folder / "config.json").write_text(json.dumps(config))

        def divergence(*target: str) -> str:
            pinned = ["--tensor-type", r"^(token_embd|output)\.weight=F16"]
            watch(
                [WEIGH, "quantize", folder, "--to", *target, *pinned, "-o", quant, "--force"], Path(scratch)
            )
            if not base.exists():
                llama_cpp.save_base_logits(quant, JUDGED, 4, base)
            return f"{llama_cpp.mean_kl_divergence(quant, base)[0]:.4f}"

        for label, weights in [("As they are", plain), ("Rotated", rotated(plain, config))]:
            save_file(
                {name: values.contiguous() for name, values in weights.items()}, folder / "model.safetensors"
            )
            targets = [["F16"], [options.target], [options.target, "--calibrate", *FAST]]
            print_row(label, *(divergence(*target) for target in targets))


if __name__ == "__main__":
    main()
