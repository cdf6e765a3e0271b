"""The rate of one part over HTTP, and from it an estimate for a 2.4T model on many hosts."""

import json
import tempfile
from pathlib import Path
from typing import Any

from checkpoints import write_corpus_model
from generated_model import QWEN3_SHAPE, write_generated_model
from measure import WEIGH, measure, median, print_heading, print_row
from mock_hub import MockHub

CORES = 16
LINKS = {"1 Gbit/s": 125e6, "10 Gbit/s": 1250e6}


def values_of(output: dict[str, Any]) -> int:
    return sum(tally["parameters"] for tally in output["types"].values())


def core_seconds_per_byte(scratch: Path) -> float:
    source = write_generated_model(scratch / "model", QWEN3_SHAPE)
    print_heading("Part", "MB of its tensors", "MB fetched", "Core seconds", "MB a core second")
    slowest = 0.0
    with MockHub({"acme/model": source}) as hub:
        env = hub.environment() | {"WEIGH_CACHE": str(scratch / "cache"), "HF_HOME": str(scratch / "hf")}
        command = [WEIGH, "quantize", "acme/model", "--to", "Q4_K_M", "--split-size", "50MB", "-o", scratch]
        command += ["--revision", hub.commit("acme/model")]
        for part in ("1/1", "1/2", "2/2"):
            run = median([measure([*command, "--part", part, "--force", "--json"], env) for _ in range(3)])
            report = json.loads(run.stdout)
            own, fetched = 2 * sum(map(values_of, report["outputs"])), report["transfer"]["bytes"]
            seconds = run.user_seconds + run.system_seconds
            print_row(
                part,
                f"{own / 1e6:.1f}",
                f"{fetched / 1e6:.1f}",
                f"{seconds:.2f}",
                f"{own / seconds / 1e6:.0f}",
            )
            slowest = max(slowest, seconds / own)
    return slowest


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cost = core_seconds_per_byte(Path(scratch))
        source = write_corpus_model("Qwen--Qwen3.8-2.4T-A95B", Path(scratch, "large"))
        command = [WEIGH, "quantize", source, "--to", "Q4_K_M", "--split-size", "8GB", "--dry-run", "--json"]
        print_heading("Hosts", "Largest part, GB read", "GB written", f"Encoding on {CORES} cores", *LINKS)
        for hosts in (1, 8, 64):
            parts = [
                json.loads(measure([*command, "--part", f"{k + 1}/{hosts}"]).stdout)["outputs"]
                for k in range(hosts)
            ]
            read = max(2 * sum(map(values_of, outputs)) for outputs in parts)
            written = max(sum(output["bytes"] for output in outputs) for outputs in parts)
            encoding = read * cost / CORES
            times = [encoding, *(max(encoding, read / rate) for rate in LINKS.values())]
            print_row(
                hosts, f"{read / 1e9:,.0f}", f"{written / 1e9:,.0f}", *(f"{t / 60:.1f} min" for t in times)
            )


if __name__ == "__main__":
    main()
