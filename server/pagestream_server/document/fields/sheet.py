"""Holds a document's rows with their labels, and says what stands before, above and below what."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from pagestream.v1.document_pb2 import Page
from pagestream_server.document.fields.rows import Row, Span, rows_of
from pagestream_server.document.fields.vocabulary import Label, Role, labels_in

# A heading and its value have at most so many times the text's height between them.
_HEADING_GAP = 2.5
# Rows of other columns may lie between them.
_ROWS_BETWEEN = 3
# A label this short, such as "an" or "le", is a word of too many languages to tell one.
_TELLING_LETTERS = 3


def roles_of(labels: Iterable[Label]) -> set[Role]:
    """Return every role that any of these labels has."""
    return {role for label in labels for role in label.roles}


def share_a_column(one: Span, other: Span) -> bool:
    """Return whether two spans overlap from left to right."""
    a, b = one.place, other.place
    return a.left < b.right and b.left < a.right


class Sheet:
    """Gives the rules a document as rows of cells."""

    def __init__(self, pages: Sequence[Page]) -> None:
        self.pages = pages
        self.rows = rows_of(pages)
        self._labels: dict[int, list[Label]] = {}

    def labels(self, row: Row) -> list[Label]:
        """Return a row's labels, from left to right."""
        if row.index not in self._labels:
            self._labels[row.index] = labels_in(row)
        return self._labels[row.index]

    def labels_within(self, span: Span) -> list[Label]:
        """Return the labels that touch a span."""
        return [label for label in self.labels(span.row) if label.span.overlaps(span)]

    def roles(self, span: Span) -> set[Role]:
        """Return the roles of the labels that touch a span."""
        return roles_of(self.labels_within(span))

    def with_role(self, *roles: Role) -> Iterator[Label]:
        """Yield the document's labels that have one of these roles, in order."""
        for row in self.rows:
            yield from (label for label in self.labels(row) if not label.roles.isdisjoint(roles))

    def lead(self, span: Span) -> Span:
        """Return what comes before a span in its cell, with the cell before if that has no word."""
        text = span.row.text
        start = text.rfind("\t", 0, span.start) + 1
        while start and not any(map(str.isalnum, text[start : span.start])):
            start = text.rfind("\t", 0, start - 1) + 1
        return Span(span.row, start, span.start)

    def _neighbour(self, span: Span, step: int) -> Span | None:
        place, reach = span.place, _HEADING_GAP * span.height
        for distance in range(1, _ROWS_BETWEEN + 1):
            index = span.row.index + step * distance
            if not 0 <= index < len(self.rows) or self.rows[index].page != span.row.page:
                break
            for cell in self.rows[index].cells:
                if share_a_column(cell, span):
                    gap = max(cell.place.top - place.bottom, place.top - cell.place.bottom)
                    return cell if gap <= reach else None
        return None

    def above(self, span: Span) -> Span | None:
        """Return the cell just above a span, if there is one."""
        return self._neighbour(span, -1)

    def below(self, span: Span) -> Span | None:
        """Return the cell just below a span, if there is one."""
        return self._neighbour(span, 1)

    @cached_property
    def language(self) -> str:
        """The two-letter code of the language that most labels are in. Empty if there is none."""
        votes: Counter[str] = Counter()
        for row in self.rows:
            for label in self.labels(row):
                if label.span.end - label.span.start >= _TELLING_LETTERS:
                    votes.update(label.languages)
        # English is the one that does not tell the order of a date, so it wins a tie.
        return max(sorted(votes), key=lambda code: (votes[code], code == "en"), default="")
