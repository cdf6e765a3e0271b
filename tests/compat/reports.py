"""The exit statuses and JSON fields of some command lines, and how they depart from a record."""

import json
from collections.abc import Iterable
from typing import Any

from compat.workplace import Workplace

# Objects whose keys are data, and lists that may rightly be empty.
KEYED_BY_DATA = ("types", "metadata", "config")
MAY_BE_EMPTY = ("warnings", "indistinguishable_from")


def add_fields(value: Any, path: str, fields: dict[str, set[str]]) -> None:
    """Notes the types that are found at each path."""
    fields.setdefault(path, set()).add("null" if value is None else type(value).__name__)
    name = path.rpartition(".")[2]
    if isinstance(value, dict):
        for key, item in value.items():
            add_fields(item, f"{path}.{'*' if name in KEYED_BY_DATA else key}", fields)
    elif isinstance(value, list) and name not in MAY_BE_EMPTY:
        for item in value:
            add_fields(item, f"{path}[]", fields)


def observe(place: Workplace, lines: Iterable[str]) -> dict[str, Any]:
    """Each line's exit status, and the fields that they print between them."""
    statuses: dict[str, int] = {}
    fields: dict[str, set[str]] = {}
    for line in lines:
        result = place.run(f"{line} --json")
        statuses[line] = result.returncode
        if result.stdout:
            add_fields(json.loads(result.stdout), "$", fields)
    return {"statuses": statuses, "fields": {path: "|".join(sorted(fields[path])) for path in sorted(fields)}}


def departures(place: Workplace, record: dict[str, Any]) -> list[str]:
    """New fields are none, and neither is a value for what was only ever null."""
    seen = observe(place, record["statuses"])
    return [
        f"{name}: was {was}, is {now}"
        for part in ("statuses", "fields")
        for name, was in record[part].items()
        if (now := seen[part].get(name, "gone")) != was and (was != "null" or now == "gone")
    ]
