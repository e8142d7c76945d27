"""Finds the rows, columns and cells of tables."""

import re
import statistics
from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np

from pagestream_page.geometry import Rect, Region, Word
from pagestream_page.layout.words import around, pieces, rows

_AMOUNT = re.compile(r"[^\w\s]{0,2}\d[\d.,\xb2\xb3\xb9\u2070-\u207b]*[^\w\s]?")
# In points. Rules that come this near each other meet, or are one.
_NEAR = 3
# With fewer of its cells filled, or a drawing and less of it under words, a grid is a chart's.
_FILLED, _COVERED = 0.2, 0.1
# With more words in one cell, it frames columns of text.
_MOST_WORDS = 120
# The layout model's time grows with the square of a table's cells, so it gets none of more.
LONG_TABLE = 200
# In ems: the least gap between two columns that have no rule.
_GUTTER = 0.7


@dataclass(eq=False)
class Cell:
    """Holds the words of a table cell, and how many rows and columns it spans."""

    words: list[Word] = field(default_factory=list)
    row_span: int = 1
    column_span: int = 1


def part_rows(region: Region) -> None:
    """Add the lines that are missing between a table's rows to its `row_lines`.

    A missing one shows as a gap that a cell's own lines never leave.
    """
    found = defaultdict(list)
    for word in sorted(region.words, key=lambda word: word.box.top):
        found[bisect(region.row_lines, word.box.centre[1])].append(word)
    parts = [part for _, part in sorted(found.items())]
    between = [around(below).top - around(above).bottom for above, below in pairwise(parts)]
    usual = statistics.median(between) if between else 0

    def columns(words: list[Word]) -> set[int]:
        return {bisect(region.column_lines, word.box.centre[0]) for word in words}

    def figures(words: list[Word]) -> set[int]:
        return columns(words) - columns([w for w in words if not _AMOUNT.fullmatch(w.text)])

    for words in parts:
        start, bottom = 0, words[0].box.bottom
        for at, word in enumerate(words):
            if (middle := word.box.centre[1]) > bottom:
                above, gap = words[start:at], word.box.top - bottom
                line = [other for other in words[at:] if other.box.top < middle]
                is_spaced = gap >= 0.8 * usual and (gap >= 0.3 * word.size or figures(line))
                is_full = len(columns(above) & columns(line)) > max(1, len(columns(words)) / 2)
                # Nor does a figure run on to a second line.
                if is_full and (is_spaced or figures(above) & figures(line)):
                    insort(region.row_lines, bottom + gap / 2)
                    start = at
            bottom = max(bottom, word.box.bottom)


def _by_place(region: Region) -> dict[tuple[int, int], list[Word]]:
    places = defaultdict(list)
    for word in region.words:
        x, y = word.box.centre
        places[bisect(region.row_lines, y), bisect(region.column_lines, x)].append(word)
    return places


def _spans(cell: Cell, words: list[Word], rules: list[Rect], x: float, y: float) -> bool:
    """Whether a cell goes on over the next one's `words`. A rule between them would pass (x, y)."""
    is_ruled = any(
        r.left - _NEAR <= x <= r.right + _NEAR and r.top - _NEAR <= y <= r.bottom + _NEAR
        for r in rules
    )
    # A faint rule can be missed, so two cells that each have a text of their own stay two.
    are_two = words and cell.words and words[0].line not in {word.line for word in cell.words}
    return not (is_ruled or are_two)


def filled_cells(region: Region) -> int:
    """Count the cells of a table that have words."""
    return len(_by_place(region))


def cells(region: Region) -> list[list[Cell]]:
    """Return the cells that start in each row.

    In a ruled table, a cell goes on where a rule stops.
    """
    places = _by_place(region)
    used_rows, columns = (sorted(set(used)) for used in zip(*places, strict=True))
    xs = [region.box.left, *region.column_lines, region.box.right]
    ys = [region.box.top, *region.row_lines, region.box.bottom]
    down = [rule for rule in region.rules if rule.height > rule.width]
    across = sorted((r.centre[1], r) for r in region.rules if r.height <= r.width)
    table: list[list[Cell]] = []
    above: list[Cell | None] = [None] * len(columns)
    at_left = [
        [r for r in down if abs(r.centre[0] - xs[column]) <= 2 * _NEAR] for column in columns
    ]
    for row in used_rows:
        table.append([])
        first, end = (bisect(across, (ys[row] + near,)) for near in (-_NEAR, _NEAR))
        at_top = [rule for _, rule in across[first:end]]
        for at, column in enumerate(columns):
            words, upper = places[row, column], above[at]
            left = table[-1][-1] if table[-1] and above[at - 1] is table[-1][-1] else None
            x, y = (xs[column] + xs[column + 1]) / 2, (ys[row] + ys[row + 1]) / 2
            if left and down and _spans(left, words, at_left[at], xs[column], y):
                left.column_span += 1
                above[at] = cell = left
            elif (
                upper
                and upper.column_span == 1
                and at_top
                and _spans(upper, words, at_top, x, ys[row])
            ):
                upper.row_span += 1
                cell = upper
            else:
                table[-1].append(cell := Cell())
                above[at] = cell
            cell.words += words
    return table


def merged(rules: list[Rect]) -> list[Rect]:
    """Join the rules that continue each other, as the sides of a table's cells do."""
    found: list[Rect] = []
    for axis in (0, 1):
        some = [rule for rule in rules if (rule.height > rule.width) == axis]
        line = None
        for rule in sorted(some, key=lambda rule: (round(rule.centre[1 - axis]), rule[axis])):
            if (
                line == (line := round(rule.centre[1 - axis]))
                and rule[axis] <= found[-1][axis + 2] + 1
            ):
                found[-1] = Rect.around([found[-1], rule])
            else:
                found.append(rule)
    return found


def _networks(rules: list[Rect]) -> Iterator[list[Rect]]:
    """Sets of rules that meet."""
    left, top, right, bottom = np.array(rules).reshape(-1, 4).T
    network = np.arange(len(rules))
    for at, rule in enumerate(rules):
        meets = (left <= rule.right + _NEAR) & (right >= rule.left - _NEAR)
        meets &= (top <= rule.bottom + _NEAR) & (bottom >= rule.top - _NEAR)
        network[np.isin(network, network[meets])] = at
    for label in np.unique(network):
        yield [rules[at] for at in np.flatnonzero(network == label)]


def _inner(places: list[float], start: float, end: float) -> list[float]:
    inside = [start, *sorted(place for place in places if place < end - 2 * _NEAR)]
    return [place for before, place in pairwise(inside) if place - before > 2 * _NEAR]


def _add_labels(table: Region, lines: list[list[Word]]) -> None:
    """Take in the short lines beside the rules, if most rows have one on that side."""
    box = table.box
    level = [(around(line), line) for line in lines if box.top < line[0].box.centre[1] < box.bottom]
    for edge, side, outward in (box.left, 2, -1), (box.right, 0, 1):
        beside = [line for at, line in level if 0 < outward * (at[side] - edge) < 3 * line[0].size]
        if 2 * len(beside) > len(table.row_lines) + 1 and max(map(len, beside)) <= 3:
            table.words += [word for line in beside for word in line]
            table.box = Rect.around([table.box, around(table.words)])
            insort(table.column_lines, edge)


def ruled_tables(shown: list[Word], rules: list[Rect], pictures: list[Rect]) -> Iterator[Region]:
    """Yield a region, with its words, for each table that is drawn with rules.

    Rules tell a table's cells more surely than the layout model does.
    """
    for network in _networks(rules):
        box = Rect.around(network)
        table = Region(box, "table", rules=network)
        xs = [rule.centre[0] for rule in network if rule.height > rule.width]
        ys = [rule.centre[1] for rule in network if rule.height <= rule.width]
        table.column_lines = _inner(xs, box.left, box.right)
        table.row_lines = _inner(ys, box.top, box.bottom)
        if not (table.column_lines and table.row_lines):
            continue
        for piece in pieces(shown):
            x, y = around(piece).centre
            table.words += piece if box.left < x < box.right and box.top < y < box.bottom else []
        filled = _by_place(table)
        count = (len(table.row_lines) + 1) * (len(table.column_lines) + 1)
        is_sparse = sum(word.box.area for word in table.words) < _COVERED * box.area
        if is_sparse and any(picture.overlap(box) > box.area / 4 for picture in pictures):
            continue
        if len(filled) >= max(_FILLED * count, 3) and max(map(len, filled.values())) <= _MOST_WORDS:
            # Where every row has its rule, a cell's second line is no new row.
            if len(table.row_lines) <= 2:
                part_rows(table)
            _add_labels(table, pieces(shown))
            yield table


def _gutters(shown: list[Word]) -> list[float]:
    """Where white runs from top to bottom between the words."""
    least, found = _GUTTER * statistics.median(word.size for word in shown), []
    (_, _, right, _), *rest = sorted(word.box for word in shown)
    for box in rest:
        found += [(right + box.left) / 2] if box.left - right > least else []
        right = max(right, box.right)
    return found


def long_tables(shown: list[Word]) -> Iterator[Region]:
    """Yield a region for each table of many short cells whose columns are not ruled."""
    if len(shown) < LONG_TABLE:
        return
    for is_parted, group in groupby(rows(shown), lambda row: len(_gutters(row)) >= 2):
        lines = list(group)
        inside = [word for line in lines for word in line]
        if not is_parted or len(inside) < LONG_TABLE:
            continue
        table = Region(around(inside), "table", inside, column_lines=_gutters(inside))
        boxes = [around(line) for line in lines]
        table.row_lines = [(a.centre[1] + b.centre[1]) / 2 for a, b in pairwise(boxes)]
        filled = _by_place(table).values()
        figures = sum(not any(map(str.isalpha, cell[0].text)) for cell in filled)
        # Columns of prose have long lines, and those of an index begin with words.
        is_table = len(table.column_lines) >= 5 or 4 * figures >= len(filled)
        if (
            is_table
            and len(filled) >= max(LONG_TABLE, len(inside) / 3)
            and len(table.column_lines) > 1
        ):
            yield table
