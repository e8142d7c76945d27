"""Provides a session for a reading that nobody will come back to."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Unpack

from pagestream import errors
from pagestream.aio import AsyncClient, AsyncSession
from pagestream.options import Options

# The ttl of a session whose owner means to delete it, in case that owner is killed first.
ORPHAN_SECONDS = 24 * 3600


@asynccontextmanager
async def temporary_session(
    client: AsyncClient, prefix: str, **options: Unpack[Options]
) -> AsyncIterator[AsyncSession]:
    """Open a session with a random id after `prefix`, and delete it at the end.

    It is not deleted if that would mean waiting out an outage again.
    """
    session = await client.open(f"{prefix}-{uuid.uuid4().hex[:16]}", **options)
    reachable = True
    try:
        async with session:
            yield session
    except errors.UnavailableError:
        reachable = False
        raise
    finally:
        if reachable:
            with suppress(errors.PagestreamError):
                await session.delete()
