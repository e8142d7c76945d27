"""Deletes pages for good, and finds the files that no page needs any more.

A file is only marked here. Retention deletes its blob once that mark is stored, so that nothing
can come to need a file that is already gone.
"""

import time
from collections.abc import Mapping
from itertools import chain
from typing import Any, TypeVar

from pagestream import ranges
from pagestream.ranges import Runs
from pagestream.v1.document_pb2 import PAGE_STATUS_BLANK
from pagestream_server.sessions import state, titles
from pagestream_server.sessions.events import rearrange
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import InputRecord, SessionRecord

T = TypeVar("T")


def newest_scan(tx: Transaction, session: SessionRecord, number: int) -> int:
    """Return the sequence number of the input that a new reading of a page would use."""
    rescans = tx.rescans(session.key, number)
    scan = rescans[-1] if rescans else tx.input_of_page(session.key, number)
    return scan.sequence if scan else 0


def _is_needed_for(tx: Transaction, session: SessionRecord, scan: InputRecord, number: int) -> bool:
    if scan.sequence == newest_scan(tx, session, number):
        return True
    changes = tx.changes.of_pages(session.key, ranges.span(number, number))
    if any(scan.sequence in (change.scan, change.result_scan) for change in changes):
        return True
    if result := tx.page(session.key, number):
        return scan.sequence == result.input.sequence
    # A page's first reading is always of its first scan.
    return scan.replaces is None


def release(session: SessionRecord, scan: InputRecord) -> None:
    """Have an input's file erased. Its row stays, so that a repeat is still recognised."""
    # With drop_inputs, it may have left the count already.
    session.input_bytes = max(session.input_bytes - scan.size, 0)
    scan.size, scan.password = 0, None
    session.has_files_to_erase = True


def release_unneeded(tx: Transaction, session: SessionRecord, pages: range) -> list[InputRecord]:
    """Have those of these pages' files erased that no page needs now or for an undo."""
    deleted = PageOrder.of(session).deleted

    def is_needed(scan: InputRecord) -> bool:
        numbers = chain(*ranges.without([scan.pages], deleted))
        return any(_is_needed_for(tx, session, scan, number) for number in numbers)

    unneeded = [scan for scan in tx.scans(session.key, pages) if not is_needed(scan)]
    for scan in unneeded:
        release(session, scan)
    return unneeded


def _without(by_page: Mapping[str, T], pages: Runs) -> dict[str, T]:
    return {page: value for page, value in by_page.items() if not ranges.holds(pages, int(page))}


def split_without(session: SessionRecord, pages: Runs) -> dict[str, Any]:
    """Return a session's split as it is once these pages are deleted."""
    split = dict(session.split)
    for name in split.keys() & {"before", "joined"}:
        split[name] = [number for number in split[name] if not ranges.holds(pages, number)]
    return {name: value for name, value in split.items() if value}


def _forget_settings(session: SessionRecord, pages: Runs) -> None:
    session.rotations = _without(session.rotations, pages)
    session.languages = _without(session.languages, pages)
    session.fields = _without(session.fields, pages)
    state.drop_rereads(session, pages)
    titles.drop_orphans(session)
    session.split = split_without(session, pages)


def delete_pages(tx: Transaction, session: SessionRecord, pages: Runs) -> None:
    """Erase all that is stored of these pages, but for files that other pages need."""
    old = PageOrder.of(session)
    counted = ranges.common(pages, old.pages)
    session.pages_flagged -= sum(
        status != PAGE_STATUS_BLANK and ranges.holds(counted, number)
        for number, status in tx.statuses(session.key)
    )
    rearrange(tx, session, new := old.delete(pages))
    _forget_settings(session, pages)
    tx.parts.remove_having(session.key, pages)
    for number in chain(*pages):
        tx.erase_result(session.key, number)
    for run in pages:
        for change in tx.changes.of_pages(session.key, run):
            tx.changes.delete(change)
        release_unneeded(tx, session, run)
        for source in tx.inputs_of(session.key, run):
            if not ranges.without([source.pages], new.deleted):
                source.name, source.labels = "", {}
    session.outdate_listing()
    state.touch(session, time.time())
