"""The contract between the server and an engine.

An engine keeps nothing between windows. What one window hands to the next, its tail, travels in
a file that the server names, so an idle document costs the engine nothing.
"""

from collections.abc import AsyncGenerator
from typing import Literal, Protocol

from msgspec import Struct

Grammar = Literal["unlimited-ocr-2", "doctags"]


class EngineError(Exception):
    """The engine could not start, or could not read a window. The message is for the operator."""


class EngineInfo(Struct, frozen=True, kw_only=True):
    """What a started engine can do."""

    name: str
    model: str
    device: str
    grammar: Grammar
    # The most prompt tokens that a page takes in each mode. The first mode is the default.
    modes: dict[str, int]
    page_cap: int
    max_window: int
    auto_window: int
    lookahead: bool
    carries: bool
    # How many windows, and how many KV slots over all of them, fit at once.
    max_running: int
    kv_slots: int

    def window_slots(self, pages: int, mode: str) -> int:
        """An upper bound on the KV slots that a window of so many pages holds."""
        if not self.carries:
            return self.modes[mode] + self.page_cap
        # Beside its own pages: the lookahead, and either a tail or the page before, read again.
        return (pages + 2) * self.modes[mode] + (pages + 1) * self.page_cap + 1024


class Window(Struct, frozen=True, kw_only=True):
    """Consecutive pages to read together. Images and tails are paths of local files."""

    id: str
    mode: str
    # How many pages of this document the model has read before these.
    index: int
    pages: list[str]
    # The next page, to be seen but not transcribed.
    lookahead: str | None = None
    # The previous page, to be read again and discarded, when there is no tail.
    overlap: str | None = None
    tail_in: str | None = None
    tail_out: str | None = None
    # The window that is still to write `tail_in`, when this one is sent early.
    after: str | None = None


class Delta(Struct, frozen=True, tag=True):
    """More text of the window's page at `offset`. With none, it shows that decoding goes on."""

    offset: int
    text: str


class PageText(Struct, frozen=True, tag=True):
    """All the text of the window's page at `offset`. Pages end in order."""

    offset: int
    text: str
    truncated: bool
    kv_tokens: int


class WindowEnd(Struct, frozen=True, tag=True):
    """The last event. Pages may be left unread, and then `shortfall` says why.

    An engine never reads a page without the tail it was given: it leaves the page unread.
    """

    tail_written: bool = False
    shortfall: str = ""


WindowEvent = Delta | PageText | WindowEnd


class Usage(Struct, frozen=True, kw_only=True):
    """The engine's own count of its KV slots and request rows."""

    free_slots: int
    total_slots: int
    free_rows: int
    total_rows: int


class Engine(Protocol):
    info: EngineInfo

    def read(self, window: Window) -> AsyncGenerator[WindowEvent, None]:
        """Read a window. Closing the generator stops it and frees all that it holds."""

    async def usage(self) -> Usage:
        """Answered by the loop that decodes, so a reply also shows that this loop turns."""


class LoadedEngine(Engine, Protocol):
    """An engine as its own process sees it."""

    async def warm_up(self) -> None:
        """Called once, before any window."""


class EngineSettings(Struct, frozen=True, kw_only=True):
    """What the operator chose. None leaves the choice to the engine."""

    model: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    page_cap: int | None = None
    max_running: int | None = None
    kv_slots: int | None = None
    prefill_chunk: int | None = None
