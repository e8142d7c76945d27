"""Arranges a second reading's words in rows across the page, such as those of a table."""

from collections.abc import Iterable, Sequence

from pagestream_page.geometry import Rect
from pagestream_server.document.verify.align import Printed

# Models may leave out running heads and page numbers, which lie this near the top or the bottom.
_MARGIN = 0.15
# In its own heights: how far a running head stands from the text.
_APART = 0.8


def rows_of(words: Iterable[Printed]) -> list[list[Printed]]:
    """Return the rows from the top down, each from left to right."""
    rows: list[list[Printed]] = []
    for word in sorted(words, key=lambda word: word.word.box.centre[1]):
        if rows and word.word.box.centre[1] < rows[-1][0].word.box.bottom:
            rows[-1].append(word)
        else:
            rows.append([word])
    return [sorted(row, key=lambda word: word.word.box.left) for row in rows]


def without_furniture(rows: Sequence[list[Printed]], height: int) -> list[list[Printed]]:
    """Leave out the first and the last row if they stand apart in the margins of the page."""
    boxes = [Rect.around(word.word.box for word in row) for row in rows]

    def is_furniture(at: int) -> bool:
        box = boxes[at]
        if at not in (0, len(rows) - 1) or _MARGIN < box.centre[1] / height < 1 - _MARGIN:
            return False
        others = boxes[:at] + boxes[at + 1 :]
        gaps = (max(other.top - box.bottom, box.top - other.bottom) for other in others)
        return min(gaps, default=0) > _APART * box.height

    return [row for at, row in enumerate(rows) if not is_furniture(at)]
