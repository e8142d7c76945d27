"""Tells lines that their writer broke, as in an address, from lines that only wrapped."""

import re
from itertools import pairwise
from statistics import median

from pagestream_page.geometry import Line, Region
from pagestream_page.layout.lines import bounds, flatten, group_rows
from pagestream_page.layout.regions import share_a_column

# An address or a signature is narrower than this.
_SHORT_LINE_EMS = 20
# Of the lines that a writer begins, at least this share begin with a capital or a figure.
_FRESH_SHARE = 0.7
# The last line of an American, a British or a continental address.
_POSTCODE = re.compile(
    r"\b[A-Z]{2},? \d{5}(?:-\d{4})?$"
    r"|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}$"
    r"|^(?:[A-Z]{1,2}[- ]{1,3})?\d{5} [A-Z][^\W\d]{2}"
)
MAX_ADDRESS_LINES = 10
# The name of a field, as in "Due date:", has no more words than this.
_MAX_NAME_WORDS = 4
# No space in wrapped text is this wide.
_TAB_EMS = 2
_BROKEN_WORD = re.compile(r"\w[-\u2013]$")


def ends_an_address(text: str) -> bool:
    """Return whether a line has a town and its postcode."""
    return bool(_POSTCODE.search(text))


def _had_room(above: Line, row: Line, width: float) -> bool:
    return width - bounds(above).width > row[0].box.width + row[0].size


def _begins_afresh(above: Line, row: Line) -> bool:
    first = row[0].text
    is_link = "@" in first or first.startswith(("www.", "http"))
    is_plain = first[0].isalpha() and not first[0].isupper()
    return (is_link or not is_plain) and not _BROKEN_WORD.search(above[-1].text)


def has_own_lines(rows: list[Line], column_width: float = 0) -> bool:
    """Return whether the writer ended these rows. They may stand in a column of prose so wide."""
    pairs, width = list(pairwise(rows)), max(bounds(flatten(rows)).width, column_width)
    if not pairs or sum(_begins_afresh(*pair) for pair in pairs) < _FRESH_SHARE * len(pairs):
        return False
    is_short = not column_width and width < _SHORT_LINE_EMS * rows[0][0].size
    are_named = all(any(w.text.endswith(":") for w in row[:_MAX_NAME_WORDS]) for row in rows)
    are_tabbed = all(
        any(b.box.left - a.box.right > _TAB_EMS * a.size for a, b in pairwise(row)) for row in rows
    )
    return (
        is_short
        or are_named
        or are_tabbed
        or 2 * sum(_had_room(*p, width) for p in pairs) >= len(pairs)
    )


def mark_line_breaks(regions: list[Region]) -> None:
    """Mark the regions of text whose rows are to stay apart."""
    rows = {region: group_rows(region.words) for region in regions if region.kind == "text"}
    prose = [r.box for r, own in rows.items() if len(own) > 2 and not has_own_lines(own)]
    for region, own in rows.items():
        widths = [box.width for box in prose if share_a_column(box, region.box)]
        region.keeps_lines = has_own_lines(own, median(widths or [0]))
