"""Deletes one part of a stack, so that the other parts keep their pages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pagestream import ranges
from pagestream.ranges import Runs
from pagestream_server import errors
from pagestream_server.library.listing import no_document
from pagestream_server.library.parts import documents_of, pages_of
from pagestream_server.sessions import corrections, erasure, titles
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import SessionRecord
from pagestream_server.streams.readers import Readers


def _changed(session: SessionRecord) -> errors.DocumentChangedError:
    return errors.DocumentChangedError(
        f"that document of session {session.id} has changed; look at it again before you delete it"
    )


@dataclass(frozen=True)
class Deletion:
    """Says what deleting a part takes, in a session as it was when that was worked out."""

    was: SessionRecord
    # The part's pages, and then those together with its separators and its excluded pages.
    own: Runs
    pages: Runs
    # The pages of each of the other parts.
    others: Sequence[Runs]
    # False if the session's rule would divide what is left in another way.
    keeps_rule: bool = True

    @property
    def takes_session(self) -> bool:
        """Whether the session has no other document, and will get none."""
        is_read = self.was.pages_done == self.was.page_count
        return not self.others and self.was.state != "open" and is_read

    def apply(self, tx: Transaction, session: SessionRecord) -> None:
        """Delete the part. Raises if the session has been changed in a way that matters."""
        if (session.edits, session.split) != (self.was.edits, self.was.split):
            raise _changed(session)
        titles.rename_part(session, self.own, "")
        erasure.delete_pages(tx, session, self.pages)
        if not self.keeps_rule:
            kept = [run for other in self.others for run in other]
            separators = ranges.without(PageOrder.of(session).pages, kept)
            corrections.set_excluded(tx, session, separators, True)
            session.split = {"before": sorted(other[0].start for other in self.others)}


def _with_surroundings(session: SessionRecord, own: Runs, previous: Runs) -> list[range]:
    """Return a part's pages, with the excluded ones among them and the separators before them."""
    order = PageOrder.of(session)
    first = ranges.position(order.places, own[0].start)
    last = ranges.position(order.places, own[-1][-1])
    start = ranges.position(order.places, previous[-1][-1]) if previous else 0
    # A page that is not read yet is in no part either, but it is no separator.
    unread = ranges.span(session.pages_done + 1, session.page_count)
    between = ranges.part(order.places, start, first - 1)
    separators = ranges.without(between, [*order.excluded, unread])
    spanned = ranges.part(order.places, first - 1, last)
    return ranges.without(ranges.merged([*separators, *spanned]), order.deleted)


async def _parts(readers: Readers, session: SessionRecord) -> list[tuple[list[range], str]]:
    """Return the pages and the version of each of a session's parts."""
    order = PageOrder.of(session)
    return [(pages_of(order, each), each.version) for each in await documents_of(readers, session)]


async def plan(readers: Readers, session: SessionRecord, number: int, version: str) -> Deletion:
    """Work out how to delete the part that has this page. Raises unless it has this `version`."""
    if not session.is_split:
        if version:
            raise _changed(session)
        raise errors.InvalidRequestError(
            f"session {session.id} is not split into documents; delete the whole session"
        )
    parts = await _parts(readers, session)
    at = next((at for at, (pages, _) in enumerate(parts) if ranges.holds(pages, number)), None)
    if at is None:
        raise _changed(session) if version else no_document(session, number)
    own, own_version = parts.pop(at)
    if version not in ("", own_version):
        raise _changed(session)
    order, others = PageOrder.of(session), [pages for pages, _ in parts]
    pages = _with_surroundings(session, own, others[at - 1] if at else [])
    deletion = Deletion(session, own, pages, others)
    after = replace(
        session, layout=order.delete(pages).dump(), split=erasure.split_without(session, pages)
    )
    if not others or (after.is_split and await _parts(readers, after) == parts):
        return deletion
    if session.state == "open" or session.pages_done < session.page_count:
        raise errors.InvalidRequestError(
            "without that document, the rule would split the others in another way; "
            "finish the stack, and delete it once all is read"
        )
    return replace(deletion, keeps_rule=False)
