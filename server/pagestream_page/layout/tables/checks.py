"""Decides whether some words that look like a table are one."""

import re
from itertools import takewhile
from statistics import fmean

from pagestream_page.geometry import Rect, Region, Word
from pagestream_page.layout import gutters, zones
from pagestream_page.layout.line_breaks import MAX_ADDRESS_LINES, ends_an_address
from pagestream_page.layout.ruling import Ruling
from pagestream_page.layout.tables.grid import Grid
from pagestream_page.layout.tables.phrases import (
    PrintedLine,
    box_of,
    printed_lines,
    words_behind,
    words_of,
)
from pagestream_page.layout.tables.structure import table_of

_MIN_FILLED_CELLS = 3
# A chart's grid has few cells filled, or lies on a picture and has few words.
_MIN_FILLED_SHARE = 0.2
_MIN_TEXT_SHARE = 0.1
_ON_PICTURE_SHARE = 0.25
# What a recogniser makes of a chart's strokes has less confidence than this.
_GARBLED_CONFIDENCE = 0.7
# No cell has more words than this, nor more lines of prose.
_MAX_CELL_WORDS = 150
_MAX_CELL_LINES = 14
# It takes a few phrases of this many words to make prose.
_PROSE_WORDS = 4
_PROSE_PHRASES = 3
# Columns of words without rules are a table if they have so many rows, and this share is filled.
_MIN_TEXT_ROWS = 3
_DENSE_SHARE = 0.7
# The model can take in this many lines of a caption or of text, which has more words than a cell.
_MAX_STRAY_LINES = 3
_MAX_HEADING_WORDS = 6
_CAPTION = re.compile(r"(?:tab(?:le|elle|leau|la|\.)|exhibit|figure)(?:\s|$)", re.IGNORECASE)


def cell_count(table: Region) -> int:
    """Return how many of a table's cells have text."""
    return sum(bool(cell.words) for row in table.rows for cell in row)


def filled_share(table: Region) -> float:
    """Return the share of a table's cells that have text."""
    return cell_count(table) / sum(map(len, table.rows))


def is_chart(table: Region, pictures: list[Rect]) -> bool:
    """Return whether a table is only the labels of a figure, or what was made of its texture."""
    area = table.box.area
    on_pictures = sum(picture.overlap(table.box) for picture in pictures)
    text_share = sum(word.box.area for word in table.words) / (area or 1)
    is_garbled = fmean(word.confidence for word in table.words) < _GARBLED_CONFIDENCE
    if on_pictures > _ON_PICTURE_SHARE * area and (is_garbled or text_share < _MIN_TEXT_SHARE):
        return True
    is_texture = is_garbled and text_share < 2 * _MIN_TEXT_SHARE
    return is_texture or filled_share(table) < _MIN_FILLED_SHARE


def is_caption(line: PrintedLine) -> bool:
    """Return whether a line begins as the caption of a table does."""
    return bool(_CAPTION.match(line[0].text))


def prose_among(lines: list[PrintedLine], ruling: Ruling) -> list[zones.Zone]:
    """Return the zones of running text among these lines."""
    if sum(len(p.words) >= _PROSE_WORDS for line in lines for p in line) < _PROSE_PHRASES:
        return []
    words = gutters.with_true_lines(words_of(lines), ruling)
    return [zone for zone in zones.find(words, ruling) if zone.is_prose]


def _is_prose(grid: Grid, ruling: Ruling) -> bool:
    """Return whether a grid holds a page's columns, or is a frame around its text."""
    prose = prose_among(grid.lines, ruling)
    if 2 * sum(len(zone.words) for zone in prose) < len(words_of(grid.lines)):
        return False
    is_long = any(len(zone.rows) > _MAX_CELL_LINES for zone in prose)
    if is_long and zones.side_by_side([zone.box for zone in prose]):
        return True
    # Long cells are still cells if their rows have names, or rules between them.
    left = min(zone.box.left for zone in prose)
    names = sum(len(line) > 1 and line[0].box.right < left for line in grid.lines)
    row_rules = sum(len(ruled) == len(grid.columns) for ruled in grid.ruled_above)
    return names < 2 and (is_long or row_rules < 2)


def has_address(lines: list[PrintedLine]) -> bool:
    """Return whether some lines are short blocks side by side, of which one is an address.

    In a table of addresses, most rows have a postcode.
    """
    count = sum(any(ends_an_address(phrase.text) for phrase in line) for line in lines)
    return len(lines) <= MAX_ADDRESS_LINES and 0 < count < min(len(lines) / 2, 3)


def as_table(words: list[Word], lines: list[PrintedLine], ruling: Ruling) -> Region | None:
    """Return the table that these lines of the words make, unless it is one column or prose."""
    if len(lines) < 2:
        return None
    grid = Grid(lines, ruling)
    if len(grid.columns) < 2 or _is_prose(grid, ruling):
        return None
    table = table_of(grid, words)
    longest = max(len(cell.words) for row in table.rows for cell in row)
    is_grid = len(table.rows) > 1 and cell_count(table) >= _MIN_FILLED_CELLS
    return table if is_grid and longest <= _MAX_CELL_WORDS else None


def _without_text_above(lines: list[PrintedLine]) -> list[PrintedLine]:
    box = box_of(lines)

    def is_text(line: PrintedLine) -> bool:
        is_long = len(line[0].words) > _MAX_HEADING_WORDS and line[0].box.width > box.width / 2
        return is_caption(line) or (len(line) == 1 and is_long)

    # The first line with cells ends the search, since a wrapped cell can be long too.
    above = takewhile(lambda line: len(line) == 1 or is_caption(line), lines[:_MAX_STRAY_LINES])
    return lines[max((n + 1 for n, line in enumerate(above) if is_text(line)), default=0) :]


def confirmed(words: list[Word], ruling: Ruling) -> Region | None:
    """Return the table that the layout model saw in these words, unless they are something else."""
    lines = printed_lines(words, ruling)
    if not (lines and (lines := _without_text_above(lines))) or has_address(lines):
        return None
    if not (table := as_table(words_behind(lines, words), lines, ruling)):
        return None
    records = sum(any(phrase.is_figure for phrase in line[1:]) for line in lines)
    is_dense = filled_share(table) >= _DENSE_SHARE and len(table.rows) >= _MIN_TEXT_ROWS
    is_ruled = bool(ruling.between(table.box.top, table.box.bottom))
    return table if is_dense or is_ruled or 2 * records >= len(table.rows) else None
