"""Starts a server for whoever is given none, and runs one that leaves nothing behind."""

import asyncio
import hashlib
import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any

import platformdirs

from pagestream.errors import PagestreamError
from pagestream.support.locks import Lock

MODULE = "pagestream_server"
# As a server's address, the person's own.
LIBRARY = "library"
STOP_SECONDS = 20


class ServerExitedError(Exception):
    """The server exited while it was starting. It has said why, on our stderr."""


def state_folder() -> Path:
    """Return the folder that holds all that commands keep for this user."""
    return platformdirs.user_state_path("pagestream")


def name_of(session_id: str) -> str:
    """Return a file name that stands for a session's id."""
    return hashlib.sha256(session_id.encode(errors="replace")).hexdigest()[:24]


def is_installed() -> bool:
    """Return whether this install has the server."""
    return all(map(importlib.util.find_spec, ("pagestream_server", "sqlalchemy")))


def check_installed() -> None:
    """Raise PagestreamError unless this install has the server."""
    if not is_installed():
        raise PagestreamError(
            "this install is the client alone; name a server with --server or PAGESTREAM_SERVER, "
            "or install Pagestream with its `server` extra"
        )


def start(
    folder: Path, socket: Path, engine: str | None, model: str | None, *flags: str, **details: Any
) -> subprocess.Popen[bytes]:
    """Start a server on this data folder and socket. Ctrl-C is ours to handle, and not its."""
    command = [sys.executable, "-P", "-m", MODULE, "--child", *flags]
    command += ["--listen", f"unix:{socket}", "--data-dir", str(folder)]
    command += ["--engine", engine] if engine else []
    command += ["--model", model] if model else []
    # To a command, that variable is the engine of its session.
    variables = {name: value for name, value in os.environ.items() if name != "PAGESTREAM_ENGINE"}
    return subprocess.Popen(command, env=variables, start_new_session=True, **details)


@asynccontextmanager
async def private_server(folder: Path, engine: str | None, model: str | None) -> AsyncIterator[str]:
    """Run a server on a store of its own, and yield its address: a socket private to this user."""
    check_installed()
    with (
        closing(Lock(folder / "server.lock")) as lock,
        tempfile.TemporaryDirectory(prefix="pagestream-") as private,
    ):
        lock.take()
        socket = Path(private) / "socket"
        # It stops when its stdin closes, so it never outlives us.
        details = {"stdin": subprocess.PIPE, "stdout": 2, "pass_fds": [lock.descriptor]}
        server = start(folder, socket, engine, model, **details)
        try:
            while not socket.exists():
                if server.poll() is not None:
                    raise ServerExitedError
                await asyncio.sleep(0.05)
            if model:
                (folder / "model").write_text(model)
            yield f"unix:{socket}"
        finally:
            try:
                await asyncio.to_thread(server.communicate, timeout=STOP_SECONDS)
            except subprocess.TimeoutExpired:
                server.kill()
