"""Groups words into regions in reading order, from the words, rules and pictures alone."""

import statistics

from msgspec.structs import replace
from PIL import Image

from pagestream_page.geometry import Recognition, Rect, Region, Word
from pagestream_page.layout import grid, listings, words
from pagestream_page.layout.direction import Direction
from pagestream_page.layout.prose import Column
from pagestream_page.layout.regions import FURNITURE

# A page that is this many times as long as it is wide is a till roll, which is read line by line.
_ROLL = 2.5
# In a picture, a line that is less sure than this is its texture.
LABEL = 0.65
# In words: more than a caption has.
PARAGRAPH = 25


def is_label(piece: list[Word], least: float = LABEL) -> bool:
    """Return whether a line in a picture is sure enough to be words, and not its texture."""
    sure = statistics.fmean(word.confidence for word in piece)
    return sure >= least and any(letter.isalnum() for word in piece for letter in word.text)


def lies_in(box: Rect, other: Rect) -> bool:
    """Return whether most of a box is inside the other."""
    return box.overlap(other) > box.area / 2


def _add_picture(found: list[Region], picture: Rect) -> None:
    """The model's boxes hug a picture's labels, and it misses a picture that has none."""
    if any(r.kind in ("table", "formula") and lies_in(picture, r.box) for r in found):
        return
    parts = [
        region
        for region in found
        if (region.kind == "picture" and region.box.overlap(picture))
        or (
            lies_in(region.box, picture) and len(region.words) < 4 * len(words.pieces(region.words))
        )
    ]
    found[:] = [region for region in found if region not in parts]
    pieces = words.pieces(word for part in parts for word in part.words)
    labels = [
        word
        for piece in pieces
        if is_label(piece) or not lies_in(words.around(piece), picture)
        for word in piece
    ]
    found.append(Region(Rect.around([picture, *(part.box for part in parts)]), "picture", labels))


def _floats(found: list[Region]) -> list[Region]:
    """The pictures that text flows round, and their captions. They would cut its columns."""
    text = [r for r in found if r.kind == "text" and len(r.words) > PARAGRAPH]
    pictures = [r for r in found if r.kind == "picture" and any(r.box.overlap(t.box) for t in text)]
    below = [r.box._replace(bottom=r.box.bottom + r.box.height / 2) for r in pictures]
    captions = (r for r in found if r.kind in ("text", "caption") and r not in text)
    return pictures + [r for r in captions if any(lies_in(r.box, box) for box in below)]


def _goes_on(above: Region, region: Region) -> bool:
    """The model parts a paragraph where its lines change their length."""
    if not above.kind == region.kind == "text":
        return False
    last, first = words.rows(above.words)[-1], words.rows(region.words)[0]
    over, under, size = words.around(last), words.around(first), last[0].size
    is_next_line = -size < under.top - over.bottom < 0.6 * size and under.left < over.right
    return is_next_line and first[0].text[0].islower() and last[-1].text[-1] not in ".:;!?"


def _tidied(ordered: list[Region], size: float) -> list[Region]:
    tidy: list[Region] = []
    for region in ordered:
        if region.kind == "page-header" and region.words[0].size > 1.5 * size:
            region.kind = "title"
        elif region.kind == "text" and region.words[0].text == "\u2022":
            region.kind = "list-item"
        if tidy and _goes_on(tidy[-1], region):
            tidy[-1].words += region.words
            tidy[-1].box = Rect.around([tidy[-1].box, region.box])
        else:
            tidy.append(region)
    return tidy


def _by_the_model(
    scan: Image.Image, paper: Rect, shown: list[Word], whole: list[Region], found: Recognition
) -> list[Region]:
    import pymupdf

    from pagestream_page.layout import model, synthetic_page

    with pymupdf.open() as document:
        page = synthetic_page.build(document, scan, paper, shown, found.rules)
        # Of a scan it also takes a frame or a smudge for a picture.
        regions = whole + [
            region
            for region in model.regions(page, shown)
            if region.words or any(region.box.overlap(box) for box in found.pictures)
        ]
        for region in regions:
            # It can take a part of a picture into a paragraph, which then cuts a column.
            if region.words and region.kind not in ("picture", "table", "formula"):
                region.box = words.around(region.words)
        for picture in found.pictures:
            _add_picture(regions, picture)
        floats = _floats(regions)
        body = model.in_order(
            page, [r for r in regions if r not in floats and r.kind not in FURNITURE]
        )
    # MuPDF would keep the decoded picture of every such page, at 3 MB each.
    pymupdf.TOOLS.store_shrink(100)
    head, foot = (
        sorted(
            (r for r in regions if r.kind == kind),
            key=lambda r: (r.box.centre[1] // 24, r.box.left),
        )
        for kind in FURNITURE
    )
    return _tidied([*head, *body, *floats, *foot], statistics.median(w.size for w in shown))


def _without(shown: list[Word], regions: list[Region]) -> list[Word]:
    taken = {word.line for region in regions for word in region.words}
    return [word for word in shown if word.line not in taken]


def _regions(scan: Image.Image, paper: Rect, shown: list[Word], found: Recognition) -> list[Region]:
    whole = list(grid.ruled_tables(shown, found.rules, found.pictures))
    whole += grid.long_tables(shown := _without(shown, whole))
    rest = Recognition(
        [],
        [rule for rule in found.rules if not any(_touches(rule, table.box) for table in whole)],
        [box for box in found.pictures if not any(lies_in(box, table.box) for table in whole)],
    )
    whole += listings.find(shown := _without(shown, whole))
    shown = _without(shown, whole)
    # The model would take the few lines between long tables for a table too.
    is_tables = sum(len(table.words) for table in whole) > max(grid.LONG_TABLE, 8 * len(shown))
    if not shown or paper.height > _ROLL * paper.width:
        regions = [Region(words.around(row), "text", row) for row in words.rows(shown)]
        for picture in rest.pictures:
            _add_picture(regions, picture)
    elif not rest.pictures and ((column := Column(shown, paper)).is_all(rest.rules) or is_tables):
        regions = column.regions(is_full=is_tables)
    else:
        return _by_the_model(scan, paper, shown, whole, rest)
    return sorted(
        regions + whole,
        key=lambda r: (
            r.box.top if r.kind not in FURNITURE else (r.kind == "page-footer") * paper.height
        ),
    )


def _touches(rule: Rect, box: Rect) -> bool:
    x, y = rule.centre
    return box.left <= x <= box.right and box.top <= y <= box.bottom


def arrange(
    scan: Image.Image, paper: Rect, shown: list[Word], found: Recognition
) -> tuple[list[Region], Direction]:
    """Return the regions, levelled as their direction says. `found` has the rules and pictures.

    Prose and tables that are ruled or long need no layout model.
    """
    way = Direction.of(shown)
    shown = [replace(word, box=way.level(word.box, paper)) for word in shown]
    rules, pictures = (
        [way.level(b, paper) for b in some] for some in (found.rules, found.pictures)
    )
    marks = Recognition([], rules, pictures)
    return _regions(way.level_image(scan), way.level(paper, paper), shown, marks), way
