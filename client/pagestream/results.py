"""Defines what the SDK returns. The comments in `proto/` describe each field."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, NamedTuple

# `unknown` is a value from a newer server.
PageStatus = Literal["ok", "blank", "truncated", "looped", "suspect", "failed", "unknown"]
SessionState = Literal["open", "finishing", "complete", "cancelled", "unknown"]
# A page's image of this size, in pixels, is drawn once and then stored.
THUMBNAIL_EDGE = 192


class Box(NamedTuple):
    """Locates a rectangle in the upright page, from 0 to 1, with the origin at the top left."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, kw_only=True)
class Cell:
    """Holds the text of a table's cell, and how many rows and columns it spans."""

    text: str
    row_span: int
    column_span: int


@dataclass(frozen=True, kw_only=True)
class Word:
    """Holds a word, its offset in its block's text, and a confidence from 0 to 1."""

    text: str
    offset: int
    confidence: float
    # Only the pipeline engine, a text layer and the second reader give one.
    box: Box | None = None
    # Of a doubtful word on a page that is disputed: what the second reader is sure stands here.
    second_reading: str = ""


@dataclass(frozen=True, kw_only=True)
class Line:
    """Holds the words of one printed line, in reading order."""

    # Which of the page's blocks it is in.
    block: int
    words: list[Word]


@dataclass(frozen=True, kw_only=True)
class Block:
    """Holds a paragraph, heading, table, figure or other part of a page."""

    label: str
    page: int
    text: str
    box: Box | None
    level: int
    continues: bool
    continuation: bool
    rows: list[list[Cell]]
    # These two need the session's `confidence` option.
    confidence: float | None = None
    doubtful: list[Word] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class PageInput:
    """Says which input a page came from, and which of its pages it is (`index`, from 0)."""

    sequence: int
    name: str
    index: int
    labels: dict[str, str]


def _interpolate(points: list[tuple[float, float]], share: float) -> tuple[float, float]:
    """Return the point that lies this share of the way along some points, in even steps."""
    steps = len(points) - 1
    index = min(max(int(share * steps), 0), steps - 1)
    (x, y), (next_x, next_y) = points[index : index + 2]
    rest = share * steps - index
    return x + rest * (next_x - x), y + rest * (next_y - y)


def on_mesh(mesh: list[list[tuple[float, float]]], x: float, y: float) -> tuple[float, float]:
    """Map a point of a page to its original, by the page's mesh."""
    return _interpolate([_interpolate(row, x) for row in mesh], y)


@dataclass(frozen=True, kw_only=True)
class Page:
    """Holds the result of reading one page.

    `number` identifies the page and never changes. `position` is its place in the document, from 1,
    or 0 while it is excluded.
    """

    number: int
    position: int
    revision: int
    status: PageStatus
    reason: str
    detail: str
    context: Literal["fresh", "carried", "rebuilt", "unknown"]
    source: Literal["model", "text_layer", "unknown"]
    raw: str
    markdown: str
    blocks: list[Block]
    kv_tokens: int
    input: PageInput
    width: int
    height: int
    rotation: int
    lookahead: bool
    attempt: int
    # Give this as `after` to go on from here in another process. 0 when it came from a listing.
    event_id: int
    born_digital: bool = False
    engine: str = ""
    skew: float = 0
    to_original: tuple[float, ...] = ()
    dpi: int = 0
    # The languages that the pipeline engine read it in, joined by `+`.
    language: str = ""
    cached: bool = False
    barcodes: list[str] = field(default_factory=list)
    # A person has changed or accepted its text. Then `raw` is empty.
    corrected: bool = False
    # How much of a model's text was compared with a second reading.
    check: Literal["none", "sample", "full", "unknown"] = "none"
    # Only from `results(words=True)`.
    lines: list[Line] = field(default_factory=list)
    # Of a page that was cropped or flattened: where an even grid over it lies on the original.
    mesh: list[list[tuple[float, float]]] = field(default_factory=list)

    def on_original(self, x: float, y: float) -> tuple[float, float]:
        """Map a point of a box to the page as it was sent. Both are measured from 0 to 1."""
        if self.mesh:
            return on_mesh(self.mesh, x, y)
        a, b, c, d, e, f = self.to_original
        return a * x + b * y + c, d * x + e * y + f

    @property
    def flagged(self) -> bool:
        """Whether a person should look at this page."""
        return self.status not in ("ok", "blank")


@dataclass(frozen=True, kw_only=True)
class Document:
    """Describes one of the documents that a session is split into. Its texts are untrusted."""

    number: int
    # Positions, as `export` takes them.
    pages: range
    title: str
    date: date | None
    barcode: str
    input: PageInput
    pages_flagged: int
    # Changes whenever its pages or their text do.
    version: str
    # Why its bounds may be wrong, as sentences for people.
    doubts: list[str] = field(default_factory=list)
    # The SHA-256 of the files that its pages came from.
    sources: list[str] = field(default_factory=list)
    # The same in any session for the same pages of the same files, until someone corrects one.
    origin: str = ""
    # As `rename` set it for this document.
    given_title: str = ""


@dataclass(frozen=True, kw_only=True)
class Hit:
    """Names a page that a search found, with the text around the match."""

    session: str
    page: int
    snippet: str
    position: int
    title: str


@dataclass(frozen=True, kw_only=True)
class Match:
    """Locates words that a search matches, in a page's text and in its image."""

    # As the `place` of a correction, and how many characters of the text there come before them.
    block: int
    cell: int
    offset: int
    text: str
    # Empty if the page's words have no boxes.
    boxes: list[Box]


@dataclass(frozen=True, kw_only=True)
class PageImage:
    """Holds a page as a JPEG or PNG file."""

    data: bytes
    width: int
    height: int
    dpi: float

    @property
    def media_type(self) -> str:
        """The file's type, as in `image/png`."""
        return "image/png" if self.data.startswith(b"\x89PNG") else "image/jpeg"


@dataclass(frozen=True, kw_only=True)
class Delta:
    """Holds provisional text, as the model writes it. The page's result replaces it."""

    page: int
    attempt: int
    offset: int
    text: str


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """Confirms that the server has stored an input durably, and gives its page numbers."""

    sequence: int
    pages: range
    duplicate: bool


@dataclass(frozen=True, kw_only=True)
class InputInfo:
    """Describes a file that a session was sent. One that was skipped has an empty digest."""

    name: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class SessionInfo:
    """Describes a session at one moment: its state, options, page counts and page order."""

    id: str
    state: SessionState
    model: str
    # None is auto.
    window: int | None
    mode: str
    labels: dict[str, str]
    next_sequence: int
    page_count: int
    pages_done: int
    pages_flagged: int
    last_event_id: int
    created: datetime
    updated: datetime
    # None if it is kept until it is deleted.
    expires: datetime | None
    # The document's page numbers in order, and those that are left out of it.
    order: list[range] = field(default_factory=list)
    excluded: list[range] = field(default_factory=list)
    pages_to_reread: int = 0
    drop_inputs: bool = False
    text_layer: Literal["off", "auto"] = "off"
    language: str = ""
    # Empty for the server's default.
    engine: str = ""
    # Why its pages wait, if the engine cannot read now.
    waiting: str = ""
    title: str = ""
    # The rule that it is split by, and whether it is split at all, which may be at named pages.
    split: str = ""
    is_split: bool = False
    # The pages that begin a document whatever the rule says, and those that do not.
    split_before: list[int] = field(default_factory=list)
    split_joined: list[int] = field(default_factory=list)
    # As `order`, but with each excluded page in its place.
    places: list[range] = field(default_factory=list)
    # These pages are gone, though `page_count` counts them.
    deleted: list[range] = field(default_factory=list)
    # The rest come from `status` and `sessions` alone, with up to 1,000 and 10 entries in a list.
    inputs: list[InputInfo] = field(default_factory=list)
    flagged: list[range] = field(default_factory=list)
    blank: list[range] = field(default_factory=list)
    pages_blank: int = 0
    # Nothing more will be read until a push, a flush or the finish.
    idle: bool = False


@dataclass(frozen=True, kw_only=True)
class EngineUsage:
    """Counts the engine's free and total KV slots and request rows."""

    free_kv_slots: int
    total_kv_slots: int
    free_rows: int
    total_rows: int


@dataclass(frozen=True, kw_only=True)
class ServerInfo:
    """Describes a server: its version, engine, model, limits and current load."""

    version: str
    engine: str
    model: str
    device: str
    modes: list[str]
    carries_context: bool
    max_window: int
    max_page_tokens: int
    max_input_bytes: int
    max_page_pixels: int
    active_sessions: int
    usage: EngineUsage | None
    max_pages: int = 0
    max_render_seconds: float = 0
    languages: list[str] = field(default_factory=list)
    engines: list[str] = field(default_factory=list)
    # The caller's. Empty on a server without tokens.
    tenant: str = ""
