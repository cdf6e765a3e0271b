"""The prefixes that scripts/test-install filled, one for each route."""

import os
from pathlib import Path

import pytest

INSTALLS = Path(os.environ["WEIGH_INSTALLS"])
ROUTES = ["conda"] if (INSTALLS / "conda").exists() else ["cmake", "tgz", "deb", "pip", "git"]


@pytest.fixture(params=ROUTES)
def prefix(request):
    return INSTALLS / request.param


@pytest.fixture
def installed(weigh, prefix):
    weigh.binary = str(prefix / "bin/weigh")
    weigh.env.pop("WEIGH_ENGINE", None)
    weigh.env.pop("XDG_DATA_HOME", None)
    return weigh


@pytest.fixture
def share():
    return INSTALLS / "deb/share"
