"""Finds or starts the server of a person's library, which all their commands share.

Each command holds `users.lock` shared. The server takes it for itself when it has been idle, and
then stops, so no command can connect to a server that is on its way out.
"""

import asyncio
import hashlib
import os
import re
import signal
import stat
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from pagestream.cli.output.screen import printable, say
from pagestream.errors import PagestreamError, UnavailableError
from pagestream.support import own_server
from pagestream.support.locks import Lock

_IMPORTER = "pagestream_server.store.import_store"
# The sessions of `read --each --session ID` are ID/ and a digest of the file's path.
_PART_OF_BATCH = re.compile("(.+)/[0-9a-f]{12}")
# Between looks while a command waits for the server, and while it uses it.
_POLL_SECONDS, _LOOK_SECONDS = 0.05, 0.2
# A command that uses the server has noticed by then that it has stopped.
_RESTART_SECONDS = 5 * _LOOK_SECONDS
# A server that stops more often than this within so many seconds is not started again.
_MOST_RESTARTS, _CALM_SECONDS = 3, 120


def folder() -> Path:
    """Return the library's folder."""
    return own_server.state_folder() / "library"


def _notes() -> Path:
    """A file for each session that a command has put here, with the model if one was named."""
    return folder() / "sessions"


def is_named(session_id: str) -> bool:
    """Return whether a command has read into the library under this very id."""
    return (_notes() / own_server.name_of(session_id)).exists()


def batch_of(session_id: str) -> str | None:
    """Return the id that `read --each` was given, if the session is one that it made."""
    found = _PART_OF_BATCH.fullmatch(session_id)
    return found[1] if found and not is_named(session_id) else None


def _names(session_id: str) -> list[str]:
    return [own_server.name_of(name) for name in (session_id, batch_of(session_id)) if name]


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


def _is_free(path: Path, shared: bool = True) -> bool:
    """Return whether a lock can be taken. Shared, two commands that ask do not see each other."""
    with suppress(FileNotFoundError), closing(Lock(path)) as lock:
        return lock.take(shared)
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


def _was_started_with(settings: str) -> bool:
    return settings in (folder() / "server").read_text()


def _is_private(path: Path) -> bool:
    """Return whether a path is a folder that only we can enter."""
    with suppress(OSError):
        status = path.lstat()
        is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()
        return is_ours and not status.st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    return False


def _socket() -> Path:
    return (folder() / "address").readlink()


def _prepare_socket() -> Path:
    """Return a free path for the socket: the last one if possible, since clients retry there."""
    address = folder() / "address"
    if address.is_symlink():
        socket = address.readlink()
        with suppress(OSError):
            socket.parent.mkdir(mode=0o700)
        if _is_private(socket.parent):
            socket.unlink(missing_ok=True)
            return socket
        address.unlink()
    # A socket's path must be short.
    socket = Path(tempfile.mkdtemp(prefix="pagestream-")) / "socket"
    address.symlink_to(socket)
    return socket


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
        await asyncio.sleep(_POLL_SECONDS)
    await users.wait(shared=True)


async def _let_its_users_restart_it() -> None:
    """Wait briefly for the commands that were using a server, since it needs their settings."""
    deadline = time.monotonic() + _RESTART_SECONDS
    while time.monotonic() < deadline:
        if is_running() or _is_free(folder() / "users.lock", shared=False):
            return
        await asyncio.sleep(_POLL_SECONDS)


@dataclass
class _Launcher:
    """Starts the library's server with one command's settings, and shows what it logs."""

    engine: str | None
    model: str | None
    settings: str
    log: TextIO

    def show_log(self) -> None:
        sys.stderr.write(printable(self.log.read()))

    async def _start(self) -> subprocess.Popen[bytes]:
        socket = _prepare_socket()
        with (
            closing(Lock(folder() / "server.lock")) as lock,
            (folder() / "server.log").open("w") as log,
        ):
            await lock.wait()
            details = {
                "stdin": subprocess.DEVNULL,
                "stdout": log,
                "stderr": log,
                "pass_fds": [lock.descriptor],
            }
            engine = self.model and self.engine
            server = own_server.start(folder(), socket, engine, self.model, "--library", **details)
        (folder() / "server").write_text(f"{server.pid} {self.settings}")
        self.log.seek(0)
        return server

    async def listening(self) -> Path | None:
        """Return the socket once the server listens, or None if another's server stops first.

        The caller holds `start.lock`.
        """
        started = None if is_running() else await self._start()
        socket = _socket()
        # It may be loading for a command that was interrupted, or stopping for want of its socket.
        while not socket.exists():
            self.show_log()
            if started and started.poll() is not None:
                self.show_log()
                raise own_server.ServerExitedError
            if not (started or is_running()):
                return None
            await asyncio.sleep(_POLL_SECONDS)
        if not _is_private(socket.parent):
            raise PagestreamError(
                f"{socket.parent} holds your library's socket, but is not private to you; "
                "have it removed"
            )
        return socket

    async def keep_running(self, socket: Path) -> None:
        """Start the server again whenever it stops, unless it keeps doing so."""
        restarts: deque[float] = deque(maxlen=_MOST_RESTARTS)
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            self.show_log()
            if is_running():
                continue
            if len(restarts) == _MOST_RESTARTS and time.monotonic() - restarts[0] < _CALM_SECONDS:
                log = folder() / "server.log"
                raise UnavailableError(f"your library's server keeps stopping; see {log}")
            restarts.append(time.monotonic())
            say("your library's server has stopped, and is started again")
            with closing(Lock(folder() / "start.lock")) as starting:
                await starting.wait()
                if await self.listening() not in (socket, None):
                    raise UnavailableError("your library's server has moved; run the command again")


@asynccontextmanager
async def _meanwhile(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Do some work beside the block. If it fails, so does the block."""
    try:
        async with asyncio.TaskGroup() as group:
            task = group.create_task(work)
            yield
            task.cancel()
    except BaseExceptionGroup as failures:
        raise failures.exceptions[0] from None


@asynccontextmanager
async def reading_on() -> AsyncIterator[None]:
    """Have the library's server read every unfinished session meanwhile, also after a restart."""
    with closing(Lock(folder() / "reading.lock")) as lock:
        await lock.wait(shared=True)
        yield


@asynccontextmanager
async def server(
    session_id: str, engine: str | None, model: str | None, *, reads: bool, ours: Collection[str]
) -> AsyncIterator[str]:
    """Yield the address of the library's server, and keep one running there meanwhile.

    A command that `reads` pages needs a server with its own settings. Any will do for the others.
    """
    own_server.check_installed()
    _notes().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder().chmod(0o700)
    (folder() / "server.log").touch()
    model = str(Path(model).resolve()) if model and Path(model).is_dir() else model
    with ExitStack() as stack:
        users = stack.enter_context(closing(Lock(folder() / "users.lock")))
        log = stack.enter_context((folder() / "server.log").open(errors="replace"))
        socket = None
        while socket is None:
            await _let_its_users_restart_it()
            with closing(Lock(folder() / "start.lock")) as starting:
                await starting.wait()
                await _import_other_stores()
                model = model or (None if engine else _model_of(session_id))
                launcher = _Launcher(engine, model, _settings(model, ours), log)
                await users.wait(shared=True)
                log.seek(0, os.SEEK_END)
                if reads and is_running() and not _was_started_with(launcher.settings):
                    await _stop(users)
                socket = await launcher.listening()
        stack.callback(launcher.show_log)
        # A part of a batch that is read again stays a part of it.
        batch = batch_of(session_id)
        is_noted = is_named(session_id) or (batch is not None and is_named(batch))
        if reads and session_id and (model or not is_noted):
            (_notes() / own_server.name_of(session_id)).write_text(model or "")
        async with _meanwhile(launcher.keep_running(socket)):
            yield f"unix:{socket}"
