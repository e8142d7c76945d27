import os

import pytest

from tests.support import services
from tests.support.local_server import running
from tests.support.processes import ROOT

SHARED = ROOT.parent / "shared"


def _shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"the test data in ../shared/{name} is absent")
    return SHARED / name


@pytest.fixture(scope="session")
def corpus():
    return _shared("corpus")


@pytest.fixture(scope="session")
def model_outputs():
    return _shared("model-outputs")


@pytest.fixture
async def app(tmp_path):
    async with running(tmp_path / "data") as started:
        yield started


@pytest.fixture(scope="session")
def cluster():
    if services.MISSING:
        reason = f"{', '.join(services.MISSING)} not found; .ci/run shows how to install them"
        (pytest.fail if os.environ.get("REQUIRE_SERVICES") else pytest.skip)(reason)
    with services.cluster() as started:
        yield started
