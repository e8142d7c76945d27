import os

import pytest

from pagestream import Client
from tests.client.commands import Commands
from tests.support import pages
from tests.support.processes import FAKE, KEPT, ServerProcess


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    # With no retries of its own, so that there is something for `retry` to mend.
    with ServerProcess(FAKE, tmp_path_factory.mktemp("server"), "--retries", 0) as started:
        yield started


@pytest.fixture
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The current folder, with a few pages in it, and none of the user's own settings or state."""
    for name in [
        name for name in os.environ if name.startswith("PAGESTREAM_") and name not in KEPT
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    for number in (1, 2, 3):
        (tmp_path / f"{number}.png").write_bytes(pages.tiny(number))
    (tmp_path / "long.tif").write_bytes(pages.tiff(range(1, 16)))
    return tmp_path


@pytest.fixture
def run(server, home, monkeypatch):
    monkeypatch.setenv("PAGESTREAM_SERVER", server.address)
    return Commands()
