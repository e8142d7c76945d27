"""Manages the session of a command that reads a document."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager

from pagestream.aio import AsyncSession
from pagestream.cli import own_server
from pagestream.cli.filing import Filing
from pagestream.cli.output.files import Output
from pagestream.cli.running import Run
from pagestream.results import SessionInfo
from pagestream.support.locks import Lock


def new_id() -> str:
    """Make an id for a session that was given none."""
    return uuid.uuid4().hex[:16]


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
            # After a broken pipe the reader has had enough, and nobody will be told the id.
            keep = (
                may_resume
                and run.resume_flags is not None
                and not isinstance(error, BrokenPipeError)
            )
            raise
        finally:
            if not keep:
                shutil.rmtree(store, ignore_errors=True)
                Filing.forget(session_id)


async def status_for(session: AsyncSession, output: Output | Filing | None) -> SessionInfo:
    """Return the session's state. Raises PagestreamError if it cannot give this output."""
    info = await session.status()
    if output and info.drop_inputs:
        output.do_without_images(session.id)
    return info
