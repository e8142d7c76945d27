"""Manages the session of a command that reads a document."""

import shutil
import uuid
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager

import click

from pagestream import errors
from pagestream.aio import AsyncClient, AsyncSession
from pagestream.cli.filing import Filing
from pagestream.cli.output.files import Output
from pagestream.cli.output.screen import say
from pagestream.cli.running import Run
from pagestream.results import SessionInfo
from pagestream.support import filed, own_server
from pagestream.support.locks import Lock


def new_id() -> str:
    """Make an id for a session that was given none."""
    return uuid.uuid4().hex[:16]


def _is_resumable(run: Run, error: BaseException) -> bool:
    # After a broken pipe the reader has had enough, and nobody will be told the id.
    is_untold = isinstance(error, BrokenPipeError | click.UsageError)
    return run.resume_flags is not None and not is_untold


@contextmanager
def session_of(run: Run, named: str | None, may_resume: bool = True) -> Iterator[str]:
    """Yield the session's id, which is `named` or a random one.

    With neither a name nor a server, the session has a store of its own, which is then deleted.
    It stays only if the user is told how to resume, and the library takes it in when they do.
    """
    if named or run.server:
        yield named or new_id()
        return
    own_server.check_installed()
    session_id, keep = new_id(), False
    run.private_store = store = own_server.state_folder() / own_server.name_of(session_id)
    store.mkdir(mode=0o700, parents=True)
    with closing(Lock(store / "command.lock")) as lock:
        lock.take()
        try:
            yield session_id
        except BaseException as error:
            keep = may_resume and _is_resumable(run, error)
            run.kept_session = session_id if keep else None
            raise
        finally:
            if not keep:
                shutil.rmtree(store, ignore_errors=True)
                filed.forget(session_id)


async def _delete(client: AsyncClient, session_ids: Sequence[str]) -> None:
    for session_id in session_ids:
        try:
            await client.session(session_id).delete()
        except errors.SessionNotFoundError:
            pass
        except errors.PagestreamError as error:
            say(f"session {session_id} stays on the server, since it cannot be deleted: {error}")
            return
        filed.forget(session_id)


@asynccontextmanager
async def deleted_afterwards(
    run: Run, client: AsyncClient, base: str, session_ids: Sequence[str]
) -> AsyncIterator[None]:
    """Delete these sessions from a server after the block, unless the user is told how to resume.

    `base` is the id that they would be resumed with.
    """
    try:
        yield
    except BaseException as error:
        if _is_resumable(run, error):
            run.kept_session = base
        elif not isinstance(error, errors.UnavailableError | errors.UnauthenticatedError):
            await _delete(client, session_ids)
        raise
    run.resume_flags = None
    await _delete(client, session_ids)


async def status_for(session: AsyncSession, output: Output | Filing | None) -> SessionInfo:
    """Return the session's state. Raises PagestreamError if it cannot give this output."""
    info = await session.status()
    if output and info.drop_inputs:
        output.do_without_images(session.id)
    return info
