"""These tests hold weigh to what the manual of 426cfda showed, and to the files that users saved.

A failure here is a break for users. Change a test only together with an upgrade step in CHANGELOG.md.
"""

import shlex

import pytest

from checkpoints import write_tiny_model


@pytest.fixture
def ask(weigh, tmp_path):
    """Gives the JSON of a command line, run beside `tiny`, the model that the saved files were made for."""
    shape = {"hidden_size": 64, "intermediate_size": 64, "head_dim": 16, "tie_word_embeddings": True}
    write_tiny_model(tmp_path / "tiny", **shape)
    return lambda line, status=0: weigh.json(*shlex.split(line), cwd=tmp_path, status=status)
