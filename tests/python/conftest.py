"""These tests import the installed package, so `program` stands for the fixture that others call `weigh`."""

import os

import pytest

from checkpoints import write_tiny_model


@pytest.fixture(autouse=True)
def program(weigh, monkeypatch, tmp_path):
    """Also cuts this process off from the Hub and the user's caches."""
    for name in os.environ.keys() - weigh.env.keys():
        monkeypatch.delenv(name)
    for name, value in weigh.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return weigh


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return write_tiny_model(
        tmp_path_factory.mktemp("models") / "tiny", num_hidden_layers=12, tie_word_embeddings=True
    )
