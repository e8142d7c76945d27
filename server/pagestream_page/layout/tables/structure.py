"""Makes a table of a grid: its header and its body, as rows of cells."""

from pagestream_page.geometry import Cell, Region, Word
from pagestream_page.layout.lines import bounds
from pagestream_page.layout.tables import body, header
from pagestream_page.layout.tables.grid import Area, Grid


def _rows(areas: list[Area], width: int, order: dict[Word, int]) -> list[list[Cell]]:
    """Return the cells that start in each row, with an empty one wherever there is no other."""
    height = max(area.bottom for area in areas) + 1
    places: list[list[Area | None]] = [[None] * width for _ in range(height)]
    for area in areas:
        rows = places[area.top : area.bottom + 1]
        # Cells can overlap where the print is a jumble, and no words must be lost even so.
        if other := next((row[c] for row in rows for c in area.columns if row[c]), None):
            other.phrases += area.phrases
            continue
        for row in rows:
            row[area.first : area.last + 1] = [area] * len(area.columns)

    def cell(area: Area | None) -> Cell:
        if area is None:
            return Cell()
        words = [word for phrase in area.phrases for word in phrase.words]
        # Words of the other direction do not lie in the order in which they are read.
        if all(word in order for word in words):
            words.sort(key=order.__getitem__)
        return Cell(words, area.bottom - area.top + 1, len(area.columns))

    return [
        [
            cell(area)
            for column, area in enumerate(row)
            if area is None or (area.top, area.first) == (number, column)
        ]
        for number, row in enumerate(places)
    ]


def table_of(grid: Grid, words: list[Word]) -> Region:
    """Return the table that a grid of these words makes."""
    count = header.length(grid)
    areas = header.cells(grid, count)
    areas += body.cells(grid, count, max((area.bottom + 1 for area in areas), default=0))
    rows = _rows(areas, len(grid.columns), {word: index for index, word in enumerate(words)})
    return Region(bounds(words), "table", words, rows)
