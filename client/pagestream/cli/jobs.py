"""Follows a session until its pages are read, and says how they came out."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import aclosing, nullcontext
from typing import Any

from pagestream import errors, ranges
from pagestream.aio import AsyncSession
from pagestream.cli.filing import Filing
from pagestream.cli.output.exports import write_export
from pagestream.cli.output.files import Output
from pagestream.cli.output.screen import Screen, say
from pagestream.cli.progress import Progress, describe
from pagestream.cli.running import FLAGGED
from pagestream.formats import FORMATS
from pagestream.ranges import Runs
from pagestream.results import Page, SessionInfo
from pagestream.support import page_lists

_MAX_WARNINGS = 10

Work = Coroutine[Any, Any, None]


async def together(*jobs: Work) -> None:
    """Run jobs concurrently. The first failure stops the others, and is raised unwrapped."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


class Hints:
    """Prints hints about pages on stderr. A command's documents share it, so each comes once."""

    def __init__(self) -> None:
        self._has_hinted = False

    def hint(self, born_digital: int, info: SessionInfo) -> None:
        """Suggest `--text-layer auto`, once, if the model read pages that had a text layer."""
        if born_digital and info.text_layer == "off" and not self._has_hinted:
            self._has_hinted = True
            say(
                f"{born_digital} of these pages had a text layer; --text-layer auto "
                "would take it as it is, without the model"
            )


class Job:
    """Follows the pages with these numbers, or the whole document, from the state `before` on.

    With a `label` it is one of several, and leaves the terminal to its caller. With `names_files`
    a warning says which file its page is from.
    """

    def __init__(
        self,
        session: AsyncSession,
        before: SessionInfo,
        pages: Runs | None = None,
        *,
        label: str = "",
        hints: Hints | None = None,
        names_files: bool = False,
    ) -> None:
        self._session, self._after = session, before.last_event_id
        self._progress = Progress(before, pages)
        self._is_resumed = pages is None and before.pages_done > 0
        self._label, self._hints = label, hints or Hints()
        self._names_files = names_files
        # The file of each page that has been reported, by the page's number.
        self._files: dict[int, str] = {}
        self._screen = Screen()
        self._all_read = asyncio.Event()
        self._warnings = 0
        self._is_whole = True
        self._outdated: errors.DocumentChangedError | None = None

    def _say(self, message: str) -> None:
        say(f"{self._label}: {message}" if self._label else message)

    def _add(self, page: Page) -> None:
        if self._progress.add(page):
            self._warnings += 1
            self._files[page.number] = page.input.name
            if self._warnings <= _MAX_WARNINGS:
                place = f" (page {page.input.index + 1} of {page.input.name})"
                self._say(describe(page) + (place if self._names_files else ""))

    async def _watch(self) -> None:
        deltas, waiting = self._screen.is_live and not self._label, ""
        async with aclosing(self._session.events(after=self._after, deltas=deltas)) as events:
            async for event in events:
                if isinstance(event, SessionInfo):
                    if waiting != (waiting := event.waiting) and waiting:
                        self._say(f"waiting: {waiting}")
                    self._progress.see(event)
                    self._screen.count(*self._progress.counts)
                else:
                    self._screen.show(event)
                    if isinstance(event, Page):
                        self._add(event)
                if self._progress.is_done:
                    break
        self._all_read.set()

    async def _write(self, output: Output | Filing) -> None:
        if isinstance(output, Filing):
            self._is_whole = await output.write(self._session, self._screen, follow=True)
            return
        if FORMATS[output.format].is_all_or_nothing and not output.is_draft:
            await self._all_read.wait()
        positions = None
        if self._progress.pages is not None:
            found = ranges.positions((await self._session.status()).order, self._progress.pages)
            positions = [range(found[0].start, found[-1].stop)] if found else []
        try:
            self._is_whole = await write_export(
                self._session, output, self._screen, True, positions
            )
        except errors.DocumentChangedError as error:
            self._outdated = error
            if not self._all_read.is_set():
                self._say("a page that was already written has changed; reading on without output")

    async def run(
        self, output: Output | Filing | None = None, feed: Callable[[], Work] | None = None
    ) -> int:
        """Write pages as they are read, while `feed` sends more. Returns the exit code."""
        with nullcontext() if self._label else self._screen.showing():
            writing = [self._write(output)] if output else []
            await together(self._watch(), *writing, *([feed()] if feed else []))
        progress = self._progress
        progress.see(info := await self._session.status())
        # The session does not count its unchecked pages, so those of an earlier run are listed.
        if not progress.knows_every_flag or self._is_resumed:
            async for page in self._session.results(partial=True):
                self._add(page)
        if self._warnings > _MAX_WARNINGS and progress.flagged:
            shown = page_lists.show_some(ranges.from_numbers(progress.flagged))
            files = ", ".join(dict.fromkeys(self._files[number] for number in progress.flagged))
            where = f", in {files}" if self._names_files else ""
            self._say(f"{len(progress.flagged)} pages are flagged in all ({shown}){where}")
        if blank := progress.blank:
            self._say(blank)
        for sentence in progress.unchecked:
            self._say(sentence)
        self._hints.hint(progress.born_digital, info)
        if info.state == "cancelled" and not progress.is_done:
            raise errors.cancelled(info.id, info.pages_done, info.page_count)
        if self._outdated:
            raise self._outdated
        # A separator sheet is in no document, so what became of it does not count.
        is_flagged = progress.flagged and not isinstance(output, Filing)
        return FLAGGED if is_flagged or not self._is_whole else 0
