"""Weighs the tables that the layout model saw against those that show by their figures."""

from pagestream_page.geometry import Line, Region, Word
from pagestream_page.layout.lines import bounds, flatten, group_lines, group_rows, group_runs
from pagestream_page.layout.regions import (
    HEADER_AND_FOOTER,
    lies_in,
    words_in,
    words_outside,
)
from pagestream_page.layout.ruling import Ruling
from pagestream_page.layout.tables import aligned, checks

# More white than this parts a table from what the model took for more of it.
_TABLE_GAP_EMS = 1.5
# Less will do before or after a line that has no cells.
_TEXT_GAP_EMS = 1


def _parted(words: list[Word], tables: list[Region]) -> list[list[Word]]:
    """Split what the model took for a table where a gap sets one of `tables` off from the rest."""

    def continues(run: list[Line], row: Line) -> bool:
        above, below = bounds(run[-1]), bounds(row)
        is_edge = any(lies_in(above, t.box) != lies_in(below, t.box) for t in tables)
        has_cells = min(len(group_lines(run[-1])), len(group_lines(row))) > 1
        gap_ems = _TABLE_GAP_EMS if has_cells else _TEXT_GAP_EMS
        return not is_edge or below.top - above.bottom < gap_ems * row[0].size

    return [flatten(run) for run in group_runs(group_rows(words), continues)]


def find(predicted: list[Region], words: list[Word], ruling: Ruling) -> list[Region]:
    """Return the tables that the model saw, and those that it missed or saw only a part of."""
    body = [region.box for region in predicted if region.kind not in HEADER_AND_FOOTER]

    def is_apart(region: Region) -> bool:
        # The model can take the first cell of a table for a running head.
        if region.kind in HEADER_AND_FOOTER:
            return not any(box.top < region.box.centre[1] < box.bottom for box in body)
        return region.kind in ("picture", "formula")

    apart = list(filter(is_apart, predicted))
    found = aligned.find(words_outside(apart, words), ruling)
    # The model can leave a cell out of the table around it.
    areas = [words_in(bounds(r.words), words) for r in predicted if r.kind == "table"]
    parts = (part for area in areas for part in _parted(area, found))
    seen = [table for part in parts if (table := checks.confirmed(part, ruling))]
    tables: list[Region] = []
    for table in sorted(seen + found, key=lambda table: -len(table.words)):
        if len(words_outside(tables, table.words)) == len(table.words):
            tables.append(table)
    return tables
