import os
import shutil
import sys

import pytest

from pagestream import Client
from tests.client.commands import Commands
from tests.client.scanner import tray as tray_module
from tests.support import pages
from tests.support.absent import absent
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


@pytest.fixture
def sane(home, monkeypatch):
    """Puts a script on the PATH as `scanimage`. In it, $REAL is the real one."""
    if not (real := shutil.which("scanimage")):
        absent("scanimage not found; install sane-utils")
    (folder := home / "sane").mkdir()
    (folder / "dll.conf").write_text("test\n")
    monkeypatch.setenv("SANE_CONFIG_DIR", str(folder))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    # The backend can deadlock when it cancels its reader thread, unless the two take turns.
    real = f"{shutil.which('taskset')} -c {min(os.sched_getaffinity(0))} chrt --batch 0 {real}"

    def install(script):
        (folder / "scanimage").write_text(f"#!/bin/sh\nREAL='{real}'\n{script}\n")
        (folder / "scanimage").chmod(0o755)

    install('exec $REAL "$@"')
    return install


@pytest.fixture
def tray(sane, home):
    (folder := home / "tray").mkdir()
    sane(f'exec {sys.executable} -IS {tray_module.__file__} {folder} "$REAL" "$@"')
    yield tray_module.Tray(folder)
    # This ends a scanner that a failed test left holding.
    shutil.rmtree(folder)
