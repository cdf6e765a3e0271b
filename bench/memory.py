"""The errors of `weigh fit`: beside llama.cpp's allocations, beside users' GPU logs, and its own time."""

import json
import tempfile
from pathlib import Path
from typing import Any

from checkpoints import SHARED, write_corpus_model
from llama_cpp_memory import FAMILIES, MIB, MODELS, compare
from measure import WEIGH, measure, median, print_heading, print_row


def run(*arguments: object) -> Any:
    return json.loads(measure([WEIGH, *arguments, "--json"]).stdout)


def print_gpu_logs(scratch: Path) -> None:
    print_heading("Model", "Engine", "Context", "Logged MiB", "weigh's buffer", "With its reserve")
    for index, log in enumerate(json.loads((SHARED / "corpus/memory-logs.json").read_text())):
        logged = [mib for name, mib in log.get("compute_mib", {}).items() if name[:-1] in ("CUDA", "Vulkan")]
        if not logged:
            continue
        source = write_corpus_model(log["same_shape_as"], scratch / str(index))
        flags = [
            "-c",
            log["n_ctx"],
            "--ubatch",
            log["n_ubatch"],
            "--flash-attn",
            "on" if log["flash_attn"] else "off",
        ]
        # One card of 24 GiB, so that the largest models keep their experts in system memory, as in the logs.
        # Their releases kept a whole batch of logits, as LM Studio's plan does.
        options = run("fit", source, "--vram", 24, "--ram", 2000, "--runtime", "lmstudio", *flags)["options"]
        ours = next(option for option in options if option["quant"] == "Q4_K_M")
        sizes = [
            max(logged),
            ours["buffer_bytes"] / MIB,
            (ours["buffer_bytes"] + ours["reserve_bytes"]) / MIB,
        ]
        print_row(
            log["same_shape_as"].split("--")[1],
            log["engine"],
            log["n_ctx"],
            *(f"{size:.0f}" for size in sizes),
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_heading("Model", "Weights, bytes", "Cache and state, MiB", "Total, MiB", "Allowed")
        for family in FAMILIES:
            errors = list(compare(run, family, Path(scratch, family)))
            worst = max(errors, key=lambda error: abs(error.total_mib) / error.allowed_mib)
            cache = max(abs(error.cache_mib) for error in errors)
            weights = max(abs(error.weights_bytes) for error in errors)
            print_row(
                MODELS[family].split("--")[1] if family in MODELS else f"`{family}`",
                weights,
                f"{cache:.3f}",
                f"{worst.total_mib:+.0f}",
                f"{worst.allowed_mib:.0f}",
            )
        print_gpu_logs(Path(scratch))
        print_heading("2.4T model, whole command", "Milliseconds")
        source = Path(scratch, "qwen35moe/model")
        for command in (["inspect"], ["fit", "--all", "--gpu", "b200", "--gpus", "8"]):
            print_row(
                " ".join(command),
                f"{median([measure([WEIGH, *command, source]) for _ in range(9)]).seconds * 1000:.0f}",
            )


if __name__ == "__main__":
    main()
