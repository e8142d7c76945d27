"""Shows live text and a progress bar on a terminal, and only warnings in a pipe."""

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

from pagestream.results import Delta, Page
from pagestream.web.live_text import readable

_LIVE_LINES = 6
_LIVE_CHARACTERS = 2000
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Remove control characters, except for tabs and newlines.

    Names and text come from other people, and must not drive the terminal.
    """
    return _CONTROLS.sub("", text)


def one_line(text: str) -> str:
    """Escape the characters that are not printable, for a cell of a table.

    A cell must not begin a new row or change the direction of the text around it.
    """
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(message: str) -> None:
    """Print a message on stderr as one line, after the program's name."""
    print(f"pagestream: {printable(' '.join(message.split()))}", file=sys.stderr)


class Screen:
    """Draws a progress bar and the text being read, if stderr is a terminal."""

    def __init__(self, unit: str = "pages") -> None:
        self._console = Console(stderr=True)
        self.is_live = sys.stderr.isatty() and self._console.is_terminal
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn(unit),
            progress.TimeElapsedColumn(),
            console=self._console,
        )
        self._task = self._bar.add_task("", total=None)
        self._reading: tuple[int, int] | None = None
        self._is_showing = False
        self._text = ""
        self._unfinished_line = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Show the live display for the length of a `with` block, if stderr is a terminal."""
        if not self.is_live:
            yield
            return
        # Results go to stdout as they are, and not through the display.
        live = Live(
            console=self._console, get_renderable=self._draw, transient=True, redirect_stdout=False
        )
        with live:
            self._is_showing = True
            try:
                yield
            finally:
                self._is_showing = False
                if self._unfinished_line:
                    self._print(self._unfinished_line)

    def _draw(self) -> RenderableType:
        words = printable(readable(self._text)[-_LIVE_CHARACTERS:]).split()
        lines = Text(" ".join(words), style="dim").wrap(self._console, self._console.width)
        return Group(*lines[-_LIVE_LINES:], self._bar)

    def write(self, output: BinaryIO, data: bytes) -> None:
        """Write results to `output`. A terminal gets no control characters, and keeps its bar."""
        if not output.isatty():
            output.write(data)
            output.flush()
            return
        text = self._decoder.decode(data)
        if not self._is_showing:
            output.write(printable(text).encode())
            output.flush()
            return
        # On the same terminal as the bar, text must go above it, in whole lines.
        *lines, self._unfinished_line = (self._unfinished_line + text).split("\n")
        for line in lines:
            self._print(line)

    def _print(self, line: str) -> None:
        self._console.print(Text(printable(line)), soft_wrap=True)

    def count(self, done: int, total: int) -> None:
        """Set the progress bar to `done` of `total`. A total of 0 means that it is unknown."""
        self._bar.update(self._task, total=total or None, completed=done)

    def show(self, event: Page | Delta) -> None:
        """Update the live text with provisional text or a page's result."""
        if isinstance(event, Delta):
            if self._reading != (event.page, event.attempt):
                self._reading, self._text = (event.page, event.attempt), ""
            self._text += event.text
        # The next page's text can overtake this page's result.
        elif self._reading is None or self._reading[0] <= event.number:
            # An export holds back a last paragraph that the next page may go on with.
            self._reading, self._text = None, event.markdown
