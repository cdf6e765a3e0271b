"""Records what a release accepts, prints, declares and stores, into tests/compat/released.

    PYTHONPATH=tests python3 tests/compat/record.py PREFIX/bin/weigh

Run it in the release's own checkout, on its `cmake --install` with the engine, and with WEIGH_PEERS set.
A failing test is no reason to run it again: the records are the promise.
"""

import argparse
import importlib
import io
import json
import os
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from checkpoints import ROOT, TINY_LLAMA, contents, decoder_shapes, write_tiny_model
from compat import cases, package, reports, workplace
from compat.workplace import ARCHIVE, RELEASED, Workplace, open_workplace, unpack
from mock_hub import Injection, refusal

TINY = {"hidden_size": 64, "intermediate_size": 64, "head_dim": 16, "tie_word_embeddings": True}
LARGE = {"num_hidden_layers": 12, "tie_word_embeddings": True}  # takes several requests, so it can break off
OPTION = re.compile(r"^  (-[-\w,]+)(?: (?!Needs:|Excludes:)([^\s=]+(?:=\]?[A-Z]+)?))?", re.M)
USAGE = 2


def save(name: str, value: Any) -> None:
    (RELEASED / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")


def write_model(folder: Path, changes: dict[str, Any], period: int, **more: tuple[int, ...]) -> Path:
    """The weights repeat, so that the model and all that is made from it compress well.

    They take more than 16 values, or four bits would lose nothing and leave calibration no work.
    """
    random = np.random.default_rng(1)
    cycle = (random.integers(-23, 24, period) / 512).astype(np.float32)
    shapes = decoder_shapes(TINY_LLAMA | changes) | more
    tensors = {
        name: np.resize(np.roll(cycle, 256 * index), shape) + np.float32(len(shape) == 1)
        for index, (name, shape) in enumerate(shapes.items())
    }
    return write_tiny_model(folder, tensors, **changes)


def write_inputs(place: Workplace) -> None:
    folder = place.folder
    write_model(folder / "tiny", TINY, 256 * 67)
    write_model(folder / "large", LARGE, 256 * 11)
    buffer = {"model.layers.0.self_attn.rotary_emb.inv_freq": (8,)}
    altered = write_model(folder / "altered-8B", TINY | {"intermediate_size": 96}, 256 * 67, **buffer)
    templated = shutil.copytree(folder / "tiny", folder / "templated")
    for model in (altered, templated):
        names = {"bos_token": "he", "eos_token": "<|endoftext|>", "chat_template": "{{ messages }}"}
        (model / "tokenizer_config.json").write_text(json.dumps(names))
    (folder / "text.txt").write_text(" ".join(f"the {n} hens then ate {n * n} oats." for n in range(40)))
    check = {"prompt": "2 + 2?", "exact": 4, "slice": "sums", "max_tokens": 4}
    (folder / "checks.jsonl").write_text(json.dumps(check) + "\n")
    place.json("quantize tiny --to Q4_0 -o tiny-gguf/")
    place.json("quantize tiny --to Q4_0,Q8_0 -o sets/")


def break_off(place: Workplace, line: str) -> None:
    start = (place.folder / "large/model.safetensors").stat().st_size * 0.6
    place.hub.injections.append(Injection(lambda request: request.first_byte > start, 1000, refusal(410)))
    result = place.run(line.format("partial"))
    place.hub.injections.pop()
    assert "resumes" in result.stderr, result.stderr


def write_stored(place: Workplace) -> dict[str, Any]:
    """Returns what the release made of them."""
    for name in ("partial", "saved"):
        (place.folder / name).mkdir()
    break_off(place, workplace.PARTIAL_GGUF)
    break_off(place, workplace.PARTIAL_FOLDER)
    shutil.rmtree(place.folder / "cache")
    place.use_engine()
    recipes = {}
    for kind, target in (("gguf", ""), ("mlx", "--to mlx")):
        line = f"quantize acme/tiny {target} --bits 6 {workplace.CALIBRATION} --dry-run"
        (output,) = place.json(f"{line} --save-recipe saved/{kind}-recipe.json")["outputs"]
        recipes[kind] = workplace.encodings(output)
    place.json(f"calibrate acme/tiny {workplace.CALIBRATION} -o saved/imatrix.gguf")
    place.json(workplace.SIZED)
    (candidate,) = place.json(workplace.EVAL_WITH_CHECKS)["candidates"]
    return {
        "recipes": recipes,
        "parameters": place.json("inspect acme/tiny")["parameters"]["total"],
        "kld": candidate["kld"]["mean"],
    }


def record_stored(binary: Path, folder: Path, env: dict[str, str]) -> None:
    with open_workplace(binary, folder, env) as place:
        write_inputs(place)
        files = {f"inputs/{name}": data for name, data in contents(folder).items()}
        save("stored", write_stored(place))
    for part in ("saved", "partial", "cache"):
        files |= {f"{part}/{name}": data for name, data in contents(folder / part).items()}
    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for name, data in sorted(files.items()):
            if name.endswith(".log"):
                continue
            assert os.fsencode(folder) not in data and os.fsencode(binary.parent) not in data, name
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def option_lines(place: Workplace, command: str) -> dict[str, bool]:
    """Lines that try each spelling of each option, and whether each should be understood."""
    lines = {}
    for names, placeholder in OPTION.findall(place.run(f"{command} --help").stdout):
        option = names.split(",")[-1]
        operands = cases.OTHER_OPERANDS.get(option, cases.OPERANDS.get(command, ""))
        if option in ("--gpu", "--vram", "--gpus") and command in ("quantize", "convert"):
            operands = "./absent"
        rest = f"{operands} {cases.COMPANIONS.get(option, '')}"
        for name in names.split(","):
            # A flag comes first, where it would swallow the source if it took a value.
            value = placeholder and (cases.VALUES.get(option) or cases.VALUES[placeholder])
            lines[f"{command} {name} {value} {rest}"] = True
            if placeholder:
                lines[f"{command} {rest} {name}"] = placeholder in ("[TEXT]", "[KIND]")
    return {" ".join(line.split()): is_understood for line, is_understood in lines.items()}


def choice_lines(place: Workplace) -> list[str]:
    lines = [line.format(word) for line, words in cases.CHOICES.items() for word in words.split()]
    targets = place.run("quantize tiny --to none").stderr.partition("Choose from ")[2].rstrip(".\n")
    lines += [f"quantize ./absent --to {target}" for target in [*targets.split(", "), "Q4_K"]]
    lines += [f"fit --params 1B --gpu '{gpu['name']}'" for gpu in place.json("gpus")["gpus"]]
    return lines + [f"inspect {profile['name']}" for profile in place.json("profiles")["profiles"]]


def record_options(place: Workplace) -> None:
    listed = re.findall(r"^  (\w+)(?:, (\w+))?  ", place.run("--help").stdout, re.M)
    groups = {name: option_lines(place, name) for names in listed for name in names if name}
    groups |= {"weigh": option_lines(place, ""), "choices": dict.fromkeys(choice_lines(place), True)}
    records: dict[str, dict[str, int]] = {}
    for group, lines in groups.items():
        for line, is_understood in lines.items():
            result = place.run(line)
            assert (result.returncode != USAGE) == is_understood, f"{line}: {result.stderr}"
            records.setdefault(group, {})[line] = result.returncode
    save("options", records)


def record_commands(binary: Path, scratch: Path, env: dict[str, str]) -> None:
    unpack(scratch / "options", "inputs/")
    with open_workplace(binary, scratch / "options", env) as place:
        record_options(place)
    for name, commands in (("reports", cases.REPORTS), ("engine_reports", cases.ENGINE_REPORTS)):
        records = {}
        for command, lines in commands.items():
            unpack(scratch / name / command, "inputs/")
            with open_workplace(binary, scratch / name / command, env) as place:
                if commands is cases.ENGINE_REPORTS:
                    place.use_engine()
                records[command] = reports.observe(place, lines)
        save(name, records)


def record_package() -> None:
    """Declarations need neither the compiled module nor Ray."""
    sys.path.insert(0, str(ROOT / "python"))
    sys.modules |= {"weigh._core": mock.MagicMock(), "ray": mock.MagicMock()}
    with mock.patch("importlib.metadata.version", return_value=""):
        weigh = importlib.import_module("weigh")
    names = [f"weigh.{name}" for name in [*weigh.__all__, "__version__", "Page.save", "Page._repr_html_"]]
    names.append("weigh.distributed.quantize")
    for module in ("options", "results"):
        text = (ROOT / f"python/weigh/{module}.py").read_text()
        declared = re.findall(r"^(?:class )?(\w+)(?:\(|: TypeAlias)", text, re.M)
        names += [f"weigh.{module}.{name}" for name in declared]
    save("python", {name: package.describe(package.look_up(name)) for name in names})


def record_headers(include: Path) -> None:
    names = sorted(str(path.relative_to(include)) for path in include.glob("weigh/**/*.h"))
    assert names, f"{include} has no headers. Name an installed program."
    (RELEASED / "headers.txt").write_text("\n".join(names) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path, metavar="BINARY")
    binary = parser.parse_args().binary.resolve()
    env = {"PATH": os.environ["PATH"]}
    record_headers(binary.parent.parent / "include")
    record_package()
    with tempfile.TemporaryDirectory() as scratch:
        record_stored(binary, Path(scratch) / "stored", env)
        record_commands(binary, Path(scratch), env)


if __name__ == "__main__":
    main()
