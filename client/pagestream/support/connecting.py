"""Gives a blocking program a client, of the server that it names or of one that is its own."""

import logging
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from pagestream.errors import UnavailableError
from pagestream.support import own_server
from pagestream.sync import Client

log = logging.getLogger("pagestream")

_POLL_SECONDS = 0.02
# Nobody will restart a server of one's own, so an outage is not waited out.
_OWN_PATIENCE = 5
# In bytes, on macOS. Linux allows four more.
_LONGEST_SOCKET_PATH = 103


def _relay(server_log: TextIO) -> None:
    for line in server_log.read().splitlines():
        log.warning("%s", line)


def _stop(server: subprocess.Popen[bytes]) -> None:
    # Closing its stdin is not enough if this process has forked, since the child has a copy.
    server.send_signal(signal.SIGINT)
    try:
        server.communicate(timeout=own_server.STOP_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()


class OwnServer:
    """Starts a server on a temporary store, without waiting for it. `close` leaves nothing."""

    def __init__(self, engine: str | None = None, model: str | None = None) -> None:
        own_server.check_installed()
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pagestream-")))
            self._socket = folder / "socket"
            if len(os.fsencode(self._socket)) > _LONGEST_SOCKET_PATH:
                raise UnavailableError(
                    f"the path of {folder.parent} is too long for a server's socket; "
                    "set TMPDIR to a shorter one"
                )
            # Through a file, what it says reaches a notebook, and an error can name the cause.
            with (folder / "log").open("w") as output:
                streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
                self._process = own_server.start(folder, self._socket, engine, model, **streams)
            stack.callback(_stop, self._process)
            self._log = stack.enter_context((folder / "log").open(errors="replace"))
            stack.callback(_relay, self._log)
            self._stack = stack.pop_all()

    def connect(self) -> Client:
        """Return a client once the server listens. Raises UnavailableError if it exits first."""
        while not self._socket.exists():
            if self._process.poll() is not None:
                self._log.seek(0)
                lines = self._log.read().splitlines() or ["it gave no reason"]
                raise UnavailableError(f"the server could not start: {lines[-1]}")
            _relay(self._log)
            time.sleep(_POLL_SECONDS)
        _relay(self._log)
        return Client(f"unix:{self._socket}", patience=_OWN_PATIENCE, token="")

    def close(self) -> None:
        """Stop the server, and delete its store."""
        self._stack.close()


def named_server() -> str | None:
    """Return the address that the variable PAGESTREAM_SERVER gives, unless it is the library."""
    address = os.environ.get("PAGESTREAM_SERVER")
    # Nothing is kept, so a server of one's own does the same without disturbing the library's.
    return None if address in ("", own_server.LIBRARY) else address


@contextmanager
def connected(
    server: str | Client | None = None, engine: str | None = None, model: str | None = None
) -> Iterator[Client]:
    """Yield a client of `server`, or else of PAGESTREAM_SERVER, or else of a server of its own."""
    server = None if server == own_server.LIBRARY else server or named_server()
    if server and model:
        raise ValueError("the server chooses the model; give model or server, not both")
    with ExitStack() as stack:
        if isinstance(server, Client):
            yield server
        elif server:
            yield stack.enter_context(Client(server))
        else:
            own = OwnServer(engine, model)
            stack.callback(own.close)
            yield stack.enter_context(own.connect())
