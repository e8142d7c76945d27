"""Shows how far `load` has come, on a terminal or in a notebook, and nowhere else."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich import progress
from rich.console import Console


class Bar:
    """Counts files. Its caller says how much of the file that it waits for has been read."""

    def __init__(self, total: int, is_wanted: bool) -> None:
        console = Console(stderr=True)
        self._total = total
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=total)
        self._is_on_terminal = is_wanted and console.is_terminal and not console.is_jupyter
        self._in_notebook: Any = None
        self._shown = ""
        if is_wanted and console.is_jupyter:
            # rich's own display would need ipywidgets.
            from IPython.display import display

            self._in_notebook = display({"text/plain": ""}, raw=True, display_id=True)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Show a terminal's bar only meanwhile, so that it is not in the way of what is printed."""
        if self._is_on_terminal:
            with self._bar:
                yield
        else:
            yield

    def update(self, files_done: int, pages_done: int = 0, page_count: int = 0) -> None:
        """Show that so many files are done, and so many pages of the next."""
        completed = files_done + pages_done / max(page_count, 1)
        text = f"{files_done} of {self._total} files"
        if page_count > 1:
            text += f"; page {pages_done} of {page_count} in the next"
        self._bar.update(self._task, completed=completed, description=text)
        if self._in_notebook and text != self._shown:
            self._shown = text
            html = f'<progress max="{self._total}" value="{completed}"></progress> {text}'
            self._in_notebook.update({"text/html": html, "text/plain": text}, raw=True)
