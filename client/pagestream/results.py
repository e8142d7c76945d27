"""Defines what the SDK returns. The comments in `proto/` describe each field."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any, Literal, NamedTuple, TypeVar

from pagestream import ranges
from pagestream.v1 import document_pb2, service_pb2, session_pb2

T = TypeVar("T")

# `unknown` is a value from a newer server.
PageStatus = Literal["ok", "blank", "truncated", "looped", "suspect", "failed", "unknown"]
SessionState = Literal["open", "finishing", "complete", "cancelled", "unknown"]


def _word(enum: Any, value: int) -> str:
    """PAGE_STATUS_OK is `ok`. A value from a newer server is `unknown`."""
    if value not in enum.values():
        return "unknown"
    return str(enum.Name(value)).split("_", 2)[2].lower()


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
    cached: bool = False
    barcodes: list[str] = field(default_factory=list)
    # A person has changed or accepted its text. `raw` is still the engine's.
    corrected: bool = False
    # How much of a model's text was compared with a second reading.
    check: Literal["none", "sample", "full", "unknown"] = "none"
    # Only from `results(words=True)`.
    lines: list[Line] = field(default_factory=list)

    def on_original(self, x: float, y: float) -> tuple[float, float]:
        """Map a point of a box to the page as it was sent. Both are measured from 0 to 1."""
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


@dataclass(frozen=True, kw_only=True)
class Hit:
    """Names a page that a search found, with the text around the match."""

    session: str
    page: int
    snippet: str
    position: int
    title: str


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


def _build(kind: type[T], message: Any, **given: Any) -> T:
    """Fields that are not given come from the message's fields of the same names."""
    names = kind.__annotations__.keys() - given.keys()
    return kind(**{name: getattr(message, name) for name in names}, **given)


def _word_of(word: document_pb2.Word) -> Word:
    return _build(Word, word, box=_build(Box, word.box) if word.HasField("box") else None)


def _block(block: document_pb2.Block) -> Block:
    return _build(
        Block,
        block,
        box=_build(Box, block.box) if block.HasField("box") else None,
        rows=[[_build(Cell, cell) for cell in row.cells] for row in block.rows],
        confidence=block.confidence if block.HasField("confidence") else None,
        doubtful=list(map(_word_of, block.doubtful)),
    )


def _input(source: document_pb2.PageInput) -> PageInput:
    return _build(PageInput, source, labels=dict(source.labels))


def to_document(document: document_pb2.Document) -> Document:
    """Convert the protocol's document."""
    pages = range(document.first_page, document.last_page + 1)
    written = date.fromisoformat(document.date) if document.date else None
    return _build(Document, document, pages=pages, date=written, input=_input(document.input))


def to_hit(hit: service_pb2.Hit) -> Hit:
    """Convert the protocol's hit of a search."""
    return _build(Hit, hit, session=hit.session_id)


def to_image(image: service_pb2.GetPageImageResponse) -> PageImage:
    """Convert the reply of GetPageImage."""
    return _build(PageImage, image)


def to_page(page: document_pb2.Page, event_id: int = 0) -> Page:
    """Convert the protocol's page. `event_id` is that of the event that carried it, if any."""
    return _build(
        Page,
        page,
        status=_word(document_pb2.PageStatus, page.status),
        context=_word(document_pb2.PageContext, page.context),
        source=_word(document_pb2.PageSource, page.source),
        check=_word(document_pb2.PageCheck, page.check) if page.check else "none",
        barcodes=list(page.barcodes),
        corrected=bool(page.corrections),
        blocks=[_block(block) for block in page.blocks],
        input=_input(page.input),
        event_id=event_id,
        to_original=tuple(page.to_original),
        lines=[
            Line(block=line.block, words=list(map(_word_of, line.words))) for line in page.lines
        ],
    )


def to_delta(delta: session_pb2.Delta) -> Delta:
    """Convert the protocol's provisional text to a `Delta`."""
    return _build(Delta, delta)


def to_receipt(ack: service_pb2.Ack) -> Receipt:
    """Convert the protocol's acknowledgement to a `Receipt`."""
    return _build(Receipt, ack, pages=range(ack.first_page, ack.first_page + ack.page_count))


def to_session(session: session_pb2.Session) -> SessionInfo:
    """Convert the protocol's session to a `SessionInfo`, with its times in UTC."""
    as_they_came = [range(1, session.page_count + 1)] if session.page_count else []
    return _build(
        SessionInfo,
        session,
        state=_word(session_pb2.SessionState, session.state),
        window=session.options.window or None,
        mode=session.options.mode,
        labels=dict(session.labels),
        created=session.create_time.ToDatetime(UTC),
        updated=session.update_time.ToDatetime(UTC),
        expires=session.expire_time.ToDatetime(UTC) if session.HasField("expire_time") else None,
        order=ranges.from_messages(session.order.pages)
        if session.HasField("order")
        else as_they_came,
        excluded=ranges.from_messages(session.order.excluded),
        drop_inputs=session.options.drop_inputs,
        text_layer="auto" if session.options.text_layer else "off",
        language=session.options.language,
        engine=session.options.engine,
        split=session.split.rule,
        is_split=bool(session.split.rule or session.split.before),
        inputs=[InputInfo(name=i.name, sha256=i.sha256.hex()) for i in session.details.inputs],
        flagged=ranges.from_messages(session.details.flagged),
        blank=ranges.from_messages(session.details.blank),
        pages_blank=session.details.pages_blank,
        idle=session.details.idle,
    )


def to_server(info: service_pb2.GetServerInfoResponse) -> ServerInfo:
    """Convert the reply of GetServerInfo to a `ServerInfo`, with the limits as plain fields."""
    limits = ("max_window", "max_page_tokens", "max_input_bytes", "max_page_pixels", "max_pages")
    return _build(
        ServerInfo,
        info,
        modes=list(info.modes),
        languages=list(info.languages),
        engines=list(info.engines),
        max_render_seconds=info.limits.max_render_time.ToMilliseconds() / 1000,
        usage=_build(EngineUsage, info.usage) if info.HasField("usage") else None,
        **{name: getattr(info.limits, name) for name in limits},
    )
