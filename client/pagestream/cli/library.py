"""Finds or starts the server of a person's library, which all their commands share.

Each command holds `users.lock` shared. The server takes it for itself when it has been idle, and
then stops, so no command can connect to a server that is on its way out.
"""

import asyncio
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import TextIO

from pagestream.cli import own_server
from pagestream.cli.output.screen import printable
from pagestream.errors import PagestreamError
from pagestream.support.locks import Lock

_IMPORTER = "pagestream_server.store.import_store"


def folder() -> Path:
    """Return the library's folder."""
    return own_server.state_folder() / "library"


def _notes() -> Path:
    """A file for each session that a command has put here, with the model if one was named."""
    return folder() / "sessions"


def _names(session_id: str) -> list[str]:
    """The documents of `read --each` are ID/NAME, and go with ID."""
    return [
        own_server.name_of(name) for name in (session_id, session_id.rpartition("/")[0]) if name
    ]


def _other_stores() -> list[Path]:
    return [path.parent for path in own_server.state_folder().glob("[0-9a-f]" * 24 + "/*.db")]


def has(session_id: str) -> bool:
    """Return whether a command has put this session in the library, or in a store of its own."""
    names = _names(session_id)
    return any((_notes() / n).exists() or (folder().parent / n).exists() for n in names)


def forget(session_id: str) -> None:
    """Drop what is noted of a session that has been deleted."""
    (_notes() / own_server.name_of(session_id)).unlink(missing_ok=True)


def _model_of(session_id: str) -> str | None:
    for name in _names(session_id):
        with suppress(FileNotFoundError):
            return (_notes() / name).read_text() or None
    return None


def _is_free(path: Path) -> bool:
    with suppress(FileNotFoundError), closing(Lock(path)) as lock:
        return lock.take()
    return False


def is_running() -> bool:
    """Return whether the library's server is running."""
    return not _is_free(folder() / "server.lock")


async def _import_other_stores() -> None:
    """Import the stores of earlier releases, and of a `read` that was interrupted."""
    locks = "command.lock", "server.lock"
    if stores := [s for s in _other_stores() if all(_is_free(s / name) for name in locks)]:
        command = sys.executable, "-P", "-m", _IMPORTER, *map(str, [folder(), *stores])
        await (await asyncio.create_subprocess_exec(*command)).wait()


def _settings(model: str | None, ours: Collection[str]) -> str:
    """A digest of all that a server would be started with, without the commands' own variables."""
    given = sorted(
        v for v in os.environ.items() if v[0].startswith("PAGESTREAM_") and v[0] not in ours
    )
    installed = Path(__file__).stat().st_ctime
    return hashlib.sha256(ascii([given, model, sys.executable, installed]).encode()).hexdigest()


async def _stop(users: Lock) -> None:
    """What it was reading is kept, and goes on when a command next asks for it."""
    if not users.take():
        raise PagestreamError(
            "your library's server is in use with another --model or other PAGESTREAM_ variables; "
            "wait for that command to end, or give the same ones"
        )
    if is_running():
        os.kill(int((folder() / "server").read_text().split()[0]), signal.SIGINT)
    while is_running():
        await asyncio.sleep(0.05)


def _start(engine: str | None, model: str | None, settings: str) -> subprocess.Popen[bytes]:
    if (address := folder() / "address").is_symlink():
        shutil.rmtree(address.readlink().parent, ignore_errors=True)
        address.unlink()
    # A socket's path must be short.
    address.symlink_to(socket := Path(tempfile.mkdtemp(prefix="pagestream-")) / "socket")
    with (
        closing(Lock(folder() / "server.lock")) as lock,
        (folder() / "server.log").open("w") as log,
    ):
        lock.take()
        details = {
            "stdin": subprocess.DEVNULL,
            "stdout": log,
            "stderr": log,
            "pass_fds": [lock.descriptor],
        }
        server = own_server.start(folder(), socket, model and engine, model, "--library", **details)
    (folder() / "server").write_text(f"{server.pid} {settings}")
    return server


def _show(log: TextIO) -> None:
    sys.stderr.write(printable(log.read()))


async def _keep_showing(log: TextIO) -> None:
    while True:
        _show(log)
        await asyncio.sleep(0.2)


@asynccontextmanager
async def server(
    session_id: str, engine: str | None, model: str | None, *, reads: bool, ours: Collection[str]
) -> AsyncIterator[str]:
    """Yield the address of the library's server, and show what it logs meanwhile.

    A command that `reads` pages needs a server with its own settings. Any will do for the others.
    """
    own_server.check_installed()
    _notes().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder().chmod(0o700)
    (folder() / "server.log").touch()
    with (
        closing(Lock(folder() / "users.lock")) as users,
        (folder() / "server.log").open(errors="replace") as log,
    ):
        showing = None
        try:
            with closing(Lock(folder() / "start.lock")) as starting:
                await starting.wait()
                await _import_other_stores()
                model = str(Path(model).resolve()) if model and Path(model).is_dir() else model
                model = model or (None if engine else _model_of(session_id))
                settings = _settings(model, ours)
                await users.wait(shared=True)
                is_up = is_running()
                if is_up and reads and settings not in (folder() / "server").read_text():
                    await _stop(users)
                    is_up = not users.take(shared=True)
                started = None if is_up else _start(engine, model, settings)
                log.seek(0, os.SEEK_END if is_up else os.SEEK_SET)
                showing = asyncio.create_task(_keep_showing(log))
                socket = (folder() / "address").readlink()
                # The command that started it may have been interrupted while it was loading.
                while not socket.exists():
                    if (started and started.poll() is not None) or not is_running():
                        raise own_server.ServerExitedError
                    await asyncio.sleep(0.05)
            if reads and session_id and (model or not has(session_id)):
                (_notes() / own_server.name_of(session_id)).write_text(model or "")
            yield f"unix:{socket}"
        finally:
            if showing:
                showing.cancel()
                _show(log)
