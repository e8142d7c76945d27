"""Shows live text and a progress bar on a terminal, and only warnings in a pipe."""

import codecs
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO

from pagestream.results import Delta, Page
from pagestream.web.live_text import readable

if TYPE_CHECKING:
    from pagestream.cli.output.live_display import LiveDisplay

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


def _display_for_terminal(unit: str, text: Callable[[], str]) -> "LiveDisplay | None":
    if not sys.stderr.isatty():
        return None
    # rich is slow to import, and a command in a pipe draws nothing.
    from pagestream.cli.output.live_display import LiveDisplay

    display = LiveDisplay(unit, text)
    return display if display.is_terminal else None


class Screen:
    """Draws a progress bar and the text being read, if stderr is a terminal."""

    def __init__(self, unit: str = "pages") -> None:
        self._reading: tuple[int, int] | None = None
        self._is_showing = False
        self._text = ""
        self._unfinished_line = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._display = _display_for_terminal(unit, self._live_text)
        self.is_live = self._display is not None

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Show the live display for the length of a `with` block, if stderr is a terminal."""
        if not self._display:
            yield
            return
        with self._display.showing():
            self._is_showing = True
            try:
                yield
            finally:
                self._is_showing = False
                if self._unfinished_line:
                    self._print(self._unfinished_line)

    def _live_text(self) -> str:
        return " ".join(printable(readable(self._text)[-_LIVE_CHARACTERS:]).split())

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
        if self._display:
            self._display.print(printable(line))

    def count(self, done: int, total: int) -> None:
        """Set the progress bar to `done` of `total`. A total of 0 means that it is unknown."""
        if self._display:
            self._display.count(done, total)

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
