"""Draws the progress bar and the text being read. It is imported only for a terminal."""

from collections.abc import Callable

from rich import progress
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

_LINES = 6


class LiveDisplay:
    """Draws the last lines of what `text` returns on stderr, above a bar that counts `unit`."""

    def __init__(self, unit: str, text: Callable[[], str]) -> None:
        self._console = Console(stderr=True)
        self.is_terminal = self._console.is_terminal
        self._text = text
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn(unit),
            progress.TimeElapsedColumn(),
            console=self._console,
        )
        self._task = self._bar.add_task("", total=None)

    def showing(self) -> Live:
        """Return a context manager that shows the display, and erases it at the end."""
        # Results go to stdout as they are, and not through the display.
        return Live(
            console=self._console, get_renderable=self._draw, transient=True, redirect_stdout=False
        )

    def _draw(self) -> RenderableType:
        lines = Text(self._text(), style="dim").wrap(self._console, self._console.width)
        return Group(*lines[-_LINES:], self._bar)

    def print(self, line: str) -> None:
        """Print a line above the display."""
        self._console.print(Text(line), soft_wrap=True)

    def count(self, done: int, total: int) -> None:
        """Set the bar to `done` of `total`. A total of 0 means that it is unknown."""
        self._bar.update(self._task, total=total or None, completed=done)
