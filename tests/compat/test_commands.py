"""Command lines that the release understood end as they did, and print the same fields."""

import pytest

from compat.reports import departures
from compat.workplace import released

OPTIONS, REPORTS = released("options"), released("reports")


@pytest.mark.parametrize("command", OPTIONS)
def test_options(place, command):
    assert {line: place.run(line).returncode for line in OPTIONS[command]} == OPTIONS[command]


@pytest.mark.parametrize("command", REPORTS)
def test_statuses_and_fields(place, command):
    assert departures(place, REPORTS[command]) == []
