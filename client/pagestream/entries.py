"""Defines the entries of a tenant's library. `proto/pagestream/v1/library.proto` has more."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

EntryState = Literal["reading", "waiting", "open", "done", "cancelled", "unknown"]


@dataclass(frozen=True, kw_only=True)
class EntryHit:
    """Names a page of a document that a search found, with the text around the match."""

    page: int
    position: int
    page_in_document: int
    snippet: str


@dataclass(frozen=True, kw_only=True)
class LibraryEntry:
    """Describes a whole session, or a part of one that is split. Its names are untrusted."""

    session: str
    # The number of its first page, or 0 for a whole session.
    part: int
    # Its place among the parts, and how many there are, or 0 for a whole session.
    number: int
    part_count: int
    name: str
    # What a person has named it, and the name of its session.
    title: str
    stack: str
    # A safe name for its file, without a suffix.
    file_stem: str
    # Positions, as `export` takes them.
    pages: range
    page_count: int
    pages_done: int
    pages_flagged: int
    state: EntryState
    waiting: str
    created: datetime
    labels: dict[str, str]
    version: str
    # One of its files has pages of another part too.
    shares_file: bool
    # The number of the page to show, or 0, and a text that changes whenever its image may have.
    thumbnail_page: int
    thumbnail_version: str
    # None if there was no search, or if a name matched.
    hit: EntryHit | None


@dataclass(frozen=True, kw_only=True)
class LibraryListing:
    """Holds some entries of a library, and the cursor of those that follow, if any do."""

    entries: list[LibraryEntry]
    next: str
    # False while the server is still working out some documents or their names.
    is_current: bool
