"""Finds the tables that are drawn as grids of ruling lines."""

from collections.abc import Iterator

from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout.lines import bounds, flatten, group_lines, group_rows, group_runs
from pagestream_page.layout.regions import centred_in, words_in, words_outside
from pagestream_page.layout.ruling import TOUCH_POINTS, Ruling
from pagestream_page.layout.tables import checks
from pagestream_page.layout.tables.phrases import printed_lines

# Inside a table's frame, a band with no cells and more words than this is its title or its notes.
_MAX_HEADING_WORDS = 6
# The labels of rows, where they stand outside the rules, are short and near.
_MAX_LABEL_WORDS = 3
_LABEL_GAP_EMS = 3


def _is_grid(ruling: Ruling) -> bool:
    box, rim = Rect.around(ruling.rules), 2 * TOUCH_POINTS
    has_rows = any(box.top + rim < r.centre[1] < box.bottom - rim for r in ruling.horizontal)
    return has_rows and any(box.left + rim < r.centre[0] < box.right - rim for r in ruling.vertical)


def _without_title_and_notes(words: list[Word], ruling: Ruling) -> list[Word]:
    box = bounds(words)

    def is_same_band(band: list[Line], row: Line) -> bool:
        rules = ruling.between(band[-1][0].box.centre[1], row[0].box.centre[1])
        return sum(rule.width for rule in rules) < box.width / 2

    def is_text(band: list[Line]) -> bool:
        walls = ruling.walls_at(band[0][0].box.centre[1])
        if any(box.left + TOUCH_POINTS < x < box.right - TOUCH_POINTS for x in walls):
            return False
        is_whole = all(len(line) == 1 for line in printed_lines(flatten(band), ruling))
        return is_whole and sum(map(len, band)) > _MAX_HEADING_WORDS

    bands = group_runs(group_rows(words), is_same_band)
    for end in 0, -1:
        while len(bands) > 1 and is_text(bands[end]):
            del bands[end]
    return flatten(row for band in bands for row in band)


def _row_labels(box: Rect, row_count: int, outside: list[Word]) -> Iterator[Word]:
    """Yield the short lines beside a table's rules, if most of its rows have one."""
    level = group_lines(word for word in outside if box.top < word.box.centre[1] < box.bottom)
    left_gaps = [box.left - bounds(line).right for line in level]
    right_gaps = [bounds(line).left - box.right for line in level]
    for gaps in left_gaps, right_gaps:
        beside = zip(level, gaps, strict=True)
        labels = [line for line, gap in beside if 0 < gap < _LABEL_GAP_EMS * line[0].size]
        if 2 * len(labels) > row_count and max(map(len, labels)) <= _MAX_LABEL_WORDS:
            yield from flatten(labels)


def find(words: list[Word], ruling: Ruling, pictures: list[Rect]) -> list[Region]:
    """Return a table for each grid of rules that is no chart, and no frame around columns."""
    grids = {Rect.around(own.rules): own for own in ruling.connected() if _is_grid(own)}
    outside = [word for word in words if not any(centred_in(word.box, box) for box in grids)]
    tables: list[Region] = []
    for box in sorted(grids, key=lambda box: box.area):
        if not (inside := words_outside(tables, words_in(box, words))):
            continue
        # The rules inside a frame need not all touch it.
        own = Ruling(sorted({*grids[box].rules, *(r for r in ruling.rules if centred_in(r, box))}))
        cells = _without_title_and_notes(inside, own)
        fills_frame = len(cells) == len(inside)
        cells += _row_labels(box, len(group_rows(cells)), words_outside(tables, outside))
        table = checks.as_table(cells, printed_lines(cells, own), own)
        if table is None:
            continue
        table.rules = own.rules
        if fills_frame:
            table.box = Rect.around([table.box, box])
        if not checks.is_chart(table, pictures):
            tables.append(table)
    return tables
