"""The session state machine. Each function checks a step, then changes the record it is given."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from pagestream import ranges
from pagestream_server import errors
from pagestream_server.sessions.checkpoint import Checkpoint, Position
from pagestream_server.sessions.options import Options
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.queries import Roster
from pagestream_server.store.records import InputRecord, SessionRecord, State

# Long enough for any write that began before a session closed to have landed.
SWEEP_DELAY = 900.0


def is_closed(session: SessionRecord) -> bool:
    """Return whether the session takes no more work, unless a correction reopens it."""
    return session.state not in ("open", "finishing")


def found(session: SessionRecord | None, session_id: str) -> SessionRecord:
    """Return the session, or raise if it never existed, was deleted or has expired."""
    if session is None or session.id is None:
        raise errors.SessionNotFoundError(
            f"there is no session {session_id[:128]!r}, or it was deleted; "
            "check the id against `pagestream list`"
        )
    if session.state == "deleted":
        when = datetime.fromtimestamp(session.expires_at, UTC)
        raise errors.SessionNotFoundError(
            f"session {session.id} has expired, and its {session.page_count} pages were deleted on "
            f"{when:%Y-%m-%d %H:%M} UTC; send them all to another id, or `delete` this one first",
            expired=when.isoformat(),
        )
    return session


def _fenced(session: SessionRecord) -> errors.FencedError:
    return errors.FencedError(
        f"another client has attached to session {session.id}; let one feed it at a time"
    )


def can_read(session: SessionRecord, engines: Roster) -> bool:
    """Return whether one of these is the session's engine. Only a tail ties it to one model."""
    if (engine := engines.get(session.engine)) is None:
        return session.engine in engines
    return session.model == engine.model or not (session.carries or engine.carries)


def check_model(session: SessionRecord, engines: Roster) -> None:
    """Raise unless one of these engines may read the session."""
    if not can_read(session, engines):
        engine = engines.get(session.engine)
        here = f"runs {engine.model}" if engine else f"has no {session.engine} engine"
        raise errors.ModelMismatchError(
            f"session {session.id} is read by {session.model}, but this server {here}; "
            "use a server with that model, or open a new session"
        )


def attach(session: SessionRecord, engines: Roster, feeder: str, reconnect: bool) -> None:
    """Give the feed to `feeder`. A client that reconnects must still be the one that had it."""
    if not is_closed(session):
        check_model(session, engines)
    if reconnect and session.feeder != feeder:
        raise _fenced(session)
    session.feeder = feeder
    session.feed_epoch += 1


def check_feed(session: SessionRecord, epoch: int) -> None:
    """Raise if another client has attached since this epoch."""
    if session.feed_epoch != epoch:
        raise _fenced(session)


def touch(session: SessionRecord, now: float) -> None:
    """Record a write, from which the ttl counts."""
    session.updated_at = now
    session.expires_at = now + Options.of(session).ttl


def add_work(session: SessionRecord, now: float) -> None:
    """Record that a runner has something new to do."""
    session.work_version += 1
    session.runnable = True
    touch(session, now)


def assign_rereads(session: SessionRecord, engines: Mapping[str, str]) -> None:
    """Name the engine that is to read each of these pages again. "" is the session's own."""
    assigned = (session.reread_engines | dict(engines)).items()
    session.reread_engines = {page: e for page, e in assigned if e and page in session.rereads}
    guest = next(iter(session.reread_engines.values()), "")
    if guest != session.guest:
        session.guest = guest
        session.waiting = guest and f"it waits for a server with the {guest} engine"


def drop_rereads(session: SessionRecord, pages: ranges.Runs) -> None:
    """Stop waiting for a new reading of these pages. One that is under way will not count."""
    asked = session.rereads.items()
    session.rereads = {page: ticket for page, ticket in asked if not ranges.holds(pages, int(page))}
    assign_rereads(session, {})


def _refuse_closed(session: SessionRecord, what: str) -> errors.SessionClosedError:
    done = "cancelled" if session.state == "cancelled" else "finished"
    return errors.SessionClosedError(
        f"session {session.id} was {done}, so it {what}; "
        f"export its {session.pages_done} results, or open a new session"
    )


def check_correction(session: SessionRecord, numbers: Iterable[int]) -> None:
    """Raise unless the pages with these numbers can be corrected."""
    if session.state == "cancelled":
        raise _refuse_closed(session, "cannot be corrected")
    if (highest := max(numbers, default=0)) > session.page_count:
        raise errors.InvalidRequestError(
            f"session {session.id} has no page {highest}; it holds {session.page_count}"
        )


def check_not_deleted(session: SessionRecord, number: int) -> None:
    """Raise if the page with this number has been deleted."""
    if ranges.holds(PageOrder.of(session).deleted, number):
        raise errors.InvalidRequestError(
            f"page {number} of session {session.id} was deleted; name another page"
        )


def inputs_dropped(session_id: str | None) -> errors.InputsDroppedError:
    """Make the error for a request that needs files which were deleted."""
    return errors.InputsDroppedError(
        f"session {session_id} asked for its files to be deleted, and this needs them; "
        "read the document again without dropping its inputs"
    )


def check_inputs_kept(session: SessionRecord) -> None:
    """Raise if the session's files have been deleted."""
    if is_closed(session) and Options.of(session).drop_inputs:
        raise inputs_dropped(session.id)


def _use(source: InputRecord) -> tuple[object, ...]:
    return source.selection, source.rotation, source.replaces, source.insert_after


def _check_same_use(stored: InputRecord, new: InputRecord) -> None:
    if stored.sha256 and _use(stored) != _use(new):
        raise errors.InputConflictError(
            f"input {stored.sequence} ({stored.name!r}) was sent with other pages, another "
            "rotation or for another place; send it as before, or as a new input"
        )


def check_input(
    session: SessionRecord,
    new: InputRecord,
    numbered: InputRecord | None,
    keyed: InputRecord | None,
) -> InputRecord | None:
    """Raise if `new` cannot be taken. Returns the input that it repeats, by number or by key."""
    if numbered is not None:
        # A client that is resuming sends again, with its bytes, an input that it went on to skip.
        is_other = numbered.sha256 not in (new.sha256, "") or (numbered.sha256 and not new.sha256)
        if is_other or (numbered.key and new.key and numbered.key != new.key):
            raise errors.InputConflictError(
                f"input {new.sequence} of session {session.id} is another file "
                f"({numbered.name!r}); send the same files in the same order, or use a new session"
            )
        _check_same_use(numbered, new)
        return numbered
    if new.is_correction:
        check_correction(session, [new.replaces or new.insert_after or 0])
        check_not_deleted(session, new.replaces or 0)
    elif session.state != "open":
        raise _refuse_closed(session, "takes no more pages")
    if new.sequence != session.next_sequence:
        raise errors.SequenceGapError(
            f"input {new.sequence} would leave a gap in session {session.id}; "
            f"send input {session.next_sequence} next",
            expected=session.next_sequence,
        )
    if keyed is not None and keyed.sha256 != new.sha256:
        raise errors.InputConflictError(
            f"the key {new.key!r} belongs to another file ({keyed.name!r}); use a new key"
        )
    if keyed is not None:
        _check_same_use(keyed, new)
    return keyed


def take_input(
    session: SessionRecord, new: InputRecord, keyed: InputRecord | None, now: float
) -> None:
    """Give a checked input its page numbers. `keyed` is the one that it repeats, if any."""
    new.created_at, new.flushed = now, new.is_correction
    if keyed is not None:
        new.first_page, new.page_count = keyed.first_page, keyed.page_count
    elif new.replaces is not None:
        new.first_page = new.replaces
    else:
        new.first_page = session.page_count + 1
        session.page_count += new.page_count
    session.input_bytes += new.size if keyed is None else 0
    new.end_page = session.page_count
    session.next_sequence += 1
    session.outdate_listing()
    if keyed is None or not is_closed(session):
        add_work(session, now)


def reopen(session: SessionRecord) -> list[State]:
    """Reopen a complete session for a correction. Returns the states that it went through."""
    if session.state != "complete":
        return []
    session.state, session.sweep_at = "finishing", None
    end = Position(page=session.pages_done + 1)
    session.ledger = Checkpoint(base=end, delivered=end).dump()
    return ["finishing"]


def flush(session: SessionRecord, sequence: int, after: InputRecord | None, now: float) -> int:
    """Mark a flush after an input, and return the last page that it covers."""
    if session.state == "cancelled":
        raise _refuse_closed(session, "reads no more pages")
    if after is None:
        if sequence == 0:
            return 0
        raise errors.SequenceGapError(
            f"session {session.id} has no input {sequence} to flush after; "
            f"send input {session.next_sequence} next",
            expected=session.next_sequence,
        )
    if session.state == "open" and not after.flushed:
        after.flushed = True
        add_work(session, now)
    return after.end_page


def finish(session: SessionRecord, last: int, pages: int | None, now: float) -> list[State]:
    """Take no more inputs, if the counts agree. Returns the states that it went through."""
    if session.state == "cancelled":
        raise _refuse_closed(session, "cannot be finished")
    held = session.next_sequence - 1
    if last != held or pages not in (None, session.page_count):
        claim = f"{last} inputs" if last != held else f"{pages} pages"
        raise errors.FinishMismatchError(
            f"session {session.id} holds {session.page_count} pages in {held} inputs, not {claim}; "
            "push what is missing, or finish with the right count",
            inputs=held,
            pages=session.page_count,
        )
    if session.state != "open":
        return []
    session.state = "finishing"
    add_work(session, now)
    # A runner completes the session itself, once the engine has let go of the last window.
    return ["finishing", *(complete(session, now) if session.lease_owner is None else [])]


def complete(session: SessionRecord, now: float) -> list[State]:
    """Close a finishing session whose pages all have results. Returns its new states."""
    if session.state != "finishing" or session.pages_done < session.page_count or session.rereads:
        return []
    return _close(session, "complete", now)


def cancel(session: SessionRecord, now: float) -> list[State]:
    """Close a session as it stands. Returns its new states."""
    if session.state == "complete":
        raise _refuse_closed(session, "has nothing left to cancel")
    return [] if session.state == "cancelled" else _close(session, "cancelled", now)


def delete(session: SessionRecord, now: float) -> None:
    """Close a session, and free its id. Its contents are for retention to erase."""
    _close(session, "deleted", now)
    session.id, session.labels, session.layout = None, {}, {}
    session.title, session.split, session.fields, session.titles = "", {}, {}, {}
    # There is nothing left to list, and the purge takes every file.
    session.listing, session.has_files_to_erase = "current", False


def expire(session: SessionRecord, now: float) -> None:
    """Delete a session but keep its id, so that a late push cannot begin half a document."""
    session_id = session.id
    delete(session, now)
    session.id, session.expires_at = session_id, now


def _close(session: SessionRecord, state: State, now: float) -> list[State]:
    session.state = state
    session.runnable = False
    session.ledger, session.rereads, session.waiting = {}, {}, ""
    assign_rereads(session, {})
    if state == "deleted" or Options.of(session).drop_inputs:
        session.input_bytes = 0
    session.lease_owner = None
    session.lease_epoch += 1
    session.sweep_at = now + SWEEP_DELAY
    touch(session, now)
    return [state]


def is_held(session: SessionRecord, by_other_than: str, now: float) -> bool:
    """Return whether another server has a live lease."""
    return session.lease_owner not in (None, by_other_than) and session.lease_expires_at > now


def take_lease(
    session: SessionRecord, owner: str, now: float, seconds: float, has_room: bool = False
) -> bool:
    """Take the lease of a session with work, if it is free, or on offer and we have room."""
    on_offer = has_room and session.offered_epoch == session.lease_epoch
    if (is_held(session, owner, now) and not on_offer) or not session.runnable:
        return False
    session.lease_owner = owner
    session.lease_epoch += 1
    session.lease_expires_at = now + seconds
    return True


def holds_lease(session: SessionRecord, epoch: int, now: float) -> bool:
    """Return whether the lease of this epoch is still live."""
    return (
        session.lease_epoch == epoch
        and session.lease_owner is not None
        and session.lease_expires_at > now
    )
