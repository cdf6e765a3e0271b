"""The prefixes that scripts/test-install or scripts/test-release filled, one for each route."""

import os
from pathlib import Path

import pytest

INSTALLS = Path(os.environ["WEIGH_INSTALLS"])


@pytest.fixture(params=sorted(path.name for path in INSTALLS.iterdir()))
def prefix(request):
    return INSTALLS / request.param


@pytest.fixture
def installed(weigh, prefix):
    weigh.binary = str(prefix / "bin/weigh")
    weigh.env.pop("WEIGH_ENGINE", None)
    weigh.env.pop("XDG_DATA_HOME", None)
    return weigh


@pytest.fixture
def cmake_prefix():
    return INSTALLS / "cmake"


@pytest.fixture
def pip_prefix():
    return INSTALLS / "pip"


@pytest.fixture
def share(cmake_prefix):
    return cmake_prefix / "share"
