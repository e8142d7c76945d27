"""What a person sees: on a terminal, live text and a progress bar; in a pipe, only warnings."""

import codecs
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from rich import progress
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from pagestream.results import Delta, Page, SessionInfo

_LIVE_LINES = 6
_LIVE_CHARACTERS = 2000
_MAX_WARNINGS = 10
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MARKUP = re.compile(r"<BLOCK>[^\n]{0,80}?(?:<FORK>|$)|</?[\w+#-]{1,40}>|<[^\s>]{0,40}$")


def printable(text: str) -> str:
    """Names and text come from other people, and must not drive the terminal."""
    return _CONTROLS.sub("", text)


def say(message: str) -> None:
    print(f"pagestream: {printable(' '.join(message.split()))}", file=sys.stderr)


class Screen:
    def __init__(self, output: BinaryIO, pages: range | None) -> None:
        self._output, self._pages = output, pages
        self._console = Console(stderr=True)
        self.is_live = sys.stderr.isatty() and self._console.is_terminal
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("pages"),
            progress.TimeElapsedColumn(),
            console=self._console,
        )
        self._task = self._bar.add_task("", total=None)
        self._reading: tuple[int, int] | None = None
        self._text = ""
        self._unfinished_line = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self.flagged = 0

    @contextmanager
    def showing(self) -> Iterator[None]:
        if not self.is_live:
            yield
            return
        with Live(console=self._console, get_renderable=self._draw, transient=True):
            yield

    def _draw(self) -> RenderableType:
        words = printable(_MARKUP.sub(" ", self._text)).split()
        lines = Text(" ".join(words), style="dim").wrap(self._console, self._console.width)
        return Group(*lines[-_LIVE_LINES:], self._bar)

    def write(self, data: bytes) -> None:
        if not (self.is_live and self._output.isatty()):
            self._output.write(data)
            self._output.flush()
            return
        # On the same terminal as the bar, text must go above it, in whole lines.
        text = self._unfinished_line + self._decoder.decode(data)
        *lines, self._unfinished_line = text.split("\n")
        for line in lines:
            self._console.print(Text(printable(line)), soft_wrap=True)

    def show(self, event: Page | Delta | SessionInfo) -> None:
        if isinstance(event, SessionInfo):
            pages = self._pages or range(1, event.page_count + 1)
            done = min(max(event.pages_done - pages.start + 1, 0), len(pages))
            self._bar.update(self._task, total=len(pages) or None, completed=done)
        elif isinstance(event, Delta):
            if self._reading != (event.page, event.attempt):
                self._reading, self._text = (event.page, event.attempt), ""
            self._text = (self._text + event.text)[-_LIVE_CHARACTERS:]
        elif self._pages is None or event.position in self._pages:
            # The next page's text can overtake this page's result.
            if self._reading and self._reading[0] <= event.number:
                self._text = ""
            self.flagged += event.flagged
            if event.flagged and self.flagged <= _MAX_WARNINGS:
                say(f"page {event.position} is {event.status}: {event.detail}")

    def sum_up(self) -> None:
        if self.flagged > _MAX_WARNINGS:
            say(f"{self.flagged} pages are flagged in all; --format json has each one's status")
