"""Fixes the order of a session's pages at one moment, and loads results in that order."""

from dataclasses import dataclass
from functools import cached_property

from pagestream import ranges
from pagestream.v1.document_pb2 import Page
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.queries import Transaction
from pagestream_server.store.records import SessionRecord


@dataclass(frozen=True)
class View:
    """Fixes the order of a document, and which pages have results, at one moment."""

    key: str
    page_order: PageOrder
    # Pages up to this number have a result.
    done: int
    to_reread: frozenset[int]
    edits: int
    last_event: int

    @classmethod
    def of(cls, session: SessionRecord) -> "View":
        """Take the view of a session as it is now."""
        again = frozenset(map(int, session.rereads))
        order = PageOrder.of(session)
        return cls(session.key, order, session.pages_done, again, session.edits, session.last_event)

    @cached_property
    def order(self) -> list[range]:
        """The numbers of the document's pages, in reading order."""
        return self.page_order.pages

    @cached_property
    def gaps(self) -> dict[int, list[range]]:
        """The excluded pages, by the position of the page that they follow."""
        return self.page_order.gaps

    def settled(self, after: int, through: int) -> int:
        """Return the last of these positions up to which no result is still to come."""
        for run in ranges.part(self.order, after, through):
            again = (number for number in self.to_reread if number in run)
            stop = min(run.stop, max(self.done + 1, run.start), *again)
            after += stop - run.start
            if stop < run.stop:
                break
        return after

    def next_pages(
        self, tx: Transaction, after: int, through: int, limit: int, words: bool = False
    ) -> list[Page]:
        """Load the first few results among these positions. Empty only if there is none."""
        pages: list[Page] = []
        for run in ranges.part(self.order, after, through):
            if run.start <= self.done and len(pages) < limit:
                last = min(run[-1], self.done)
                for page in tx.pages(self.key, run.start - 1, last, limit - len(pages), words):
                    page.position = after + run.index(page.number) + 1
                    pages.append(page)
            after += len(run)
        return pages
