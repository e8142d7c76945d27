"""Keeps what a change replaces, if the client asks for that, and brings it back.

A page's changes are undone newest first. A change without a key makes those before it final, so it
is never overwritten, and nothing that it replaces is kept.
"""

import time
from collections.abc import Iterable, Mapping
from typing import TypeVar

from pagestream import ranges
from pagestream.ranges import Runs
from pagestream.v1.document_pb2 import Page
from pagestream_server import errors
from pagestream_server.document.status import is_flagged
from pagestream_server.sessions import erasure, state
from pagestream_server.sessions.events import add_result, announce
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import ChangeRecord, SessionRecord

T = TypeVar("T")

# Long enough to notice a mistake, while text that was corrected away still does not linger.
KEPT_SECONDS = 3600.0


def is_known(tx: Transaction, session: SessionRecord, key: str) -> bool:
    """Return whether the change with this key has been made, even if it was undone since."""
    return bool(key) and tx.changes.get(session.key, key) is not None


def make_final(tx: Transaction, session: SessionRecord, changes: Iterable[ChangeRecord]) -> None:
    """Erase what these changes have kept."""
    for change in changes:
        tx.changes.delete(change)
        erasure.release_unneeded(tx, session, change.pages)


def _add(tx: Transaction, session: SessionRecord, pages: range, key: str) -> ChangeRecord:
    if is_known(tx, session, key):
        raise errors.InvalidRequestError("that undo key belongs to another change; use a new one")
    session.edits += 1
    change = ChangeRecord(
        session=session.key,
        key=key,
        serial=session.edits,
        expires_at=time.time() + KEPT_SECONDS,
        first_page=pages[0],
        last_page=pages[-1],
    )
    tx.add(change)
    return change


def note_insertion(tx: Transaction, session: SessionRecord, pages: range, key: str) -> None:
    """Record that pages were inserted, if there is a `key` to undo that by."""
    if key:
        _add(tx, session, pages, key)


def prepare(tx: Transaction, session: SessionRecord, pages: Runs, key: str) -> None:
    """Before pages are changed, keep how they are, or with no `key` make their changes final."""
    if not key:
        for run in pages:
            make_final(tx, session, tx.changes.of_pages(session.key, run))
        return
    if ranges.count(pages) != 1:
        raise errors.InvalidRequestError("only a change to one page can be undone; name one")
    [[number]] = pages
    change = _add(tx, session, pages[0], key)
    change.scan = erasure.newest_scan(tx, session, number)
    if result := tx.page(session.key, number, words=True):
        change.result, change.result_scan = result.SerializeToString(), result.input.sequence
    change.rotation = session.rotations.get(str(number))
    change.language = session.languages.get(str(number))
    if str(number) in session.rereads:
        change.reread_engine = session.reread_engines.get(str(number), "")


def _with(by_page: Mapping[str, T], number: int, value: T | None) -> dict[str, T]:
    others = {page: held for page, held in by_page.items() if page != str(number)}
    return others if value is None else others | {str(number): value}


def _read_again(tx: Transaction, session: SessionRecord, number: int, engine: str) -> None:
    state.check_inputs_kept(session)
    state.add_work(session, time.time())
    announce(tx, session, state.reopen(session))
    session.rereads = _with(session.rereads, number, session.work_version)
    state.assign_rereads(session, {str(number): engine})


def _restore(tx: Transaction, session: SessionRecord, change: ChangeRecord, scan: int) -> None:
    number = change.first_page
    for rescan in tx.rescans(session.key, number):
        if rescan.sequence > scan:
            erasure.release(session, rescan)
    session.rotations = _with(session.rotations, number, change.rotation)
    session.languages = _with(session.languages, number, change.language)
    state.drop_rereads(session, [change.pages])
    engine, current = change.reread_engine, tx.page(session.key, number)
    if current and change.result:
        earlier = Page.FromString(change.result)
        earlier.revision = current.revision + 1
        session.edits += 1
        add_result(tx, session, earlier, is_flagged(current))
    elif current and current.input.sequence != scan:
        # It was rescanned before its first reading, so there is no result to go back to.
        engine = engine or ""
    if engine is not None:
        _read_again(tx, session, number, engine)


def undo(tx: Transaction, session: SessionRecord, key: str) -> None:
    """Take back the change with this key, unless that has been done."""
    state.check_correction(session, [])
    if (change := tx.changes.get(session.key, key)) is None:
        raise errors.CannotUndoError(
            "that change can no longer be undone, since it is over an hour old or its page has "
            "been changed for good; change the page again instead"
        )
    if change.is_undone:
        return
    for other in tx.changes.of_pages(session.key, change.pages):
        if other.serial > change.serial:
            raise errors.TextChangedError(
                f"page {other.first_page} has been changed since; undo that change first"
            )
    change.is_undone = True
    if change.scan is None:
        erasure.delete_pages(tx, session, [change.pages])
    else:
        _restore(tx, session, change, change.scan)
    change.result = None
