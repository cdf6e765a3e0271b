"""The program's commands as functions. An answer of "no" is a result; only a failure raises."""

from typing import Unpack, cast

from weigh._call import report
from weigh.options import (
    EvaluateOptions,
    FitOptions,
    InspectOptions,
    Names,
    PickOptions,
    QuantizeOptions,
    Source,
)
from weigh.results import Evaluation, Fit, Inspection, Pick, Quantization


def inspect(source: Source, **options: Unpack[InspectOptions]) -> Inspection:
    """What is in a model, from its headers alone.

    `source` is a file, a folder, "owner/name" on the Hub, an address, or a profile such as "qwen3-8b".
    """
    return cast(Inspection, report("inspect", [source], options))


def fit(*sources: Source, **options: Unpack[FitOptions]) -> Fit:
    """Which quants fit `gpu`, `vram` or this machine. `recommended` is None when none does."""
    return cast(Fit, report("fit", sources, options))


def quantize(
    source: Source, to: Names | None = None, output: Source | None = None, **options: Unpack[QuantizeOptions]
) -> Quantization:
    """Writes the targets `to`, such as "Q4_K_M". After an interruption, the same call resumes."""
    return cast(Quantization, report("quantize", [source], {"to": to, "output": output, **options}))


def evaluate(original: Source, /, *candidates: Source, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """What each candidate has lost. One that could not be run has an `error`, and the rest their results."""
    return cast(Evaluation, report("eval", [original, *candidates], options))


def pick(source: Source, **options: Unpack[PickOptions]) -> Pick:
    """Makes the lightest quant that fits and holds. `chosen` is its path, or None with a `reason`."""
    return cast(Pick, report("pick", [source], options))
