import os

import pytest

import llama_cpp
from ollama_server import running_ollama


@pytest.fixture(scope="session")
def download():
    return llama_cpp.download


@pytest.fixture
def real_hub():
    """The variables that let the program reach the Hub as this machine's other clients do."""
    inherited = {
        key: value
        for key, value in os.environ.items()
        if key.startswith("HF_") or key.upper().endswith("_PROXY")
    }
    return {"HF_ENDPOINT": "https://huggingface.co"} | inherited


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    with running_ollama(tmp_path_factory.mktemp("ollama")) as server:
        yield server
