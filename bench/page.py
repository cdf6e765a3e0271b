"""The size of weigh view's pages, and how long they take to write and to appear in Chromium."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from checkpoints import ROOT, SHARED, write_corpus_model
from measure import WEIGH, measure, median, print_heading, print_row
from page_models import write_crowded

CORPUS_MODELS = ["Qwen--Qwen3.8-2.4T-A95B", "moonshotai--Kimi-K2-Thinking"]


def time_page(label: str, sources: list[Path], page: Path) -> None:
    written = median([measure([WEIGH, "view", *sources, "-o", page, "--json"]) for _ in range(3)])
    tensors = sum(model["tensor_count"] for model in json.loads(written.stdout)["models"])
    path = f"{ROOT}/build/node/bin:{os.environ['PATH']}"
    times = json.loads(measure(["node", ROOT / "bench/page.mjs", page], {"PATH": path}).stdout)
    figures = [page.stat().st_size / 1000, times["load"], times["slowest_view"]]
    print_row(label, f"{tensors:,}", f"{written.seconds:.1f}", *(f"{figure:.0f}" for figure in figures))


def main() -> None:
    subprocess.run([ROOT / "scripts/test-page", "--install"], check=True)
    print_heading("Page", "Tensors", "Seconds to write", "kB", "ms to appear", "ms for the slowest view")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        page = folder / "page.html"
        for name in CORPUS_MODELS if (SHARED / "corpus").is_dir() else []:
            time_page(name.split("--")[1], [write_corpus_model(name, folder / name)], page)
        time_page("Generated hybrid", [write_crowded(folder / "crowded")], page)
        time_page("All profiles", [], page)


if __name__ == "__main__":
    main()
