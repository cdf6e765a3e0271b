"""Whether two builds of weigh write the same bytes, and refuse the same things in the same words.

Run it with the peers' Python. Each program needs its weigh-engine beside it. The tiny models and a digest of
each file that OLD wrote stay in the work folder, so that a later run starts only NEW.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "tests"), str(ROOT / "tests/peers")]

# The families' own rows are too short for K-quants and for the usual groups.
WIDE = {"hidden_size": 256, "intermediate_size": 512, "head_dim": 64}
WIDE_MODELS = {"llama": WIDE, "qwen3moe": WIDE | {"moe_intermediate_size": 256}}

GGUF = "F32 BF16 Q8_0 Q4_0 Q4_K_M IQ4_XS MXFP4_MOE"
OTHER_GGUF = "F16 Q6_K Q5_1 Q5_K_M Q5_K_S Q5_0 Q4_1 Q4_K_S IQ4_NL Q3_K_L Q3_K_M Q3_K_S Q2_K Q2_K_S IQ2_M"
FOLDERS = "safetensors mlx-4bit fp8 fp8-block int8 int4 nf4 nf4-double"
OTHER_FOLDERS = "mlx-2bit mlx-3bit mlx-5bit mlx-6bit mlx-8bit"
FAST = "--calibrate --effort fast"


def each(targets: str, options: str = "") -> list[str]:
    return [f"quantize SOURCE --to {target} {options}".strip() for target in targets.split()]


# A case is command lines, parted by ";", that run in one empty folder. SIZE is about five bits a weight.
EVERY_MODEL = [
    *each(GGUF),
    *each(FOLDERS),
    "quantize SOURCE --to Q8_0,Q4_K_M,mlx-4bit,int8",
    "quantize SOURCE --to Q8_0 -o a.gguf; quantize a.gguf --to safetensors --original SOURCE -o b",
]
WIDE_ONLY = [
    *each(OTHER_GGUF),
    *each(OTHER_FOLDERS),
    *each("mlx-4bit int4", "--group-size 32 --dtype f16"),
    *each("Q4_K_M mlx-4bit", "--split-size 500kB"),
    *each("Q8_0", "--split-size 500kB --part 2/3"),
    *each("Q4_K_M", "--tensor-type ffn_up=Q8_0 --ollama"),
    *(
        f"{line} -o a; quantize a --to F16 -o b.gguf"
        for line in each("mlx-4bit fp8 fp8-block int4 nf4-double")
    ),
    *each("gptq-8bit int4 nf4 fp8", FAST),
    "quantize SOURCE --bits 4.5 --effort fast --save-recipe r -o a.gguf; quantize SOURCE --recipe r",
    "quantize SOURCE --size 1kB --effort fast",
]
CALIBRATED = [
    *each("Q4_K_M mlx-4bit gptq awq Q4_0,Q3_K_M,mlx-3bit", FAST),
    *each("gguf mlx", "--size SIZE --effort fast"),
    "calibrate SOURCE --effort fast -o i.gguf; quantize SOURCE --to Q4_K_M,IQ4_XS,Q2_K_S --imatrix i.gguf",
]

Outcome = dict[str, Any]  # "refusal", and "files": a digest for each path


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_tiny_models(folder: Path) -> None:
    import tiny_models  # takes seconds, which a later run is spared

    models = {f"{case}-wide": (case, changes) for case, changes in WIDE_MODELS.items()}
    models |= {case: (case, {}) for case in tiny_models.CASES}
    partial = folder.with_suffix(".partial")
    for name, (case, changes) in models.items():
        tiny_models.save(tiny_models.tiny_model(case, **changes).bfloat16(), partial / name)
    partial.rename(folder)


def link_real_model(name: str, folder: Path) -> Path:
    """Under its own name, which goes into the outputs."""
    link = folder / Path(name).name
    if not link.exists():
        import llama_cpp

        folder.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(llama_cpp.download(name))
    return link


def all_cases(work: Path, real_models: list[str]) -> Iterator[tuple[Path, str]]:
    if not (work / "tiny").exists():
        write_tiny_models(work / "tiny")
    for model in sorted((work / "tiny").iterdir()):
        for case in EVERY_MODEL + (WIDE_ONLY + CALIBRATED if model.name.endswith("-wide") else []):
            yield model, case
    for name in real_models:
        model = link_real_model(name, work / "real")
        for case in EVERY_MODEL + CALIBRATED:
            yield model, case


def spell_out(model: Path, case: str) -> str:
    size = sum(path.stat().st_size for path in model.glob("*.safetensors")) * 5 // 16
    return case.replace("SIZE", f"{size}B").replace("SOURCE", f"../{model.parent.name}/{model.name}")


class Program:
    def __init__(self, binary: Path, work: Path, role: str) -> None:
        self.binary = binary.resolve()
        engine = self.binary.with_name("weigh-engine")
        if not (self.binary.is_file() and engine.is_file()):
            sys.exit(f"{self.binary} or {engine} is missing. Name a build with its engine.")
        self.identity = digest(self.binary)[:8] + digest(engine)[:8]
        self.folder = work / "run"
        # An earlier build's calibration would hide a change in this one's.
        cache = work / f"cache-{role}"
        shutil.rmtree(cache, ignore_errors=True)
        self.env = os.environ | {"WEIGH_CACHE": str(cache), "WEIGH_ENGINE": str(engine)}

    def run(self, case: str) -> Outcome:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        refusal = ""
        for line in case.split(";"):
            words = [str(self.binary), *line.split()]
            result = subprocess.run(words, capture_output=True, text=True, cwd=self.folder, env=self.env)
            if result.returncode != 0:
                last_line = result.stderr.strip().rpartition("\n")[2]
                refusal = f"status {result.returncode}: {last_line}"
                break
        files = (path for path in sorted(self.folder.rglob("*")) if path.is_file())
        return {"refusal": refusal, "files": {str(p.relative_to(self.folder)): digest(p) for p in files}}


def differences(old: Outcome, new: Outcome) -> Iterator[str]:
    if old["refusal"] != new["refusal"]:
        yield f"OLD: {old['refusal'] or 'done'}"
        yield f"NEW: {new['refusal'] or 'done'}"
    for name in sorted(old["files"].keys() | new["files"].keys()):
        if name not in old["files"] or name not in new["files"]:
            yield f"only {'OLD' if name in old['files'] else 'NEW'} wrote {name}"
        elif old["files"][name] != new["files"][name]:
            yield f"{name} differs"


def compare(old: Program, new: Program, cases: list[str], record: Path) -> Counter[str]:
    known: dict[str, Outcome] = json.loads(record.read_text()) if record.exists() else {}
    counts: Counter[str] = Counter()
    try:
        for case in cases:
            if case not in known:
                known[case] = old.run(case)
                counts["old runs"] += 1
            outcome = new.run(case)
            if found := list(differences(known[case], outcome)):
                print(case, *found, sep="\n  ", flush=True)
                counts["different"] += 1
            else:
                counts["refused" if outcome["refusal"] else "same"] += 1
                counts["files"] += len(outcome["files"])
    finally:
        record.write_text(json.dumps(known, indent=1))
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, metavar="OLD")
    parser.add_argument("new", type=Path, metavar="NEW")
    parser.add_argument("--model", action="append", default=[], metavar="NAME", help="also this Hub model")
    parser.add_argument("--only", default="", metavar="PATTERN", help="only the command lines that match")
    parser.add_argument("--work", type=Path, default=ROOT / "build/same-bytes", metavar="FOLDER")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    old, new = Program(arguments.old, work, "old"), Program(arguments.new, work, "new")
    cases = [spell_out(model, case) for model, case in all_cases(work, arguments.model)]
    cases = [case for case in cases if re.search(arguments.only, case)]
    if not cases:
        parser.error("no command line matches --only")

    start = time.monotonic()
    counts = compare(old, new, cases, work / f"old-{old.identity}.json")
    print(
        f"{len(cases)} cases in {time.monotonic() - start:.0f} s: {counts['same']} wrote the same bytes "
        f"({counts['files']} files), {counts['refused']} were refused alike, {counts['different']} differ. "
        f"OLD ran {counts['old runs']} of them."
    )
    return 1 if counts["different"] else 0


if __name__ == "__main__":
    sys.exit(main())
