"""Describes whole sessions and their parts as entries of the library."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

from pagestream import names, ranges
from pagestream.v1 import library_pb2 as pb
from pagestream_server.sessions import state
from pagestream_server.sessions.options import Options
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.queries import Roster, Transaction
from pagestream_server.store.records import PartRecord, SessionRecord


class Listed:
    """Holds a document that is to be listed: a part of a session, or with None all of it."""

    def __init__(self, session: SessionRecord, part: PartRecord | None) -> None:
        self.session, self.part = session, part

    @cached_property
    def pages(self) -> list[range]:
        """The numbers of its pages, in order."""
        return self.part.pages if self.part else PageOrder.of(self.session).pages

    @property
    def number(self) -> int:
        """Its place among its session's documents, from 1."""
        return self.part.number if self.part else 1

    @property
    def first_page(self) -> int:
        """The number of its first page, or 0 if it has none."""
        return self.pages[0].start if self.pages else 0


def _state(listed: Listed, is_last: bool, done: int) -> pb.EntryState.ValueType:
    """Choose an entry's state. The last part of a stack also stands for the pages still to come."""
    session = listed.session
    if session.state == "cancelled":
        return pb.ENTRY_STATE_CANCELLED if is_last else pb.ENTRY_STATE_DONE
    has_work = (
        done < ranges.count(listed.pages)
        or any(ranges.holds(listed.pages, int(page)) for page in session.rereads)
        or (is_last and session.pages_done < session.page_count)
    )
    if has_work and session.runnable:
        return pb.ENTRY_STATE_READING
    is_open = session.state == "open" and (is_last or has_work)
    return pb.ENTRY_STATE_OPEN if is_open else pb.ENTRY_STATE_DONE


def _why_waiting(session: SessionRecord, engines: Roster | None) -> str:
    if engines is None or session.guest or state.can_read(session, engines):
        return session.waiting
    return f"it waits for a server with the model {session.model}"


def _entry(listed: Listed, first_file: str, part_count: int) -> pb.LibraryEntry:
    session, part = listed.session, listed.part
    stack = session.title or names.without_suffix(first_file)
    done = ranges.count(ranges.common(listed.pages, [ranges.span(1, session.pages_done)]))
    entry = pb.LibraryEntry(
        session_id=session.id or "",
        number=listed.number,
        stack=stack,
        pages_done=done,
        state=_state(listed, part is None or part.number == part_count, done),
        labels=session.labels,
    )
    entry.create_time.FromMilliseconds(int(session.created_at * 1000))
    if part is None:
        entry.name, entry.title = stack, session.title
        entry.file_stem = names.file_stem(stack) or names.file_stem(entry.session_id) or "document"
        entry.first_page, entry.last_page = 1, ranges.count(listed.pages)
        entry.pages_flagged = session.pages_flagged
    else:
        entry.part, entry.part_count = part.first_page, part_count
        entry.name, entry.title = part.title or part.unique_stem, part.title
        entry.file_stem = part.unique_stem
        entry.first_page, entry.last_page = part.first_position, part.last_position
        entry.pages_flagged = part.pages_flagged
        entry.version, entry.shares_file = part.version, part.shares_file
    return entry


def entries(
    tx: Transaction, documents: Sequence[Listed], engines: Roster | None
) -> list[pb.LibraryEntry]:
    """Describe documents. `engines` are all that could read them, or None if that is not known."""
    keys = {listed.session.key for listed in documents}
    first_files, part_counts = tx.parts.first_names(keys), tx.parts.counts(keys)
    events = tx.parts.result_events({(each.session.key, each.first_page) for each in documents})
    described = []
    for listed in documents:
        session = listed.session
        entry = _entry(listed, first_files.get(session.key, ""), part_counts.get(session.key, 0))
        if entry.state == pb.ENTRY_STATE_READING and (why := _why_waiting(session, engines)):
            entry.state, entry.waiting = pb.ENTRY_STATE_WAITING, why
        if listed.first_page and not (state.is_closed(session) and Options.of(session).drop_inputs):
            # With the session's key, a later session of the same id has other versions.
            image = f"{session.key} {events.get((session.key, listed.first_page), 0)}"
            entry.thumbnail_page = listed.first_page
            entry.thumbnail_version = hashlib.sha256(image.encode()).hexdigest()[:16]
        described.append(entry)
    return described
