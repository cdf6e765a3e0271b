"""`weigh fit` against what llama.cpp allocates, for each family at full size."""

import pytest

from llama_cpp_memory import MODELS, compare


@pytest.mark.parametrize("family", MODELS)
def test_memory(weigh, corpus, tmp_path, family):
    for errors in compare(weigh.json, family, tmp_path):
        assert errors.weights_bytes == 0
        assert abs(errors.cache_mib) <= 0.01
        assert abs(errors.total_mib) <= errors.allowed_mib
