"""Feeds a session that others may be correcting, so that each input lands exactly once."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from tenacity import retry, retry_if_exception_type, wait_random_exponential

from pagestream import errors
from pagestream.aio import AsyncSession
from pagestream.results import Receipt

T = TypeVar("T")


# The pauses grow long enough, in the end, for the other client's upload.
@retry(retry=retry_if_exception_type(errors.FencedError), wait=wait_random_exponential(0.1, max=30))
async def retry_if_fenced(step: Callable[[], Awaitable[T]]) -> T:
    """Run `step`, and repeat it whenever another client takes over the session (FencedError).

    Each repeat takes the session back, so `step` must be safe to repeat.
    """
    return await step()


async def skip_once(
    session: AsyncSession, name: str, cause: str, noted: int, note: Callable[[int], None]
) -> Receipt:
    """Skip an input exactly once, even across restarts.

    A skip has no key, so `note` is called first to store its sequence number. A later attempt
    passes that number as `noted`, which is otherwise 0.
    """
    while True:
        if not noted:
            note(noted := (await session.status()).next_sequence)
        try:
            return await retry_if_fenced(partial(session.skip, name, cause, sequence=noted))
        except errors.ConflictError as error:
            if error.reason not in ("INPUT_CONFLICT", "SEQUENCE_GAP"):
                raise
            noted = 0
