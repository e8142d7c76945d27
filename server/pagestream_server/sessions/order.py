"""Where each page stands in its document."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from pagestream import ranges
from pagestream.ranges import Runs
from pagestream.v1.session_pb2 import Order
from pagestream_server.store.records import SessionRecord


@dataclass(frozen=True)
class PageOrder:
    """Orders a session's pages, after insertions and removals. It is the `layout` column."""

    # Excluded pages keep their place here, so that they can come back to it.
    places: Runs
    excluded: Runs
    # These never come back, and are not among the excluded.
    deleted: Runs = field(default_factory=list)

    @classmethod
    def of(cls, session: SessionRecord) -> Self:
        """Load a session's order. Pages that came after it was stored follow at its end."""
        places, excluded, deleted = (
            [ranges.span(*run) for run in session.layout.get(name, ())]
            for name in ("places", "excluded", "deleted")
        )
        since = ranges.span(ranges.count(places) + 1, session.page_count)
        return cls(ranges.joined([*places, since]), excluded, deleted)

    def dump(self) -> dict[str, Any]:
        """Return the stored form, in which a run is its first and last page."""
        return {name: [[run[0], run[-1]] for run in runs] for name, runs in vars(self).items()}

    @property
    def pages(self) -> list[range]:
        """The pages of the document, in reading order."""
        return ranges.without(self.places, [*self.excluded, *self.deleted])

    @property
    def gaps(self) -> dict[int, list[range]]:
        """The excluded pages, by the position of the page that they follow, or 0 at the front."""
        gaps: dict[int, list[range]] = {}
        position = 0
        for run in ranges.without(self.places, self.deleted):
            start = run.start
            for gap in ranges.common([run], self.excluded):
                position += gap.start - start
                gaps.setdefault(position, []).append(gap)
                start = gap.stop
            position += run.stop - start
        return gaps

    def move(self, pages: range, after: int) -> "PageOrder":
        """Put `pages` behind the page numbered `after`, or with 0 at the front."""
        rest = ranges.without(self.places, [pages])
        cut = ranges.position(rest, after)
        places = [*ranges.part(rest, 0, cut), pages, *ranges.part(rest, cut, ranges.count(rest))]
        return replace(self, places=ranges.joined(places))

    def exclude(self, pages: Runs) -> "PageOrder":
        """Leave pages out of the document."""
        excluded = ranges.merged([*self.excluded, *pages])
        return replace(self, excluded=ranges.without(excluded, self.deleted))

    def include(self, pages: Runs) -> "PageOrder":
        """Bring excluded pages back to where they were."""
        return replace(self, excluded=ranges.without(self.excluded, pages))

    def delete(self, pages: Runs) -> "PageOrder":
        """Take pages out of the document for good."""
        return replace(self.include(pages), deleted=ranges.merged([*self.deleted, *pages]))

    def message(self) -> Order:
        """Convert to the protocol's message."""
        return Order(
            pages=ranges.to_messages(self.pages),
            excluded=ranges.to_messages(self.excluded),
            deleted=ranges.to_messages(self.deleted),
            places=ranges.to_messages(ranges.without(self.places, self.deleted)),
        )
