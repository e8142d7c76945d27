import os
import shutil
import signal

import pytest
from playwright.async_api import async_playwright

from tests.support import services
from tests.support.absent import absent
from tests.support.local_server import running, stop_idle_renderers
from tests.support.processes import ROOT

SHARED = ROOT.parent / "shared"

# A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

if "PYTEST_XDIST_WORKER" in os.environ:
    # Threads that wait for each other are slow when another worker has the other core.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share an engine or a file go to one worker, and the slow ones start first."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


def _shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"the test data in ../shared/{name} is absent")
    return SHARED / name


@pytest.fixture(scope="session")
def corpus():
    return _shared("corpus")


@pytest.fixture(scope="session")
def default_cases():
    return _shared("default-cases")


@pytest.fixture(scope="session")
def field_cases():
    return _shared("field-cases")


@pytest.fixture(scope="session")
def real_paper():
    return _shared("real-paper")


@pytest.fixture(scope="session")
def paper_cases():
    return _shared("paper-cases")


@pytest.fixture(scope="session")
def model_outputs():
    return _shared("model-outputs")


@pytest.fixture(scope="session", autouse=True)
def _no_state_of_the_users(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("PAGESTREAM_IDLE_SECONDS", "1")
        patch.setenv("PAGESTREAM_RECOGNIZER", "tesseract")
        yield


@pytest.fixture(scope="session", autouse=True)
def _renderers():
    yield
    stop_idle_renderers()


@pytest.fixture
async def app(tmp_path):
    async with running(tmp_path / "data") as started:
        yield started


@pytest.fixture(scope="session")
def cluster():
    if services.MISSING:
        absent(f"{', '.join(services.MISSING)} not found; .ci/run shows how to install them")
    with services.cluster() as started:
        yield started


@pytest.fixture(scope="session")
def program():
    def find(name):
        if not (path := shutil.which(name)):
            absent(f"{name} not found; .ci/run shows how to install it")
        return path

    return find


@pytest.fixture(scope="session")
async def browser(program):
    async with async_playwright() as playwright:
        started = await playwright.chromium.launch(executable_path=program("chromium"))
        yield started
        await started.close()
