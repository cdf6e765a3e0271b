"""Reads what `weigh fit --json` prints."""

from typing import Any


def by_quant(report: dict[str, Any]) -> dict[str, Any]:
    return {option["quant"]: option for option in report["options"]}
