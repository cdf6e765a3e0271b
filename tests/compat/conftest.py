from pathlib import Path

import pytest

from compat.workplace import open_workplace, unpack


@pytest.fixture
def place(weigh, tmp_path):
    """The release's inputs, with nothing that it stored."""
    unpack(tmp_path, "inputs/")
    with open_workplace(Path(weigh.binary), tmp_path, weigh.env) as place:
        yield place
