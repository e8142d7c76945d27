"""Defines the contract between the server and an engine.

An engine keeps nothing between windows. What one window hands to the next, its tail, travels in
a file that the server names, so an idle document costs the engine nothing.
"""

from collections.abc import AsyncGenerator, Callable
from typing import Literal, Protocol

from msgspec import Struct

from pagestream_engine.footprint import Footprint
from pagestream_page.geometry import Rect
from pagestream_page.models import package_of

Grammar = Literal["unlimited-ocr-2", "unlimited-ocr", "doctags", "regions", "markdown"]
EngineName = Literal["sglang", "pipeline", "local", "remote"]
ProfileName = Literal["unlimited-ocr-2", "unlimited-ocr", "granite-docling", "regions", "markdown"]


class EngineError(Exception):
    """Tells the operator that the engine could not start, or could not read a window."""


class TryLaterError(EngineError):
    """Says that a window is to be sent again, no sooner than in `seconds`. No page is to blame."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class EngineInfo(Struct, frozen=True, kw_only=True):
    """Describes what a started engine can do."""

    name: str
    model: str
    device: str
    # Changes whenever the weights do. While it is empty, no result is used again.
    revision: str = ""
    # None for the pipeline engine.
    grammar: Grammar | None
    # The most prompt tokens that a page takes in each mode. The first mode is the default.
    modes: dict[str, int]
    # Modes that take one image: each page is read alone, with no tail. An explicit window cannot
    # have them, and takes the first of the other modes by default.
    single_page_modes: tuple[str, ...] = ()
    page_cap: int
    max_window: int
    auto_window: int
    lookahead: bool
    carries: bool
    # Its tails hold no image, so a window that starts from one is also given the page before.
    needs_previous: bool = False
    # The most KV slots that a window's text holds, for a model that frees them as it writes.
    text_slots: int | None = None
    # How many windows, and how many KV slots over all of them, fit at once. An engine whose KV is
    # elsewhere has no slots.
    max_running: int
    kv_slots: int
    # Given by an engine whose windows share one KV pool, and may be admitted by what they are
    # likely to hold. If the pool runs out, it ends a window as `retracted`.
    footprint: Footprint | None = None
    # Tesseract's codes of the languages that it reads. None for a model that needs no telling.
    languages: tuple[str, ...] | None = None
    # How to get another language. `{package}` stands for the name of Debian's package of it.
    language_advice: str = ""

    @property
    def is_pipeline(self) -> bool:
        """Whether it is the pipeline engine, which writes no markup and takes no windows."""
        return self.grammar is None

    @property
    def reads_crops(self) -> bool:
        """Whether the model reads a page in regions, which the pipeline engine finds for it."""
        return self.grammar == "regions"

    @property
    def counts_markers(self) -> bool:
        """Whether a window is one text, so that a skipped page shifts all that follow."""
        return self.grammar in ("unlimited-ocr-2", "unlimited-ocr")

    def lacks(self, languages: str) -> str:
        """Explain why the engine cannot read these languages (joined by `+`). Empty if it can."""
        for language in filter(None, languages.split("+")):
            if self.languages is not None and language not in (*self.languages, "auto"):
                advice = self.language_advice.format(package=package_of(language))
                return f"the server cannot read the language {language}; {advice}"
        return ""

    def carries_in(self, mode: str) -> bool:
        """Return whether a window in this mode can hand a tail to the next."""
        return self.carries and mode not in self.single_page_modes

    def window_slots(self, pages: int, mode: str, image: int = 0, text: int = 0) -> int:
        """Count the KV slots that a window holds, if a page has so many `image` and `text` tokens.

        Either is taken at its most if it is left out.
        """
        image, text = image or self.modes[mode], text or self.page_cap
        if not self.carries_in(mode):
            return image + (self.text_slots or text)
        # Beside its own pages: the lookahead, and either a tail or the page before, read again.
        return (pages + 2) * image + (self.text_slots or (pages + 1) * text + 1024)


class Window(Struct, frozen=True, kw_only=True):
    """Names consecutive pages to read together. Images and tails are paths of local files.

    The images are grey or RGB, as uncompressed PNM.
    """

    id: str
    mode: str
    # How many pages of this document the model has read before these.
    index: int
    pages: list[str]
    # The next page, to be seen but not transcribed.
    lookahead: str | None = None
    # The previous page, to be read again and discarded, when there is no tail.
    overlap: str | None = None
    # The previous page, to be seen beside `tail_in`, for an engine that `needs_previous`.
    previous: str | None = None
    tail_in: str | None = None
    tail_out: str | None = None
    # The window that is still to write `tail_in`, when this one is sent early.
    after: str | None = None
    # Give each page its `logprobs`.
    confidence: bool = False
    # How often this window's one page has come out badly. Each count is read with other settings,
    # which may include another mode.
    retry: int = 0
    # Its one page is in no chain, so a model with a prompt for single pages may use that.
    alone: bool = False
    # A higher one goes first. It is 0 for a long document, 1 for an urgent session, and 2 if that
    # is also all that its tenant has in the engine.
    priority: int = 0
    # How often the engine has said to try it later.
    deferred: int = 0
    # For the `regions` grammar: what to read of its one page, in order.
    regions: "list[Crop]" = []


class Crop(Struct, frozen=True):
    """Holds a block's label and heading level, and its box from 0 to 1."""

    label: str
    box: Rect
    level: int = 0


class Delta(Struct, frozen=True, tag=True):
    """Carries more text of the window's page at `offset`. With none, it shows decoding goes on."""

    offset: int
    text: str


class PageText(Struct, frozen=True, tag=True):
    """Carries all the text of the window's page at `offset`. Pages end in order."""

    offset: int
    text: str
    truncated: bool
    kv_tokens: int
    # The engine ended the page, because the model was repeating itself.
    looped: bool = False
    # The model began more pages than the window has. What it wrote for them is in `text`.
    surplus: bool = False
    # For each run of tokens that completes some text: how many code points of `text` there are up
    # to its end, and the sum of the tokens' log probabilities.
    logprobs: list[tuple[int, float]] = []
    # How many tokens the model wrote for it, from an engine that has a `footprint`.
    tokens: int = 0
    # Why there is no text, if this page alone has failed.
    error: str = ""
    # Why it is `truncated`, if a model server is the cause.
    cut_off_by: str = ""


class WindowEnd(Struct, frozen=True, tag=True):
    """Ends a window's events. Pages may be left unread, and then `shortfall` says why.

    An engine never reads a page without the tail it was given: it leaves the page unread. It
    writes no tail after a last page that looped or has a surplus.
    """

    tail_written: bool = False
    shortfall: str = ""
    # The cause was a full KV pool. With more room, the same window would give the same text.
    retracted: bool = False


WindowEvent = Delta | PageText | WindowEnd
Listener = Callable[[Delta], None]


class Usage(Struct, frozen=True, kw_only=True):
    """Holds the engine's own count of its KV slots and request rows."""

    free_slots: int
    total_slots: int
    free_rows: int
    total_rows: int


class Engine(Protocol):
    """Reads windows of pages for the server, and reports how much of its capacity is free."""

    @property
    def info(self) -> EngineInfo:
        """What the engine can do."""

    def read(self, window: Window) -> AsyncGenerator[WindowEvent, None]:
        """Read a window. Closing the generator stops it and frees all that it holds.

        It may raise `TryLaterError`, but only before its first `PageText`.
        """

    async def usage(self) -> Usage:
        """Count the free and total KV slots and request rows.

        The loop that decodes answers, so a reply also shows that this loop is running.
        """


class LoadedEngine(Engine, Protocol):
    """Extends `Engine` with what only the engine's own process calls."""

    async def warm_up(self) -> None:
        """Prepare the engine to read. It is called once, before any window."""


class EngineSettings(Struct, frozen=True, kw_only=True):
    """Holds what the operator chose. None leaves the choice to the engine."""

    name: EngineName | None = None
    model: str | None = None
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    page_cap: int | None = None
    max_running: int | None = None
    kv_slots: int | None = None
    prefill_chunk: int | None = None
    # The key is in PAGESTREAM_REMOTE_KEY, since these settings are in the process's arguments.
    remote_url: str | None = None
    remote_timeout: float = 300
    profile: ProfileName | None = None
