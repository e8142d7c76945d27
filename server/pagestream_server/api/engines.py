"""Finds the engine that a request names, and starts it if this is its first use."""

import asyncio
from collections.abc import Sequence

from pagestream.v1.session_pb2 import SessionOptions
from pagestream_engine.protocol import EngineError
from pagestream_server import errors
from pagestream_server.pipeline import engine as pipeline
from pagestream_server.scheduler.backend import Backend
from pagestream_server.scheduler.backends import Backends
from pagestream_server.sessions.options import checked_languages

# Well within a client's deadline for a call.
_START_SECONDS = 20


def check_name(name: str, names: Sequence[str]) -> None:
    """Refuse the name of an engine that is not among these. "" is the default."""
    if name and name not in names:
        raise errors.InvalidRequestError(
            f"there is no engine {name[:40]!r} here; choose {' or '.join(names)}, "
            "or have the server started with that --engine"
        )


async def started(backends: Backends, name: str) -> Backend:
    """Return an engine's backend. If it takes long to start, the client is told to ask again."""
    try:
        return await asyncio.wait_for(backends.get(name), _START_SECONDS)
    except TimeoutError:
        raise errors.EngineStartingError(
            f"the {name or backends.names[0]} engine is starting; ask again"
        ) from None
    except EngineError as error:
        raise errors.EngineFailedError(str(error)) from None


async def check_language(backends: Backends, language: str) -> None:
    """Refuse languages that the recognisers cannot read. It starts the pipeline engine."""
    if lacking := (await started(backends, pipeline.NAME)).info.lacks(language):
        raise errors.InvalidRequestError(lacking)


async def for_session(backends: Backends, asked: SessionOptions, may_check: bool) -> Backend:
    """Start a session's engine, and the second reader too if it cannot do without that."""
    check_name(asked.engine, backends.names)
    info = (backend := await started(backends, asked.engine)).info
    is_checked = asked.verify and not info.is_pipeline
    if is_checked and not may_check:
        raise errors.EngineFailedError(
            "this session needs the second reader, and the server has --no-second-reader"
        )
    if is_checked or info.reads_crops:
        await check_language(backends, checked_languages(asked.language))
    return backend
