"""Finds the tenant of a call, and ends the calls of a token that is withdrawn."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import grpc

from pagestream_server.api import messages
from pagestream_server.api.security import tokens
from pagestream_server.api.security.reloaded import Reloaded
from pagestream_server.errors import UnauthenticatedError
from pagestream_server.sessions.tenant import Tenant

if TYPE_CHECKING:
    from pagestream_server.api.security.tls import Tls

Context = grpc.aio.ServicerContext[Any, Any]

# A client that has stopped reading is not waited for.
_FAREWELL_SECONDS = 1.0


class _Call(NamedTuple):
    context: Context
    # Of its token, if the server has any.
    digest: bytes | None
    tenant: str


def _bearer(context: Context) -> str:
    given = [value for key, value in context.invocation_metadata() or () if key == "authorization"]
    words = str(given[0]).split() if len(given) == 1 else []
    if len(words) != 2 or words[0].lower() != "bearer":
        raise UnauthenticatedError(
            "this server needs a token; send one, as the metadata `authorization: Bearer TOKEN`"
        )
    return words[1]


async def _end(task: asyncio.Task[Any], context: Context, error: UnauthenticatedError) -> None:
    with suppress(grpc.aio.BaseError, TimeoutError):
        async with asyncio.timeout(_FAREWELL_SECONDS):
            await context.abort_with_status(messages.status(error))
    task.cancel()


class Access:
    """Authenticates calls, and tracks the running ones so that a withdrawn token can end them."""

    def __init__(self, tokens_file: Path | None = None, tls: "Tls | None" = None) -> None:
        self.file = None
        if tokens_file:
            self.file = Reloaded("tokens", tokens.parse, tokens_file, admits=tokens_file)
        self._files = [files for files in (self.file, tls.files if tls else None) if files]
        self._calls: dict[asyncio.Task[Any], _Call] = {}

    def _lockout(self) -> UnauthenticatedError | None:
        """Emptying or deleting a file is a way to withdraw what it granted, so it fails closed."""
        for files in self._files:
            if files.is_void():
                return UnauthenticatedError(
                    f"the server cannot use its {files.kind}, so it lets nobody in; "
                    "ask its operator to look at its log"
                )
        return None

    def tenant(self, context: Context) -> Tenant:
        """Authenticate a call and return its tenant, or raise UnauthenticatedError.

        It must be called in the task that serves the call.
        """
        if error := self._lockout():
            raise error
        digest, tenant = None, Tenant()
        if self.file:
            if (digest := tokens.digest(_bearer(context))) not in self.file.value:
                raise UnauthenticatedError(
                    "this server does not know that token; ask for a new one"
                )
            tenant = self.file.value[digest]
        task = asyncio.current_task()
        assert task is not None
        if task not in self._calls:
            self._calls[task] = _Call(context, digest, tenant.name)
            task.add_done_callback(self._calls.pop)
        return tenant

    async def refresh(self) -> None:
        """Reload the tokens file, and end the calls that are no longer allowed.

        A stream can last for days, so it must not outlive its token.
        """
        changed = self.file.refresh() if self.file else False
        calls = dict(self._calls)
        if (error := self._lockout()) is None:
            if not (self.file and changed):
                return
            error = UnauthenticatedError("this token has been withdrawn; go on with a new one")
            valid = {(digest, tenant.name) for digest, tenant in self.file.value.items()}
            calls = {
                t: call for t, call in calls.items() if (call.digest, call.tenant) not in valid
            }
        await asyncio.gather(*(_end(task, call.context, error) for task, call in calls.items()))
