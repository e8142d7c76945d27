"""Runs a command: finds its server, and turns what goes wrong into one line and an exit code."""

import asyncio
import functools
import logging
import os
import shlex
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from pagestream import errors
from pagestream.aio import AsyncClient
from pagestream.cli.own_server import ServerExitedError, folder_of, own_server
from pagestream.cli.screen import say

FAILED = 1
INTERRUPTED = 130
_BROKEN_PIPE = 141


@dataclass
class Run:
    server: str | None
    patience: float
    # Flags that make this command go on where it stopped. None until there is something to resume.
    resume_flags: list[str] | None = None

    def way_on(self) -> str:
        again = shlex.join(["pagestream", *sys.argv[1:], *(self.resume_flags or ())])
        return f"The pages taken so far are kept; go on with: {again}"

    def is_local(self, session_id: str) -> bool:
        """Whether an earlier `read` kept this session, on a server of its own."""
        return self.server is None and folder_of(session_id).exists()

    @asynccontextmanager
    async def connect(
        self, session_id: str | None = None, *, own: bool = False, model: str | None = None
    ) -> AsyncIterator[AsyncClient]:
        async with AsyncExitStack() as stack:
            address, patience = self.server, self.patience
            if session_id is not None and (own or self.is_local(session_id)):
                address = await stack.enter_async_context(own_server(session_id, model))
                # Nobody will restart it.
                patience = min(patience, 5)
            yield await stack.enter_async_context(AsyncClient(address, patience=patience))


class _Say(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._last = ""

    def emit(self, record: logging.LogRecord) -> None:
        # Each of a command's streams reports the same outage.
        if self._last != (message := record.getMessage()):
            say(message)
        self._last = message


def command(body: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., None]:
    @functools.wraps(body)
    def main(server: str | None, patience: float, **flags: Any) -> None:
        run = Run(server, patience)
        log = logging.getLogger("pagestream")
        log.setLevel(logging.INFO)
        log.addHandler(_Say())
        try:
            sys.exit(asyncio.run(body(run, **flags)))
        except errors.PagestreamError as error:
            message = str(error)
            if run.resume_flags is not None and isinstance(error, errors.InputError):
                message += ", or add --skip-unreadable"
            if run.resume_flags is not None and (
                isinstance(error, errors.InputError | errors.UnavailableError)
                or error.reason == "STORAGE_FULL"
            ):
                message += f". {run.way_on()}"
            say(message)
        except ServerExitedError:
            pass
        except KeyboardInterrupt:
            if run.resume_flags is not None:
                say(f"interrupted. {run.way_on()}")
            sys.exit(INTERRUPTED)
        except BrokenPipeError:
            # Python would complain again when it flushes stdout at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_BROKEN_PIPE)
        except OSError as error:
            way_on = "" if run.resume_flags is None else f". {run.way_on()}"
            say(f"cannot write the output: {error.strerror}; make room, or use another -o{way_on}")
        sys.exit(FAILED)

    return main
