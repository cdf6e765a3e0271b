"""`weigh eval` with the engine on the pinned llama.cpp, and on conda-forge's b9222."""

import json
import os
import tempfile
from pathlib import Path

import llama_cpp
from checkpoints import ROOT, SHARED
from measure import WEIGH, measure, print_heading, print_row

# With the tokens that each file is run on. They are few, since b9222 is slow with experts.
MODELS = {"HuggingFaceTB/SmolLM2-135M-Instruct": 2048, "ibm-granite/granite-3.1-1b-a400m-instruct": 256}
TEXT = SHARED / "text/wikitext-2-valid.txt"


def main() -> None:
    print_heading("Model", "llama.cpp", "Tokens", "Seconds", "Tokens/s", "KL divergence")
    with tempfile.TemporaryDirectory() as scratch:
        measure(
            [ROOT / "src/run/engine/weigh-build-engine", scratch], {"WEIGH_LLAMA": os.environ["WEIGH_PEERS"]}
        )
        engines = {"b9222": Path(scratch, "weigh-engine"), "pinned": WEIGH.with_name("weigh-engine")}
        for name, tokens in MODELS.items():
            making = ["--to", "Q8_0,Q4_K_M", "-o", Path(scratch, name), "--json"]
            outputs = json.loads(measure([WEIGH, "quantize", llama_cpp.download(name), *making]).stdout)[
                "outputs"
            ]
            options = [
                "--text",
                TEXT,
                "--tokens",
                tokens,
                "-c",
                256,
                "--whole-model",
                "4GiB",
                "--max-kld",
                100,
            ]
            for label, engine in engines.items():
                run = measure(
                    [WEIGH, "eval", *(output["path"] for output in outputs), *options, "--json"],
                    {"WEIGH_ENGINE": str(engine), "WEIGH_CACHE": str(Path(scratch, "cache"))},
                )
                report = json.loads(run.stdout)
                count = 2 * report["tokens"]
                figures = (
                    f"{run.seconds:.1f}",
                    f"{count / run.seconds:.1f}",
                    f"{report['candidates'][0]['kld']['mean']:.4f}",
                )
                print_row(name.split("/")[1], label, count, *figures)


if __name__ == "__main__":
    main()
