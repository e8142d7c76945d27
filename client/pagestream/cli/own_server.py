"""The server that `read` starts for itself when it is given none."""

import asyncio
import hashlib
import importlib.util
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import platformdirs

from pagestream.errors import PagestreamError

_STOP_SECONDS = 20


class ServerExitedError(Exception):
    """The server has said why, on our stderr."""


def folder_of(session_id: str) -> Path:
    """Each such session has a store of its own, so that several `read`s can run at once."""
    name = hashlib.sha256(session_id.encode(errors="replace")).hexdigest()[:24]
    return platformdirs.user_state_path("pagestream") / name


def forget(session_id: str) -> None:
    shutil.rmtree(folder_of(session_id), ignore_errors=True)


@asynccontextmanager
async def own_server(session_id: str, model: str | None) -> AsyncIterator[str]:
    """Yields its address: a socket that only this user can reach."""
    if not all(map(importlib.util.find_spec, ("pagestream_server", "sqlalchemy"))):
        raise PagestreamError(
            "this install is the client alone; pass --server HOST:PORT, "
            "or install Pagestream with its `server` and `local` extras"
        )
    with tempfile.TemporaryDirectory(prefix="pagestream-") as private:
        socket = Path(private) / "socket"
        command = [sys.executable, "-P", "-m", "pagestream_server", "--child"]
        command += ["--listen", f"unix:{socket}", "--data-dir", str(folder_of(session_id))]
        command += ["--render-workers", "2", *(["--model", model] if model else [])]
        # It stops when its stdin closes, so it never outlives us. Ctrl-C is ours to handle.
        server = await asyncio.create_subprocess_exec(
            *command, stdin=subprocess.PIPE, stdout=2, start_new_session=True
        )
        try:
            while not socket.exists():
                if server.returncode is not None:
                    raise ServerExitedError
                await asyncio.sleep(0.05)
            yield f"unix:{socket}"
        finally:
            assert server.stdin is not None
            server.stdin.close()
            try:
                await asyncio.wait_for(server.wait(), _STOP_SECONDS)
            except TimeoutError:
                server.kill()
