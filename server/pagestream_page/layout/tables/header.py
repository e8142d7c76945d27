"""Finds a table's header, in which lines stack up into cells and cells stand over groups."""

from pagestream_page.layout.tables.grid import Area, Grid
from pagestream_page.layout.tables.phrases import Phrase

# A header has at most so many lines, and so many in its first column.
_MAX_LINES = 10
_MAX_STUB_LINES = 4
# Things are in line, or centred on each other, to within this.
_ALIGNED_EMS = 0.5
_CENTRED_EMS = 1.5
# The lines of a cell that has no rule under it are no further apart than this.
_LEADING_EMS = 1.5
# No two lines of a header are further apart than this.
_MAX_STEP_EMS = 3.5


def _has_groups(grid: Grid, index: int) -> bool:
    return any(phrase.first < phrase.last for phrase in grid.lines[index])


def _ruled_length(grid: Grid) -> int:
    """Return how many lines stand above the rule that closes the header, or 0 without one."""
    stubs, has_names = 0, False
    for index, line in enumerate(grid.lines[: min(len(grid.lines) - 1, _MAX_LINES)]):
        stubs += bool(grid.stub(index))
        # The names of the columns can be figures, but not those under other names.
        # A name can also wrap to a lone figure.
        is_subordinate = not grid.stub(index) and (len(line) == 1 or _has_groups(grid, index - 1))
        may_be_names = not has_names or is_subordinate
        if stubs > _MAX_STUB_LINES or (grid.is_record(index) and not may_be_names):
            break
        if index and grid.step(index) > _MAX_STEP_EMS:
            break
        has_names |= len(line) > 1
        ruled, following = grid.ruled_above[index + 1], grid.lines[index + 1]
        has_subheadings = _has_groups(grid, index) and len(following) > 1
        has_more_names = len(following) > len(line) and not grid.stub(index)
        is_stub_open = 0 not in ruled and (has_more_names or not grid.stub(index + 1))
        goes_on = (has_subheadings or is_stub_open) and not grid.is_record(index + 1)
        if has_names and len(ruled | {0}) == len(grid.columns) and not goes_on:
            return index + 1
    return 0


def _begins_body(grid: Grid, index: int) -> bool:
    """Return whether a line is the first under the header, where no rule says so."""
    line, stub = grid.lines[index], grid.stub(index)
    if grid.is_record(index) or (stub and len(line) == 1):
        return True
    if index == 0 or _has_groups(grid, index - 1):
        return False
    if any(map(grid.stub, range(index))) and grid.step(index) > _LEADING_EMS:
        return True
    # Over columns of figures, any line of words is a part of the header.
    has_figures = any(column.has_figures for column in grid.columns[1:])
    is_named = bool(stub and not stub.text[0].islower())
    return is_named and (not has_figures or any(phrase.is_value for phrase in line))


def length(grid: Grid) -> int:
    """Return how many of a table's lines are its header."""
    indexes = range(min(len(grid.lines), _MAX_LINES))
    return _ruled_length(grid) or next((n for n in indexes if _begins_body(grid, n)), 0)


def _are_aligned(one: Phrase, other: Phrase) -> bool:
    a, b = one.box, other.box
    offsets = a.left - b.left, a.right - b.right, a.centre[0] - b.centre[0]
    return min(map(abs, offsets)) < _ALIGNED_EMS * one.size


def _group_of(grid: Grid, index: int, phrase: Phrase, below: list[Phrase]) -> range:
    """Return the columns that a phrase heads: those of its own rule, or those it is centred on."""
    taken = {c for other in grid.lines[index] if other is not phrase for c in other.columns}
    for rule in grid.rules_above[index + 1]:
        covered = grid.covered_by([rule])
        offset = min(abs(rule.centre[0] - phrase.box.centre[0]), abs(rule.left - phrase.box.left))
        if offset < _CENTRED_EMS * phrase.size and covered and taken.isdisjoint(covered):
            return (
                range(max(min(covered), min(phrase.first, 1)), max(covered) + 1) or phrase.columns
            )
    under = next((other for other in below if other.first in phrase.columns), None)
    if phrase.first == phrase.last and (under is None or _are_aligned(phrase, under)):
        return phrase.columns
    free = {column for other in below for column in other.columns} - taken - {0}
    start, stop = phrase.first, phrase.last + 1
    while start - 1 in free:
        start -= 1
    while stop in free:
        stop += 1

    def is_centred(group: range) -> bool:
        middle = (grid.columns[group[0]].left + grid.columns[group[-1]].right) / 2
        return abs(middle - phrase.box.centre[0]) < _CENTRED_EMS * phrase.size

    groups = (
        range(first, end)
        for first in range(start, phrase.first + 1)
        for end in range(phrase.last + 1, stop + 1)
    )
    return max(filter(is_centred, groups), key=len, default=phrase.columns)


def _stacks(grid: Grid, count: int) -> list[Area]:
    """Stack the phrases into cells, each in the row under the cells that it stands beneath."""
    areas: list[Area] = []
    lowest: dict[int, Area] = {}
    # The columns in which a rule has passed since their lowest cell.
    closed: set[int] = set()
    for line, ruled in zip(grid.lines[:count], grid.ruled_above, strict=False):
        closed |= ruled
        above = dict(lowest)
        for phrase in line:
            over = {above[column] for column in phrase.columns if column in above}
            area = next(iter(over), None)
            beneath = {p.first for p in line if area and set(p.columns) & set(area.columns)}
            is_only_child = len(over) == len(beneath) == 1 and closed.isdisjoint(phrase.columns)
            is_lowest = area and all(above.get(column) is area for column in area.columns)
            if not (area and is_only_child and is_lowest):
                area = lowest.get(phrase.first)
                if area is None or area in over:
                    row = max((parent.top + 1 for parent in over), default=0)
                    row = max(row, int(bool(areas) and not closed.isdisjoint(phrase.columns)))
                    areas.append(area := Area(phrase.first, phrase.last, row, row))
            area.phrases.append(phrase)
            area.first, area.last = min(area.first, phrase.first), max(area.last, phrase.last)
            lowest |= dict.fromkeys(area.columns, area)
        closed -= {column for phrase in line for column in phrase.columns}
    return areas


def cells(grid: Grid, count: int) -> list[Area]:
    """Return the cells of a header of `count` lines. Each reaches down to the one beneath it."""
    for index in reversed(range(count - 1)):
        below = [phrase for line in grid.lines[index + 1 : count] for phrase in line]
        for phrase in grid.lines[index]:
            group = _group_of(grid, index, phrase, below)
            phrase.first, phrase.last = min(group[0], phrase.first), max(group[-1], phrase.last)
    areas = _stacks(grid, count)
    depth = max((area.top + 1 for area in areas), default=0)
    for area in areas:
        beneath = (o.top for o in areas if o.top > area.top and set(o.columns) & set(area.columns))
        area.bottom = min(beneath, default=depth) - 1
    return areas
