"""Groups lines into zones. A zone is a stack of lines in one column, which is read downwards."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import permutations
from statistics import fmean, median

from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.layout.line_breaks import ends_an_address
from pagestream_page.layout.lines import (
    bounds,
    flatten,
    font_size,
    group_lines,
    group_rows,
    text_of,
)
from pagestream_page.layout.regions import share_a_column
from pagestream_page.layout.ruling import Ruling

# The lines of a zone are about as far apart as the page's others, and at most double-spaced.
_LEADING_EMS = 1.7
_LEADING_RATIO = 1.25
_SHORT_LEADING_EMS = 2
_DOUBLE_SPACING_EMS = 2.8
# A recogniser measures sizes roughly, so only a greater change than this begins another zone.
_SIZE_RATIO = 1.4
# Even in a newspaper a line of prose is this wide, and there are several.
_PROSE_WIDTH_EMS = 8
_PROSE_LINES = 3
# Prose is broken anywhere, so at least this share of its lines begin without a capital.
_RUN_ON_SHARE = 0.4
# A longer column of single words is a list, and not the values of a form's fields.
_MAX_FIELDS = 8
_NAME = re.compile(r"[^\W\d][^:\d]*:")
_FIGURE = re.compile(r"\d")


class Zone:
    """Holds some rows of text that stand one under the other."""

    def __init__(self, rows: list[Line]) -> None:
        self.rows, self.words = rows, flatten(rows)
        self.box = bounds(self.words)

    @cached_property
    def is_prose(self) -> bool:
        """Whether it is running text, and not an address, a label or a column of a table."""
        widths = [bounds(row).width / (row[0].size or 1) for row in self.rows]
        run_ons = sum(
            row[0].text[0].isalpha() and not row[0].text[0].isupper() for row in self.rows
        )
        return (
            len(self.rows) >= _PROSE_LINES
            and median(widths) >= _PROSE_WIDTH_EMS
            and run_ons >= _RUN_ON_SHARE * (len(self.rows) - 1)
        )


def _next_below(lines: list[Line], ruling: Ruling) -> list[list[int]]:
    """Return the indexes of the lines that are just under each line. They go from the top."""
    boxes = list(map(bounds, lines))
    heights = [line[0].box.centre[1] for line in lines]
    are_wide = [
        b.width > 2 * _PROSE_WIDTH_EMS * line[0].size for b, line in zip(boxes, lines, strict=True)
    ]
    below, steps = [], []
    for line, box, y in zip(lines, boxes, heights, strict=True):
        size = line[0].size or 1
        near = range(bisect(heights, y + size / 2), bisect(heights, y + _DOUBLE_SPACING_EMS * size))
        under = [index for index in near if share_a_column(box, boxes[index])]
        under = [index for index in under if heights[index] - heights[under[0]] < size / 2]
        rules = ruling.between(box.bottom, boxes[under[0]].top) if under else []
        is_ruled_off = any(rule.left < box.centre[0] < rule.right for rule in rules)
        below.append([] if is_ruled_off else under)
        steps.append((heights[under[0]] - y) / size if under else 0)
    reach = max(_LEADING_EMS, _LEADING_RATIO * median([step for step in steps if step] or [0]))
    # Short lines that are far apart are the fields of a form, and not double-spaced text.
    return [
        under if step <= (reach if is_wide else min(reach, _SHORT_LEADING_EMS)) else []
        for under, step, is_wide in zip(below, steps, are_wide, strict=True)
    ]


def _stacks(lines: list[Line], ruling: Ruling) -> Iterator[Zone]:
    """Link two lines wherever each is the other's only neighbour, so that no zone ever forks."""
    lines = sorted(lines, key=lambda line: line[0].box.centre[1])
    below = _next_below(lines, ruling)
    count_above = Counter(index for under in below for index in under)
    stacks: dict[int, list[Line]] = {}
    for index, (line, under) in enumerate(zip(lines, below, strict=True)):
        stack = [*stacks.pop(index, []), line]
        sizes = [font_size(line), *(font_size(lines[other]) for other in under)]
        if len(under) == count_above[under[0] if under else -1] == 1 and max(
            sizes
        ) <= _SIZE_RATIO * min(sizes):
            stacks[under[0]] = stack
        else:
            yield Zone(stack)


def _mostly(signs: Iterable[object]) -> bool:
    return fmean(map(bool, signs)) > 0.5


def _are_level(names: Zone, values: Zone) -> bool:
    """Return whether each value is level with a name, and most names have one."""
    heights = [row[0].box.centre[1] for row in names.rows]
    firsts = [row[0] for row in values.rows]
    return 2 * len(firsts) >= len(heights) and all(
        min(abs(first.box.centre[1] - y) for y in heights) < first.size / 2 for first in firsts
    )


def _has_values_of(names: Zone, values: Zone) -> bool:
    """Return whether a zone only completes the rows of another, as "12.50" does "Total:"."""
    if names.is_prose or values.is_prose or not _are_level(names, values):
        return False
    labels, texts = ([text_of(row) for row in zone.rows] for zone in (names, values))
    if any(map(ends_an_address, labels + texts)) or _mostly(_NAME.match(text) for text in texts):
        return False
    has_figures = _mostly(map(_FIGURE.search, texts)) and not _mostly(map(_FIGURE.search, labels))
    is_asked = _mostly(label[-1] in ":?" for label in labels)
    is_answer = _mostly(text.startswith((":", "[x]", "[ ]")) for text in texts)
    is_short = all(len(row) == 1 for row in values.rows) and 1 < len(values.rows) <= _MAX_FIELDS
    return has_figures or is_asked or (is_answer and labels[0][0] != "[") or is_short


def _with_values(zones: list[Zone]) -> list[Zone]:
    """Join each zone of values to the names on its left, so that they are read across."""
    prose = [zone.box for zone in zones if zone.is_prose]

    def are_in_two_columns(one: Zone, other: Zone) -> bool:
        sides = {(share_a_column(box, one.box), share_a_column(box, other.box)) for box in prose}
        return {(True, False), (False, True)} <= sides

    result: list[Zone] = []
    for zone in sorted(zones, key=lambda zone: zone.box.left):
        y = zone.rows[0][0].box.centre[1]
        beside = (
            z for z in result if z.box.top < y < z.box.bottom and z.box.right <= zone.box.left
        )
        names = max(beside, key=lambda other: other.box.right, default=None)
        if names and _has_values_of(names, zone) and not are_in_two_columns(names, zone):
            result.remove(names)
            zone = Zone(group_rows(names.words + zone.words))
        result.append(zone)
    return result


def find(words: list[Word], ruling: Ruling) -> list[Zone]:
    """Return the zones of words whose lines each lie in one column, in no order."""
    return _with_values(list(_stacks(group_lines(words), ruling)))


def side_by_side(boxes: list[Rect]) -> bool:
    """Return whether any of these boxes has another beside it."""
    return any(
        one.top < other.centre[1] < one.bottom and not share_a_column(one, other)
        for one, other in permutations(boxes, 2)
    )
