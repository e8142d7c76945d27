"""Changes to a document that is already there: its order, and which pages are read again."""

import time
from collections.abc import Iterator, Sequence
from itertools import chain

from pagestream import ranges
from pagestream.ranges import Runs
from pagestream.v1.document_pb2 import Page
from pagestream.v1.session_pb2 import Event
from pagestream_server import errors
from pagestream_server.document.status import is_flagged
from pagestream_server.sessions import state
from pagestream_server.sessions.events import announce
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import InputRecord, SessionRecord

_BATCH = 100


def _results(tx: Transaction, session: SessionRecord, pages: Runs) -> Iterator[Page]:
    for run in pages:
        for after in range(run[0] - 1, min(run[-1], session.pages_done), _BATCH):
            yield from tx.pages(session.key, after, min(after + _BATCH, run[-1]), _BATCH)


def _rearrange(tx: Transaction, session: SessionRecord, order: PageOrder) -> None:
    session.layout = order.dump()
    session.edits += 1
    tx.add_event(session, Event(order=order.message()))


def place(tx: Transaction, session: SessionRecord, new: InputRecord) -> None:
    """Put a correction that was just taken where it belongs."""
    announce(tx, session, state.reopen(session))
    if new.replaces is not None:
        # With a new ticket, a reading of the old image that is under way does not count.
        session.rereads = session.rereads | {str(new.replaces): session.work_version}
        state.assign_rereads(session, {str(new.replaces): ""})
    elif new.insert_after is not None:
        moved = PageOrder.of(session).move(
            ranges.span(new.first_page, new.end_page), new.insert_after
        )
        _rearrange(tx, session, moved)


def replaced_inputs(tx: Transaction, session: SessionRecord, new: Page) -> list[InputRecord]:
    """Return the earlier files of a rescanned page, unless another page still needs one."""

    def is_needed(source: InputRecord) -> bool:
        return source.pages[-1] > session.pages_done or any(
            page.input.sequence == source.sequence and page.number != new.number
            for page in _results(tx, session, [source.pages])
        )

    scans = [tx.input_of_page(session.key, new.number), *tx.rescans(session.key, new.number)]
    earlier = (scan for scan in scans if scan and scan.size and scan.sequence < new.input.sequence)
    return [scan for scan in earlier if not is_needed(scan)]


def forget_inputs(tx: Transaction, session: SessionRecord, erased: Sequence[InputRecord]) -> None:
    """Record that files are erased. Their rows stay, so that a repeat is still recognised."""
    for source in erased:
        if stored := tx.input(session.key, source.sequence):
            # With drop_inputs, it may have left the count already.
            session.input_bytes = max(session.input_bytes - stored.size, 0)
            stored.size, stored.password = 0, None


def exclude(tx: Transaction, session: SessionRecord, pages: Runs, undo: bool) -> None:
    """Leave pages out of the document, or with `undo` bring them back."""
    state.check_correction(session, [run[-1] for run in pages])
    if not pages:
        raise errors.InvalidRequestError("no page is named; give the numbers of some")
    old = PageOrder.of(session)
    new = old.include(pages) if undo else old.exclude(pages)
    if new != old:
        more, fewer = (old, new) if undo else (new, old)
        changed = ranges.without(more.excluded, fewer.excluded)
        flagged = sum(map(is_flagged, _results(tx, session, changed)))
        session.pages_flagged += flagged if undo else -flagged
        _rearrange(tx, session, new)
        state.touch(session, time.time())


def flagged(tx: Transaction, session: SessionRecord) -> list[range]:
    """Return the document's flagged pages that have something to read."""
    if not session.pages_flagged:
        return []
    pages = _results(tx, session, PageOrder.of(session).pages)
    return ranges.from_numbers(
        sorted(page.number for page in pages if is_flagged(page) and page.reason != "skipped")
    )


def retry(tx: Transaction, session: SessionRecord, pages: Runs, engine: str = "") -> None:
    """Ask for these pages to be read again, by the named `engine` or else the session's own."""
    state.check_correction(session, [run[-1] for run in pages])
    if not pages:
        return
    if pages[-1][-1] > session.pages_done:
        raise errors.InvalidRequestError(
            f"page {pages[-1][-1]} of session {session.id} is not read yet; wait for its result"
        )
    state.check_inputs_kept(session)
    state.add_work(session, time.time())
    announce(tx, session, state.reopen(session))
    asked = dict.fromkeys(map(str, chain(*pages)), session.work_version)
    # A reading that is under way counts, unless it is by another engine.
    same = (p for p in session.rereads.items() if session.reread_engines.get(p[0], "") == engine)
    session.rereads = session.rereads | asked | dict(same)
    state.assign_rereads(session, dict.fromkeys(asked, engine))
