"""What the commands that move pages do."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from pagestream import errors
from pagestream.aio import AsyncSession, Format
from pagestream.cli.screen import Screen
from pagestream.results import Page, Receipt
from pagestream.sources import display_name

FLAGGED = 3


@dataclass
class Batch:
    """Files to push, numbered from `first_sequence` so that sending them again is harmless."""

    files: Sequence[Path]
    skip_unreadable: bool
    first_sequence: int = 1
    receipts: list[Receipt] = field(default_factory=list)

    async def push(self, session: AsyncSession) -> None:
        for sequence, file in enumerate(self.files, self.first_sequence):
            try:
                receipt = await session.push(file, sequence=sequence)
            except errors.InputError as error:
                if not self.skip_unreadable:
                    raise
                cause = str(error).partition(";")[0]
                receipt = await session.skip(display_name(file), cause, sequence=sequence)
            self.receipts.append(receipt)

    @property
    def pages(self) -> range:
        return range(self.receipts[0].pages.start, self.receipts[-1].pages.stop)


async def deliver(
    session: AsyncSession,
    output: BinaryIO,
    format: Format | None,
    *,
    feed: Coroutine[Any, Any, None] | None = None,
    pages: range | None = None,
    after: int = 0,
) -> int:
    """Write pages as they are read, while `feed` sends more. Returns the exit code."""
    screen = Screen(output, pages)

    all_read = asyncio.Event()

    async def watch() -> None:
        async with aclosing(session.events(after=after, deltas=screen.is_live)) as events:
            async for event in events:
                screen.show(event)
                if pages and isinstance(event, Page) and event.position >= pages[-1]:
                    break
        all_read.set()

    async def write() -> None:
        # Half of an object is of no use to anyone, so a failure should leave none.
        if format == "json":
            await all_read.wait()
        if format is not None:
            async with aclosing(session.export(format, follow=True, pages=pages)) as parts:
                async for part in parts:
                    screen.write(part)

    with screen.showing():
        try:
            async with asyncio.TaskGroup() as group:
                for job in filter(None, (feed, watch(), write())):
                    group.create_task(job)
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
    screen.sum_up()
    status = await session.status()
    if status.state == "cancelled" and (pages is None or status.pages_done < pages[-1]):
        raise errors.cancelled(session.id, status.pages_done, status.page_count)
    return FLAGGED if screen.flagged else 0
