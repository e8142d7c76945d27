"""Tells a receipt, which is read row by row, from other pages."""

from pagestream_page.geometry import Rect, Word
from pagestream_page.layout.lines import bounds, font_size, group_lines, group_rows, text_of

# A page that is this much longer than wide is a till roll, which is read row by row.
_TILL_ROLL_ASPECT = 2.5
# So is print that is narrower than any sheet's, and has enough rows with figures in them.
_TILL_ROLL_EMS = 34
_TILL_ROLL_ROWS = 12
_FIGURE_ROWS_SHARE = 0.4
# A receipt has this share of rows in one piece, such as its address. A cutting of a table has not.
_PLAIN_ROWS_SHARE = 0.2
# With wide margins it takes more, since a narrow table on a sheet has a title and notes.
_PLAIN_ROWS_ON_GLASS_SHARE = 0.35
_MARGIN_RATIO = 1.4
# A word of so few letters may be a speck.
_SPECK_LETTERS = 3


def is_till_roll(words: list[Word], paper: Rect) -> bool:
    """Return whether these words are those of a receipt."""
    if paper.height > _TILL_ROLL_ASPECT * paper.width:
        return True
    # A receipt may lie on a scanner's glass, with specks around it.
    box = bounds([word for word in words if len(word.text) > _SPECK_LETTERS] or words)
    if box.width > min(_TILL_ROLL_EMS * font_size(words), box.height):
        return False
    rows = group_rows(words)
    with_figures = sum(any(map(str.isdigit, text_of(row))) for row in rows)
    plain = sum(len(group_lines(row)) == 1 for row in rows)
    is_on_glass = paper.width > _MARGIN_RATIO * box.width
    min_plain = _PLAIN_ROWS_ON_GLASS_SHARE if is_on_glass else _PLAIN_ROWS_SHARE
    return (
        len(rows) >= _TILL_ROLL_ROWS
        and with_figures >= _FIGURE_ROWS_SHARE * len(rows)
        and plain >= min_plain * len(rows)
    )
