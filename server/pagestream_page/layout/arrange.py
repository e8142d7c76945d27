"""Groups words into regions in reading order, from the words, rules and pictures alone."""

from msgspec.structs import replace
from PIL import Image

from pagestream_page.geometry import Rect, Region, Word
from pagestream_page.layout import grid, listings
from pagestream_page.layout.direction import Direction
from pagestream_page.layout.lines import (
    bounds,
    flatten,
    font_size,
    group_lines,
    group_rows,
    text_of,
)
from pagestream_page.layout.prose import Column
from pagestream_page.layout.regions import (
    HEADER_AND_FOOTER,
    MAX_CAPTION_WORDS,
    is_label,
    lies_in,
    region_of,
    words_outside,
)

# A page that is this much longer than wide is a till roll, which is read row by row.
_TILL_ROLL_ASPECT = 2.5
# So is a shorter one that is narrower than any sheet, and has enough rows with figures in them.
_TILL_ROLL_EMS = 40
_TILL_ROLL_ROWS = 12
_FIGURE_ROWS_SHARE = 0.4
# A receipt has this share of rows in one piece, such as its address. A cutting of a table has not.
_PLAIN_ROWS_SHARE = 0.2
# The labels in a picture have shorter lines than text that flows round it.
_PROSE_WORDS_PER_LINE = 4
# The lines of one paragraph are closer than this.
_LINE_GAP_EMS = 0.6
# What is this much larger than the text is no running head.
_TITLE_SIZE_RATIO = 1.5
# The parts of a header or a footer within a band of this height are read from left to right.
_HEADER_BAND_POINTS = 24
# The model would take the few words between long tables for a table too.
_TABLE_PAGE_WORD_RATIO = 8


def _is_till_roll(words: list[Word], paper: Rect) -> bool:
    if paper.height > _TILL_ROLL_ASPECT * paper.width:
        return True
    if paper.width > min(_TILL_ROLL_EMS * font_size(words), paper.height):
        return False
    rows = group_rows(words)
    with_figures = sum(any(map(str.isdigit, text_of(row))) for row in rows)
    plain = sum(len(group_lines(row)) == 1 for row in rows)
    is_like_one = with_figures >= _FIGURE_ROWS_SHARE * len(
        rows
    ) and plain >= _PLAIN_ROWS_SHARE * len(rows)
    return len(rows) >= _TILL_ROLL_ROWS and is_like_one


def _is_rule_of(table: Region, rule: Rect) -> bool:
    x, y = rule.centre
    return table.box.left <= x <= table.box.right and table.box.top <= y <= table.box.bottom


def _with_picture(regions: list[Region], picture: Rect) -> list[Region]:
    """Add a region for a picture, in place of those that hold only its parts or its labels."""
    if any(r.kind in ("table", "formula") and lies_in(picture, r.box) for r in regions):
        return regions

    def is_part(region: Region) -> bool:
        if region.kind == "picture" and region.box.overlap(picture):
            return True
        max_words = _PROSE_WORDS_PER_LINE * len(group_lines(region.words))
        return lies_in(region.box, picture) and len(region.words) < max_words

    parts = list(filter(is_part, regions))
    lines = group_lines(flatten(part.words for part in parts))
    labels = flatten(line for line in lines if is_label(line) or not lies_in(bounds(line), picture))
    box = Rect.around([picture, *(part.box for part in parts)])
    return [region for region in regions if region not in parts] + [Region(box, "picture", labels)]


def _floats(regions: list[Region]) -> list[Region]:
    """Return the pictures that text flows round, and their captions, which would cut a column."""
    text = [r for r in regions if r.kind == "text" and len(r.words) > MAX_CAPTION_WORDS]
    pictures = [
        r for r in regions if r.kind == "picture" and any(r.box.overlap(t.box) for t in text)
    ]
    below = [r.box._replace(bottom=r.box.bottom + r.box.height / 2) for r in pictures]
    captions = (r for r in regions if r.kind in ("text", "caption") and r not in text)
    return pictures + [r for r in captions if any(lies_in(r.box, box) for box in below)]


def _continues_paragraph(above: Region, below: Region) -> bool:
    if not above.kind == below.kind == "text":
        return False
    last, first = group_rows(above.words)[-1], group_rows(below.words)[0]
    upper, lower, size = bounds(last), bounds(first), last[0].size
    is_next = -size < lower.top - upper.bottom < _LINE_GAP_EMS * size and lower.left < upper.right
    return is_next and first[0].text[0].islower() and last[-1].text[-1] not in ".:;!?"


def _corrected(regions: list[Region], body_size: float) -> list[Region]:
    """Correct the model's usual mistakes in regions that are in reading order."""
    result: list[Region] = []
    for region in regions:
        if region.kind == "page-header" and region.words[0].size > _TITLE_SIZE_RATIO * body_size:
            region.kind = "title"
        elif region.kind == "text" and region.words[0].text == "\N{BULLET}":
            region.kind = "list-item"
        # The model splits a paragraph where its lines change their length.
        if result and _continues_paragraph(result[-1], region):
            result[-1].words += region.words
            result[-1].box = Rect.around([result[-1].box, region.box])
        else:
            result.append(region)
    return result


def _by_model(
    image: Image.Image,
    paper: Rect,
    words: list[Word],
    rules: list[Rect],
    pictures: list[Rect],
    known: list[Region],
) -> list[Region]:
    """Lay out words with the layout model, and put the `known` regions in order among them."""
    # PyMuPDF is slow to import, and a scan of plain prose never needs it.
    from pagestream_page.layout import model

    with model.synthetic_page(image, paper, words, rules) as page:
        # The model also takes a frame or a smudge for a picture.
        predicted = model.regions(page, words)
        regions = known + [r for r in predicted if r.words or any(map(r.box.overlap, pictures))]
        for region in regions:
            # It can take a part of a picture into a paragraph, which then cuts a column.
            if region.words and region.kind not in ("picture", "table", "formula"):
                region.box = bounds(region.words)
        for picture in pictures:
            regions = _with_picture(regions, picture)
        floats = _floats(regions)
        body = [r for r in regions if r not in floats and r.kind not in HEADER_AND_FOOTER]
        body = model.in_order(page, body)
    regions.sort(key=lambda r: (r.box.centre[1] // _HEADER_BAND_POINTS, r.box.left))
    headers = [region for region in regions if region.kind == "page-header"]
    footers = [region for region in regions if region.kind == "page-footer"]
    return _corrected(headers + body + floats + footers, font_size(words))


def arrange(
    image: Image.Image,
    paper: Rect,
    words: list[Word],
    rules: list[Rect],
    pictures: list[Rect],
    tables: list[Region] | None = None,
) -> tuple[list[Region], Direction]:
    """Return the regions in reading order, and the direction by which they have been levelled.

    Prose, listings and tables that are ruled or long need no layout model. A caller that has
    found the `tables` of a page that needs no levelling can pass them on.
    """
    direction = Direction.of(words)
    words = [replace(word, box=direction.level(word.box, paper)) for word in words]
    rules = [direction.level(rule, paper) for rule in rules]
    pictures = [direction.level(picture, paper) for picture in pictures]
    paper = direction.level(paper, paper)

    if tables is None:
        tables = grid.find_tables(words, rules, pictures)
    rules = [rule for rule in rules if not any(_is_rule_of(table, rule) for table in tables)]
    pictures = [box for box in pictures if not any(lies_in(box, table.box) for table in tables)]
    known = tables + listings.find(words_outside(tables, words))
    words = words_outside(known, words)

    if not words or _is_till_roll(words, paper):
        regions = [region_of("text", row) for row in group_rows(words)]
        for picture in pictures:
            regions = _with_picture(regions, picture)
    else:
        column = Column(words, paper)
        known_words = sum(len(region.words) for region in known)
        is_tables = known_words > max(grid.LONG_TABLE_CELLS, _TABLE_PAGE_WORD_RATIO * len(words))
        if pictures or not (is_tables or column.is_whole_page(rules)):
            image = direction.level_image(image)
            return _by_model(image, paper, words, rules, pictures, known), direction
        regions = column.regions(page_is_full=is_tables)
    ends = {"page-header": 0, "page-footer": paper.height}
    return sorted(regions + known, key=lambda r: ends.get(r.kind, r.box.top)), direction
