"""Runs a command: finds its server, and turns what goes wrong into one line and an exit code."""

import asyncio
import functools
import logging
import os
import shlex
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from pagestream import errors
from pagestream.aio import AsyncClient
from pagestream.cli import library
from pagestream.cli.output.screen import say
from pagestream.support import own_server
from pagestream.support.own_server import LIBRARY
from pagestream.transport.connection import DEFAULT_ADDRESS, Tls

FAILED = 1
# Done, but pages are flagged or missing.
FLAGGED = 3
INTERRUPTED = 130
_BROKEN_PIPE = 141
_TERMINATED = 143
_SECRETS = ("--token", "--password")
_ADDRESS_FLAGS = ("server", "token", "tls", "tls_ca", "tls_cert", "tls_key")
_RESUMABLE = (errors.InputError, errors.UnavailableError, errors.QuotaExceededError)


def resume_hint(arguments: Sequence[str], added: Sequence[str]) -> str:
    """Return a sentence with the command line that resumes a job, with no secret in it."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    kept, again = [], []
    rest = iter(arguments[:end])
    for argument in rest:
        if (name := argument.partition("=")[0]) not in _SECRETS:
            kept.append(argument)
            continue
        again.append(name)
        if name == argument:
            next(rest, None)
    line = shlex.join(["pagestream", *kept, *added, *arguments[end:]])
    needs = f"add your {' and '.join(again)} again, and " if again else ""
    return f"The pages taken so far are kept; {needs}go on with: {line}"


@dataclass
class Run:
    """Holds what one run of a command needs: how to reach its server, and how to resume it."""

    server: str | None
    patience: float
    token: str | None = field(repr=False)
    tls: Tls | None
    overwrite: bool = False
    # Of a server that the command starts for itself.
    engine: str | None = None
    # For a session that is to leave nothing behind.
    private_store: Path | None = None
    # Scans were passed over, so even a job that goes well has not read all that was meant.
    is_incomplete: bool = False
    # Flags that make this command go on where it stopped. None until there is something to resume.
    resume_flags: list[str] | None = None
    # The id of a session that the user did not name, and that outlasts the command.
    kept_session: str | None = None

    def resume_hint(self) -> str:
        """Return the text to add to a message on how to resume, or "" if there is no way."""
        return (
            "" if self.resume_flags is None else f". {resume_hint(sys.argv[1:], self.resume_flags)}"
        )

    def check_model(self) -> None:
        """Raise a usage error if --model is typed although a server is given."""
        source = click.get_current_context().get_parameter_source("model")
        if self.server not in (None, LIBRARY) and source is ParameterSource.COMMANDLINE:
            raise click.UsageError(
                "the server chooses the model; give --model or --server, not both"
            )

    def uses_library(self, session_id: str = "", own: bool = False) -> bool:
        """Return whether the command is for the person's library.

        With no server given, it is, unless one runs at the default address. That one is not asked
        for a session that is in the library, nor by a command that reads on its `own`.
        """
        if self.server or own or library.has(session_id):
            return self.server in (None, LIBRARY)
        return own_server.is_installed() and not _is_listening(DEFAULT_ADDRESS)

    @asynccontextmanager
    async def connect(
        self,
        session_id: str = "",
        *,
        own: bool = False,
        reads: bool = False,
        model: str | None = None,
    ) -> AsyncIterator[AsyncClient]:
        """Yield a client of the command's server, which is started if need be."""
        if self.private_store:
            server = own_server.private_server(self.private_store, self.engine, model)
        elif self.uses_library(session_id, own):
            server = library.server(
                session_id, self.engine, model, reads=own or reads, ours=_variables()
            )
        else:
            address = self.server or DEFAULT_ADDRESS
            async with AsyncClient(
                address, patience=self.patience, token=self.token, tls=self.tls
            ) as client:
                yield client
            return
        # Nobody will restart a private server.
        patience = min(self.patience, 5) if self.private_store else self.patience
        async with server as address, AsyncClient(address, patience=patience, token="") as client:
            yield client


def _is_listening(address: str) -> bool:
    host, _, port = address.rpartition(":")
    with suppress(OSError), socket.create_connection((host, int(port)), timeout=1):
        return True
    return False


def _variables() -> set[str]:
    """Return the variables that are set and that commands take, which a server does not."""
    given = {name for name in os.environ if name.startswith("PAGESTREAM_")}
    if not given:
        # Looking at every command would import them all.
        return given
    commands = getattr(click.get_current_context().find_root().command, "commands", {}).values()
    return given & {flag.envvar for each in commands for flag in each.params}


class _Say(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._last = ""

    def emit(self, record: logging.LogRecord) -> None:
        # Each of a command's streams reports the same outage.
        if self._last != (message := record.getMessage()):
            say(message)
        self._last = message


@contextmanager
def _saying_logs() -> Iterator[None]:
    log, handler = logging.getLogger("pagestream"), _Say()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def _run_of(flags: dict[str, Any]) -> Run:
    """These flags can come before the command's name too."""
    context = click.get_current_context()
    given = {name: flags.pop(name) for name in _ADDRESS_FLAGS}
    for name in given:
        if context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            given[name] = context.find_root().params[name]
    server, token, tls, *files = given.values()
    tls = Tls(*files) if tls or any(files) else None
    return Run(
        server,
        flags.pop("patience"),
        token,
        tls,
        flags.pop("overwrite", False),
        # A retry's engine is not the session's.
        flags.get("engine") if "model" in flags else None,
    )


def advice(error: errors.PagestreamError) -> str:
    """Return an error's message with the flag that helps, since the SDK's messages name none."""
    if error.reason == "PASSWORD_REQUIRED":
        return f"{error} (--password)"
    if error.reason == "PAGE_CORRECTED":
        return f"{error} (--discard-corrections)"
    if error.reason == "WOULD_LOSE":
        return f"{error} (--allow-loss)"
    if isinstance(error, errors.UnauthenticatedError):
        return f"{error} (--token)"
    return str(error)


async def _until_terminated(work: Coroutine[Any, Any, int | None]) -> int | None:
    task = asyncio.current_task()
    assert task is not None
    with suppress(NotImplementedError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    return await work


def command(body: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., None]:
    """Wrap an async command for click: pass it a `Run`, and exit with its code.

    An expected error or an interruption becomes at most one line on stderr, and an exit code.
    """

    @functools.wraps(body)
    def main(**flags: Any) -> None:
        run = _run_of(flags)
        try:
            with _saying_logs():
                code = asyncio.run(_until_terminated(body(run, **flags)))
            sys.exit(code or (FLAGGED if run.is_incomplete else 0))
        except errors.PagestreamError as error:
            message = advice(error)
            is_bad_file = isinstance(error, errors.InputError) and run.resume_flags is not None
            if is_bad_file and flags.get("skip_unreadable") is False:
                message += ", or add --skip-unreadable"
            if isinstance(error, _RESUMABLE) or error.reason in ("STORAGE_FULL", "SCANNER_STOPPED"):
                message += run.resume_hint()
            if run.kept_session and run.kept_session not in message:
                message += f". The pages taken so far are kept in session {run.kept_session}"
            say(message)
        except own_server.ServerExitedError:
            pass
        except (KeyboardInterrupt, asyncio.CancelledError) as stop:
            if run.resume_flags is not None:
                say(f"interrupted{run.resume_hint()}")
            sys.exit(INTERRUPTED if isinstance(stop, KeyboardInterrupt) else _TERMINATED)
        except BrokenPipeError:
            # Python would complain again when it flushes stdout at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_BROKEN_PIPE)
        except OSError as error:
            what, step = "the output", "make room, or use another -o"
            if error.filename:
                what, step = error.filename, "check its folder's permissions and free space"
            say(f"cannot write {what}: {error.strerror}; {step}{run.resume_hint()}")
        sys.exit(FAILED)

    return main
