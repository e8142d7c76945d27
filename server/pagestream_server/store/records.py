"""Defines the tables. Times are seconds since the Unix epoch."""

from typing import Any, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    Text,
    UniqueConstraint,
    false,
    true,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, mapped_column

from pagestream import ranges

State = Literal["open", "finishing", "complete", "cancelled", "deleted"]
# How a session's parts and names stand: never worked out, out of date, or true.
Listing = Literal["new", "stale", "current"]


class Record(MappedAsDataclass, DeclarativeBase, kw_only=True):
    """Serves as the base of every table, and maps Python's types to column types."""

    type_annotation_map = {  # noqa: RUF012
        str: Text,
        int: BigInteger,
        float: Double,
        State: Text,
        Listing: Text,
        dict[str, Any]: JSON,
        dict[str, str]: JSON,
        dict[str, int]: JSON,
        list[list[int]]: JSON,
    }


class SessionRecord(Record):
    """Stores a session: its options, state, counts, lease, and checkpoint (in `ledger`)."""

    __tablename__ = "sessions"
    __table_args__ = (
        UniqueConstraint("tenant", "id", name="sessions_by_id"),
        Index("sessions_by_age", "tenant", "created_at"),
        Index("sessions_by_runnable", "runnable"),
        Index("sessions_by_expiry", "state", "expires_at"),
        Index("sessions_by_sweep", "sweep_at"),
        Index("sessions_by_listing", "listing", "tenant", "created_at"),
        Index("sessions_by_erasure", "has_files_to_erase"),
    )

    # Server-made. Blob paths use this, never the client's id.
    key: Mapped[str] = mapped_column(primary_key=True)
    tenant: Mapped[str]
    # None once deleted, which frees the id. An expired session keeps it, to say what became of it.
    id: Mapped[str | None]
    model: Mapped[str]
    options: Mapped[dict[str, Any]]
    labels: Mapped[dict[str, str]]
    created_at: Mapped[float]
    updated_at: Mapped[float]
    expires_at: Mapped[float]
    state: Mapped[State] = mapped_column(default="open")
    next_sequence: Mapped[int] = mapped_column(default=1)
    page_count: Mapped[int] = mapped_column(default=0)
    pages_done: Mapped[int] = mapped_column(default=0)
    pages_flagged: Mapped[int] = mapped_column(default=0)
    last_event: Mapped[int] = mapped_column(default=0)
    feed_epoch: Mapped[int] = mapped_column(default=0)
    feeder: Mapped[str] = mapped_column(default="")
    # Rises with each input, flush and finish, so that a runner cannot go idle past one.
    work_version: Mapped[int] = mapped_column(default=0)
    runnable: Mapped[bool] = mapped_column(default=False)
    lease_owner: Mapped[str | None] = mapped_column(default=None)
    lease_epoch: Mapped[int] = mapped_column(default=0)
    lease_expires_at: Mapped[float] = mapped_column(default=0.0)
    ledger: Mapped[dict[str, Any]] = mapped_column(default_factory=dict)
    # When to purge, for the last time, the blobs that a closed session no longer needs.
    sweep_at: Mapped[float | None] = mapped_column(default=None)
    # Empty until a page is inserted or excluded.
    layout: Mapped[dict[str, Any]] = mapped_column(default_factory=dict, server_default="{}")
    # Pages to read again, each with the work version that asked for it.
    rereads: Mapped[dict[str, int]] = mapped_column(default_factory=dict, server_default="{}")
    # Rises when the order changes or a result is revised, so that an export can tell.
    edits: Mapped[int] = mapped_column(default=0, server_default="0")
    input_bytes: Mapped[int] = mapped_column(default=0, server_default="0")
    # While this is the lease's epoch, a server with room may take the lease.
    offered_epoch: Mapped[int] = mapped_column(default=0, server_default="0")
    # Its model can carry a tail, so no other may go on with it.
    carries: Mapped[bool] = mapped_column(default=True, server_default=true())
    # The engine that it chose. Empty for the default of whichever server reads it.
    engine: Mapped[str] = mapped_column(default="", server_default="")
    # Those of `rereads` that are for another engine, with its name.
    reread_engines: Mapped[dict[str, str]] = mapped_column(
        default_factory=dict, server_default="{}"
    )
    # The first of those engines. Until its pages are read, only it may take the session.
    guest: Mapped[str] = mapped_column(default="", server_default="")
    # Why its pages wait, for people.
    waiting: Mapped[str] = mapped_column(default="", server_default="")
    title: Mapped[str] = mapped_column(default="", server_default="")
    # The fields of a pagestream.v1.Split.
    split: Mapped[dict[str, Any]] = mapped_column(default_factory=dict, server_default="{}")
    # The pages that a person has turned, with the degrees.
    rotations: Mapped[dict[str, int]] = mapped_column(default_factory=dict, server_default="{}")
    # The pages that a person has had read in other languages than the session's, with those.
    languages: Mapped[dict[str, str]] = mapped_column(default_factory=dict, server_default="{}")
    # The fields that a person has corrected, by the number of a page of their document.
    fields: Mapped[dict[str, Any]] = mapped_column(default_factory=dict, server_default="{}")
    # The titles that a person has given its parts, each with the pages that its part had then.
    titles: Mapped[dict[str, Any]] = mapped_column(default_factory=dict, server_default="{}")
    listing: Mapped[Listing] = mapped_column(default="new", server_default="new")
    # Some of its inputs are no longer needed, and their blobs may still be there.
    has_files_to_erase: Mapped[bool] = mapped_column(default=False, server_default=false())

    @property
    def is_split(self) -> bool:
        """Whether it is divided into documents, by a rule or at named pages."""
        return bool(self.split.get("rule") or self.split.get("before"))

    def outdate_listing(self) -> None:
        """Record that its stored parts or names may no longer be true."""
        if self.listing == "current":
            self.listing = "stale"


class InputRecord(Record):
    """Stores what is known of one input, a file or a skip. The file itself is a blob."""

    __tablename__ = "inputs"
    __table_args__ = (
        Index("inputs_by_page", "session", "end_page"),
        Index("inputs_by_key", "session", "key"),
    )

    session: Mapped[str] = mapped_column(ForeignKey("sessions.key"), primary_key=True)
    sequence: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    # Empty for a skipped input.
    sha256: Mapped[str] = mapped_column(default="")
    # 0 once the file is erased, because no page needs it.
    size: Mapped[int] = mapped_column(default=0)
    key: Mapped[str | None] = mapped_column(default=None)
    labels: Mapped[dict[str, str]] = mapped_column(default_factory=dict)
    # A repeat by key has the original's pages here, and adds none.
    first_page: Mapped[int] = mapped_column(default=0)
    page_count: Mapped[int] = mapped_column(default=0)
    # The session's page count once this input was taken.
    end_page: Mapped[int] = mapped_column(default=0)
    flushed: Mapped[bool] = mapped_column(default=False)
    skip_detail: Mapped[str | None] = mapped_column(default=None)
    # The first and last of each run of the file's pages that was asked for; empty for all.
    selection: Mapped[list[list[int]]] = mapped_column(default_factory=list, server_default="[]")
    # Sealed by the vault.
    password: Mapped[str | None] = mapped_column(default=None, repr=False)
    rotation: Mapped[int | None] = mapped_column(default=None)
    # A rescan has the page that it replaces as its `first_page`, and adds none.
    replaces: Mapped[int | None] = mapped_column(default=None)
    insert_after: Mapped[int | None] = mapped_column(default=None)
    created_at: Mapped[float | None] = mapped_column(default=None)
    undo_key: Mapped[str] = mapped_column(default="", server_default="")

    @property
    def pages(self) -> range:
        """The numbers of its pages in the session."""
        return range(self.first_page, self.first_page + self.page_count)

    def index_of(self, number: int) -> int:
        """Return which page of its file, from 0, has this number in the session."""
        index = number - self.first_page
        if not self.selection:
            return index
        [[page]] = ranges.part((ranges.span(*run) for run in self.selection), index, index + 1)
        return page - 1

    @property
    def is_correction(self) -> bool:
        """Whether it replaces a page or is inserted at a place, instead of being appended."""
        return self.replaces is not None or self.insert_after is not None


class EventRecord(Record):
    """Stores one event of a session, such as a page's result. Ids count from 1 in each session."""

    __tablename__ = "events"
    __table_args__ = (
        Index("events_by_page", "session", "page"),
        Index("events_by_status", "session", "status", "page"),
        Index("events_by_fingerprint", "fingerprint"),
    )

    session: Mapped[str] = mapped_column(ForeignKey("sessions.key"), primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    # Set only for a page's newest revision.
    page: Mapped[int | None]
    # A pagestream.v1.Event. Of a result that was revised, only the page's number is kept.
    payload: Mapped[bytes]
    # The PageStatus of a result that is not OK.
    status: Mapped[int | None] = mapped_column(default=None)
    # Of the pixels and settings that gave a result which may be used again.
    fingerprint: Mapped[str | None] = mapped_column(default=None)
    # A pagestream.v1.GetPageImageResponse of a result's page, once someone has asked for it.
    thumbnail: Mapped[bytes | None] = mapped_column(default=None)


class WordsRecord(Record):
    """Stores the words of a page's newest result. They are large, and few readers want them."""

    __tablename__ = "words"
    __table_args__ = (
        ForeignKeyConstraint(
            ["session", "event"], ["events.session", "events.id"], ondelete="CASCADE"
        ),
    )

    session: Mapped[str] = mapped_column(primary_key=True)
    event: Mapped[int] = mapped_column(primary_key=True)
    # A pagestream.v1.Page with only its lines.
    payload: Mapped[bytes]


class ChangeRecord(Record):
    """Stores a change that can be undone for a while, with how its page was before it."""

    __tablename__ = "changes"
    __table_args__ = (Index("changes_by_expiry", "expires_at"),)

    session: Mapped[str] = mapped_column(ForeignKey("sessions.key"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    # A later change has a higher one.
    serial: Mapped[int]
    expires_at: Mapped[float]
    # Only an insertion has several pages.
    first_page: Mapped[int]
    last_page: Mapped[int]
    # It is kept even so, to recognise a request that is sent again.
    is_undone: Mapped[bool] = mapped_column(default=False)
    # The sequence number of the page's newest scan. None for an insertion, which had no page.
    scan: Mapped[int | None] = mapped_column(default=None)
    # A pagestream.v1.Page with its lines, and the scan that gave it. None if it was not read yet.
    result: Mapped[bytes | None] = mapped_column(default=None)
    result_scan: Mapped[int | None] = mapped_column(default=None)
    rotation: Mapped[int | None] = mapped_column(default=None)
    language: Mapped[str | None] = mapped_column(default=None)
    # If the page was about to be read again: by which engine, or "" for the session's own.
    reread_engine: Mapped[str | None] = mapped_column(default=None)

    @property
    def pages(self) -> range:
        """The numbers of the pages that it changed or inserted."""
        return ranges.span(self.first_page, self.last_page)


class PartRecord(Record):
    """Stores one of the documents that a session is split into, so that a listing reads no page."""

    __tablename__ = "parts"

    session: Mapped[str] = mapped_column(ForeignKey("sessions.key"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    # The first and last number of each run of its pages, in order.
    runs: Mapped[list[list[int]]]
    first_position: Mapped[int]
    last_position: Mapped[int]
    pages_flagged: Mapped[int]
    version: Mapped[str]
    shares_file: Mapped[bool]
    # The name of its first page's file.
    file_name: Mapped[str]
    title: Mapped[str]
    # The name that its title or its fields give it, and a digest of what that was made from.
    stem: Mapped[str]
    stem_source: Mapped[str]
    # That name, with a number if an earlier part has the same.
    unique_stem: Mapped[str]

    @property
    def pages(self) -> list[range]:
        """The numbers of its pages, in order."""
        return [ranges.span(*run) for run in self.runs]

    @property
    def first_page(self) -> int:
        """The number of its first page."""
        return self.runs[0][0]


class EngineRecord(Record):
    """Stores until when some server of a cluster is known to have an engine."""

    __tablename__ = "engines"

    name: Mapped[str] = mapped_column(primary_key=True)
    expires_at: Mapped[float]


class TextRecord(Record):
    """Stores the search terms of a page's newest result, or of a document's names."""

    __tablename__ = "texts"
    __table_args__ = (UniqueConstraint("session", "page", name="texts_by_page"),)

    # SQLite numbers only an INTEGER by itself.
    id: Mapped[int] = mapped_column(
        BigInteger().with_variant(Integer, "sqlite"), primary_key=True, init=False
    )
    session: Mapped[str] = mapped_column(ForeignKey("sessions.key"))
    # A row of names has 0 for a whole session, or minus the number of a part's first page.
    page: Mapped[int]
    terms: Mapped[str]
    excluded: Mapped[bool]
