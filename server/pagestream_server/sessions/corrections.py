"""Changes to a document that is already there: its order, its text and its split, and retries."""

import time
from collections.abc import Iterator
from itertools import chain

from pagestream import ranges
from pagestream.ranges import Runs
from pagestream.v1.document_pb2 import Page, Split
from pagestream.v1.fields_pb2 import CorrectFieldRequest
from pagestream.v1.service_pb2 import CorrectPageRequest, SplitSessionRequest
from pagestream.v1.session_pb2 import Event
from pagestream_server import errors
from pagestream_server.document import edit
from pagestream_server.document.fields import corrections as field_corrections
from pagestream_server.document.split.rule import Rule
from pagestream_server.document.status import is_flagged
from pagestream_server.sessions import erasure, state, undo
from pagestream_server.sessions.events import add_result, announce, rearrange
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import InputRecord, SessionRecord

_BATCH = 100


def _results(tx: Transaction, session: SessionRecord, pages: Runs) -> Iterator[Page]:
    for run in pages:
        for after in range(run[0] - 1, min(run[-1], session.pages_done), _BATCH):
            yield from tx.pages(session.key, after, min(after + _BATCH, run[-1]), _BATCH)


def place(tx: Transaction, session: SessionRecord, new: InputRecord) -> None:
    """Put a correction that was just taken, and is not stored yet, where it belongs."""
    announce(tx, session, state.reopen(session))
    if new.replaces is not None:
        undo.prepare(tx, session, [new.pages], new.undo_key)
        # With a new ticket, a reading of the old image that is under way does not count.
        session.rereads = session.rereads | {str(new.replaces): session.work_version}
        state.assign_rereads(session, {str(new.replaces): ""})
        session.rotations = {p: r for p, r in session.rotations.items() if p != str(new.replaces)}
    elif new.insert_after is not None:
        undo.note_insertion(tx, session, new.pages, new.undo_key)
        rearrange(tx, session, PageOrder.of(session).move(new.pages, new.insert_after))


def take_reading(
    tx: Transaction, session: SessionRecord, page: Page, ticket: int, fingerprint: str
) -> list[InputRecord]:
    """Store a page's new reading, unless the request with this `ticket` no longer counts.

    Returns the inputs whose files are no longer needed.
    """
    old = tx.page(session.key, page.number)
    if old is None or session.rereads.get(str(page.number)) != ticket:
        return []
    read = ranges.span(page.number, page.number)
    state.drop_rereads(session, [read])
    session.edits += 1
    add_result(tx, session, page, is_flagged(old), fingerprint)
    if released := erasure.release_unneeded(tx, session, read):
        tx.index.compact()
    return released


def exclude(tx: Transaction, session: SessionRecord, pages: Runs, bring_back: bool) -> None:
    """Leave pages out of the document, or `bring_back` those that were."""
    state.check_correction(session, [run[-1] for run in pages])
    if not pages:
        raise errors.InvalidRequestError("no page is named; give the numbers of some")
    set_excluded(tx, session, pages, not bring_back)


def set_excluded(tx: Transaction, session: SessionRecord, pages: Runs, is_excluded: bool) -> None:
    """Put pages that the session has out of its document or into it, in any state."""
    old = PageOrder.of(session)
    new = old.exclude(pages) if is_excluded else old.include(pages)
    if new != old:
        more, fewer = (new, old) if is_excluded else (old, new)
        changed = ranges.without(more.excluded, fewer.excluded)
        flagged = sum(map(is_flagged, _results(tx, session, changed)))
        session.pages_flagged += -flagged if is_excluded else flagged
        tx.index.exclude(session.key, changed, is_excluded)
        rearrange(tx, session, new)
        state.touch(session, time.time())


def move(tx: Transaction, session: SessionRecord, pages: range, after: int) -> None:
    """Put pages behind the one numbered `after`, or with 0 at the front."""
    state.check_correction(session, [pages[-1], after])
    if after < 0 or after in pages:
        raise errors.InvalidRequestError("pages cannot follow themselves; name another page, or 0")
    if (new := (old := PageOrder.of(session)).move(pages, after)) != old:
        rearrange(tx, session, new)
        state.touch(session, time.time())


def flagged(tx: Transaction, session: SessionRecord) -> list[range]:
    """Return the document's flagged pages that have something to read, and no corrections."""
    if not session.pages_flagged:
        return []
    pages = _results(tx, session, PageOrder.of(session).pages)
    return ranges.from_numbers(
        sorted(
            page.number
            for page in pages
            if is_flagged(page) and page.reason != "skipped" and not page.corrections
        )
    )


def check_uncorrected(tx: Transaction, session: SessionRecord, pages: Runs) -> None:
    """Raise if reading these pages again would lose what a person has typed."""
    if corrected := next((p for p in _results(tx, session, pages) if p.corrections), None):
        raise errors.PageCorrectedError(
            f"page {corrected.number} has corrections, which a new reading would replace; "
            "leave it out, or ask to discard them"
        )


def retry(tx: Transaction, session: SessionRecord, pages: Runs, engine: str, undo_key: str) -> None:
    """Ask for these pages to be read again, by the named `engine` or else the session's own."""
    state.check_correction(session, [run[-1] for run in pages])
    if not pages:
        return
    if pages[-1][-1] > session.pages_done:
        raise errors.InvalidRequestError(
            f"page {pages[-1][-1]} of session {session.id} is not read yet; wait for its result"
        )
    state.check_inputs_kept(session)
    for run in ranges.common(pages, PageOrder.of(session).deleted):
        state.check_not_deleted(session, run.start)
    undo.prepare(tx, session, pages, undo_key)
    state.add_work(session, time.time())
    announce(tx, session, state.reopen(session))
    asked = dict.fromkeys(map(str, chain(*pages)), session.work_version)
    # A reading that is under way counts, unless it is by another engine.
    same = (p for p in session.rereads.items() if session.reread_engines.get(p[0], "") == engine)
    session.rereads = session.rereads | asked | dict(same)
    state.assign_rereads(session, dict.fromkeys(asked, engine))


def turn(session: SessionRecord, pages: Runs, degrees: int) -> None:
    """Have pages turned when they are read again. A reading that is under way does not count."""
    turned = [str(page) for page in chain(*pages) if session.rotations.get(str(page)) != degrees]
    session.rotations = session.rotations | dict.fromkeys(turned, degrees)
    session.rereads = session.rereads | dict.fromkeys(turned, session.work_version)


def set_language(session: SessionRecord, pages: Runs, language: str) -> None:
    """Have pages read in a language from now on. A reading that is under way does not count."""
    changed = [str(page) for page in chain(*pages) if session.languages.get(str(page)) != language]
    session.languages = session.languages | dict.fromkeys(changed, language)
    session.rereads = session.rereads | dict.fromkeys(changed, session.work_version)


def correct(tx: Transaction, session: SessionRecord, asked: CorrectPageRequest) -> Page:
    """Change a page's text, and return its newest revision."""
    state.check_correction(session, [number := asked.number])
    state.check_not_deleted(session, number)
    if (page := tx.page(session.key, number, words=True)) is None:
        raise errors.InvalidRequestError(
            f"page {number} of session {session.id} has no text yet; wait for its result"
        )
    if not (asked.key in page.corrections or undo.is_known(tx, session, asked.undo_key)):
        if str(number) in session.rereads:
            raise errors.TextChangedError(
                f"page {number} is about to be read again; correct it after that"
            )
        undo.prepare(tx, session, [ranges.span(number, number)], asked.undo_key)
        was_flagged = is_flagged(page)
        edit.apply(page, asked)
        page.corrections.append(asked.key)
        page.revision += 1
        session.edits += 1
        add_result(tx, session, page, was_flagged)
    page.position = ranges.position(PageOrder.of(session).pages, number)
    page.ClearField("lines")
    return page


def correct_field(tx: Transaction, session: SessionRecord, asked: CorrectFieldRequest) -> None:
    """Store a field's value with a page of its document, or withdraw the one that is stored."""
    state.check_correction(session, [asked.number])
    state.check_not_deleted(session, asked.number)
    if asked.number < 1:
        raise errors.InvalidRequestError("no page is named; give the number of one")
    field_corrections.check_name(asked.name)
    old = session.fields.get(str(asked.number), {})
    new = {name: value for name, value in old.items() if name != asked.name}
    if asked.HasField("value"):
        # Of those with several pages of one document, the latest counts.
        value = field_corrections.stored_form(asked.name, asked.value)
        new[asked.name] = {"value": value, "after_event": session.last_event}
    if new != old:
        others = {page: held for page, held in session.fields.items() if page != str(asked.number)}
        session.fields = others | ({str(asked.number): new} if new else {})
        state.touch(session, time.time())
        tx.add_event(session, Event(field_corrected=asked.number))


def split(session: SessionRecord, asked: SplitSessionRequest) -> None:
    """Change how a session is divided into documents."""
    named = [*asked.before, *asked.joined]
    if not all(1 <= number <= session.page_count for number in named):
        raise errors.InvalidRequestError(
            f"session {session.id} has {session.page_count} pages; split at one of those"
        )
    old = Split() if asked.replace else Split(**session.split)
    if asked.HasField("rule") and asked.rule != old.rule:
        Rule.parse(asked.rule)
        old = Split(rule=asked.rule)
    new = {
        "rule": old.rule,
        "before": sorted({*old.before, *asked.before} - {*asked.joined}),
        "joined": sorted({*old.joined, *asked.joined} - {*asked.before}),
    }
    session.split = {name: value for name, value in new.items() if value}
    session.outdate_listing()
