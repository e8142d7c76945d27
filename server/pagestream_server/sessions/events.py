"""Writes a session's durable events."""

import time
from collections.abc import Iterable

from pagestream import ranges
from pagestream.v1 import session_pb2 as pb
from pagestream.v1.document_pb2 import Page
from pagestream_server.document.status import is_flagged
from pagestream_server.sessions.order import PageOrder
from pagestream_server.sessions.state import touch
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import SessionRecord, State

STATES: dict[State, pb.SessionState.ValueType] = {
    "open": pb.SESSION_STATE_OPEN,
    "finishing": pb.SESSION_STATE_FINISHING,
    "complete": pb.SESSION_STATE_COMPLETE,
    "cancelled": pb.SESSION_STATE_CANCELLED,
}


def announce(tx: Transaction, session: SessionRecord, states: Iterable[State]) -> None:
    """Write an event for each state that the session has entered."""
    for state in states:
        tx.add_event(session, pb.Event(state=STATES[state]))


def rearrange(tx: Transaction, session: SessionRecord, order: PageOrder) -> None:
    """Give a session's pages another order."""
    session.layout = order.dump()
    session.edits += 1
    tx.add_event(session, pb.Event(order=order.message()))


def add_result(
    tx: Transaction, session: SessionRecord, page: Page, was_flagged: bool, fingerprint: str = ""
) -> None:
    """Store a page's result, or a new revision of it, and keep the session's counts."""
    order = PageOrder.of(session)
    touch(session, time.time())
    if ranges.holds(order.deleted, page.number):
        # It was deleted before it was read. An empty event tells readers that the counts changed.
        tx.add_event(session, pb.Event())
        return
    page.position = ranges.position(order.pages, page.number)
    if page.position:
        session.pages_flagged += is_flagged(page) - was_flagged
    tx.add_event(session, pb.Event(page=page), fingerprint)
