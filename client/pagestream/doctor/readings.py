"""Sends the bundled pages in several ways. Each has a session of its own, and deletes it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Unpack

from pagestream.aio import AsyncClient, AsyncSession
from pagestream.doctor import known
from pagestream.options import Options
from pagestream.results import Page
from pagestream.support.temporary import temporary_session

Sender = Callable[[AsyncSession], Awaitable[None]]


@dataclass(frozen=True)
class Reading:
    """Holds the results of one reading of the bundled pages, and the seconds that it took."""

    pages: list[Page]
    markdown: str
    mode: str
    seconds: float

    @property
    def texts(self) -> list[str]:
        """The plain text of each page, with single spaces."""
        return [known.even(" ".join(block.text for block in page.blocks)) for page in self.pages]


async def _push(session: AsyncSession, first: int, last: int) -> None:
    await session.push(known.pdf(), name="pages.pdf", pages=range(first, last + 1))


async def _wait_for(session: AsyncSession, number: int) -> None:
    async for _ in session.pages(until=number):
        pass


def at_once(first: int, last: int) -> Sender:
    """Return a sender that pushes the pages from `first` to `last` as one input."""
    return lambda session: _push(session, first, last)


def with_a_pause(count: int, window: int, seconds: float) -> Sender:
    """Return a sender that pauses for `seconds` once the first window is read.

    The server falls idle then, so that window's tail has to be stored and restored.
    """

    async def send(session: AsyncSession) -> None:
        # With the page that the model looks ahead to.
        await _push(session, 1, window + 1)
        await _wait_for(session, window)
        await asyncio.sleep(seconds)
        await _push(session, window + 2, count)

    return send


def as_scanned(count: int) -> Sender:
    """Return a sender that pushes one page at a time, as a scanner would.

    It is never more than a page ahead of the model, which gives the smallest live windows.
    """

    async def send(session: AsyncSession) -> None:
        for number in range(1, count + 1):
            await _push(session, number, number)
            await _wait_for(session, number - 1)

    return send


async def read(client: AsyncClient, send: Sender, **options: Unpack[Options]) -> Reading:
    """Read what `send` pushes in a temporary session, and return the timed results."""
    started = time.monotonic()
    # The pages have a text layer, and it is the engine that is to be checked.
    options["text_layer"] = "off"
    async with temporary_session(client, "doctor", **options) as session:
        await send(session)
        mode = (await session.finish()).mode
        pages = [page async for page in session.pages()]
        seconds = time.monotonic() - started
        return Reading(pages, await session.markdown(), mode, seconds)
