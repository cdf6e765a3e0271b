import os

import pytest
from huggingface_hub import snapshot_download


@pytest.fixture(scope="session")
def download():
    """A real model's folder in the Hugging Face cache."""
    return lambda name: snapshot_download(
        name, allow_patterns=["*.json", "*.txt", "*.model", "model.safetensors"]
    )


@pytest.fixture
def real_hub():
    """The variables that let the program reach the Hub as this machine's other clients do."""
    inherited = {
        key: value
        for key, value in os.environ.items()
        if key.startswith("HF_") or key.upper().endswith("_PROXY")
    }
    return {"HF_ENDPOINT": "https://huggingface.co"} | inherited
