"""Lays out a page that has columns, figures or cells.

The layout model says what things are. Which lines belong together, and in what order they are
read, is decided from their places, because the model runs across gutters.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from PIL import Image

from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout import zones
from pagestream_page.layout.line_breaks import MAX_ADDRESS_LINES, ends_an_address, has_own_lines
from pagestream_page.layout.lines import bounds, flatten, font_size, group_rows, group_runs, text_of
from pagestream_page.layout.order import Part, in_order
from pagestream_page.layout.prose import Column
from pagestream_page.layout.regions import (
    HEADER_AND_FOOTER,
    centred_in,
    is_label,
    lies_in,
    mark_footnotes,
    region_of,
    words_outside,
)
from pagestream_page.layout.ruling import Ruling
from pagestream_page.layout.tables import aligned, checks
from pagestream_page.layout.zones import Zone

# The lines of one paragraph are closer than this.
_LINE_GAP_EMS = 0.6
# What is this much larger than the text is a headline, and no running head or label.
_TITLE_SIZE_RATIO = 1.5
_MIN_HEADLINE_LETTERS = 4
# More words than this, next to prose, are a part of it.
_MAX_LABEL_WORDS = 3
# The parts of a header or a footer within a band of this height are read from left to right.
_HEADER_BAND_POINTS = 24
# Words cover less of a figure than this.
_FIGURE_TEXT_SHARE = 0.3
# More white than this parts a table from what the model took for more of it.
_TABLE_GAP_EMS = 1.5


def _parted(words: list[Word], tables: list[Region]) -> list[list[Word]]:
    """Split what the model took for a table where a gap sets one of `tables` off from the rest."""

    def continues(run: list[Line], row: Line) -> bool:
        above, below = bounds(run[-1]), bounds(row)
        is_edge = any(lies_in(above, t.box) != lies_in(below, t.box) for t in tables)
        return not is_edge or below.top - above.bottom < _TABLE_GAP_EMS * row[0].size

    return [flatten(run) for run in group_runs(group_rows(words), continues)]


def _tables(predicted: list[Region], words: list[Word], ruling: Ruling) -> list[Region]:
    """Return the tables that the model saw, and those that it missed or saw only a part of."""
    apart = [r for r in predicted if r.kind in ("picture", "formula", *HEADER_AND_FOOTER)]
    found = aligned.find(words_outside(apart, words), ruling)
    parts = (part for r in predicted if r.kind == "table" for part in _parted(r.words, found))
    seen = [table for part in parts if (table := checks.confirmed(part, ruling))]
    tables: list[Region] = []
    for table in sorted(seen + found, key=lambda table: -len(table.words)):
        if len(words_outside(tables, table.words)) == len(table.words):
            tables.append(table)
    return tables


def _is_headline(words: list[Word], body_size: float) -> bool:
    letters = sum(letter.isalpha() for word in words for letter in word.text)
    is_large = font_size(words) > _TITLE_SIZE_RATIO * body_size
    return is_large and letters >= _MIN_HEADLINE_LETTERS and is_label(words)


def _is_figure(region: Region, pictures: list[Rect]) -> bool:
    """The model also takes a frame, a smudge or a heading between rules for a picture."""
    covered = sum(word.box.area for word in region.words)
    is_sparse = len(group_rows(region.words)) > 1 and covered < _FIGURE_TEXT_SHARE * region.box.area
    return is_sparse or any(map(region.box.overlap, pictures))


def _merged(boxes: list[Rect]) -> list[Rect]:
    """Merge the boxes of which one lies mostly in another."""
    merged: list[Rect] = []
    for box in boxes:
        while parts := [other for other in merged if lies_in(other, box) or lies_in(box, other)]:
            merged = [other for other in merged if other not in parts]
            box = Rect.around([box, *parts])
        merged.append(box)
    return merged


def _with_labels(
    boxes: list[Rect], found: list[Zone], size: float
) -> tuple[list[Region], list[Zone]]:
    """Return a region for each figure with its labels, and the zones that are no labels."""
    figures = [Region(box, "picture") for box in _merged(boxes)]
    prose = [
        z.box._replace(top=z.box.top - size, bottom=z.box.bottom + size)
        for z in found
        if z.is_prose
    ]
    text = []
    for zone in found:
        figure = next((figure for figure in figures if lies_in(zone.box, figure.box)), None)
        # A figure's box can take in a headline, and the ends of the text that flows round it.
        is_text = zone.is_prose or (
            len(zone.words) > _MAX_LABEL_WORDS
            and is_label(zone.words)
            and any(map(zone.box.overlap, prose))
        )
        if figure is None or is_text or _is_headline(zone.words, size):
            text.append(zone)
        else:
            figure.words += zone.words
    return figures, text


class _Paragraphs:
    """Splits zones into paragraphs: as the model did, unless it ran across a gutter there."""

    def __init__(self, predicted: list[Region], text: list[Zone], paper: Rect, size: float) -> None:
        self._paper, self._size = paper, size
        self._source = {word: region for region in predicted for word in region.words}
        holders = defaultdict(list)
        for zone in text:
            for source in {self._source.get(word) for word in zone.words}:
                if len(zone.rows) > 1:
                    holders[source].append(zone.box)
        self._unsound = {source for source, boxes in holders.items() if zones.side_by_side(boxes)}

    def _sources(self, zone: Zone) -> Iterator[Region | Zone]:
        """Yield the paragraph of each row, or the zone where that has yet to be split."""
        # The model breaks an address at random, and takes its first line for a heading.
        whole = (
            Region(zone.box, "text")
            if has_own_lines(zone.rows) and not _is_headline(zone.words, self._size)
            else None
        )
        is_short = len(zone.rows) <= MAX_ADDRESS_LINES
        is_address = is_short and any(ends_an_address(text_of(row)) for row in zone.rows)
        for row in zone.rows:
            ((source, _),) = Counter(map(self._source.get, row)).most_common(1)
            source = None if source in self._unsound else source
            if whole and (is_address or source is None or source.kind == "text"):
                yield whole
            else:
                yield source or zone

    def of(self, text: list[Zone]) -> Iterator[Region]:
        """Yield the paragraphs of zones that are read one after the other."""
        rows = [pair for zone in text for pair in zip(self._sources(zone), zone.rows, strict=True)]
        for run in group_runs(rows, lambda run, item: item[0] is run[0][0]):
            source, words = run[0][0], flatten(row for _, row in run)
            if isinstance(source, Region):
                yield region_of(source.kind, words)
            else:
                yield from Column(words, self._paper).paragraphs(self._size)


def _continues_paragraph(above: Region, below: Region) -> bool:
    if above.kind not in ("text", "list-item") or below.kind not in ("text", above.kind):
        return False
    rows = group_rows(above.words)
    last, first = rows[-1], group_rows(below.words)[0]
    upper, lower, size = bounds(last), bounds(first), last[0].size
    is_next = -size < lower.top - upper.bottom < _LINE_GAP_EMS * size and lower.left < upper.right
    is_lower_case = first[0].text[0].islower() and first[0].text[-1] not in ".)"
    is_full = len(rows) > 2 and upper.right > above.box.right - size / 2
    is_flush = abs(lower.left - upper.left) < size / 2 and below.kind == "text"
    return (
        is_next and (is_lower_case or (is_full and is_flush)) and last[-1].text[-1] not in ".:;!?"
    )


def _corrected(regions: list[Region]) -> list[Region]:
    """Correct the model's usual mistakes in regions that are in reading order."""
    result: list[Region] = []
    for region in regions:
        if region.kind == "text" and region.words[0].text == "\N{BULLET}":
            region.kind = "list-item"
        # The model splits a paragraph where its lines change their length.
        if result and _continues_paragraph(result[-1], region):
            result[-1].words += region.words
            result[-1].box = Rect.around([result[-1].box, region.box])
        else:
            result.append(region)
    return result


def _in_order(text: list[Zone], others: list[Region], ruling: Ruling) -> list[Zone | Region]:
    parts = [Part[Zone | Region | None](z, z.box, len(z.words) if z.is_prose else 0) for z in text]
    parts += [Part(region, region.box) for region in others]
    # A rule across the gutters ends the columns above it.
    free = [r for r in ruling.horizontal if not any(centred_in(r, part.box) for part in parts)]
    parts += [Part(None, rule) for rule in free]
    return [part.content for part in in_order(parts) if part.content]


def _body(
    text: list[Zone], others: list[Region], paragraphs: _Paragraphs, ruling: Ruling
) -> list[Region]:
    """Return the paragraphs of the zones, with the other regions in reading order among them."""
    prose = [zone for zone in text if zone.is_prose]
    # A picture that has text on it, or flowing round it, would hide the gutters.
    floats = [r for r in others if r.kind == "picture" and any(r.box.overlap(z.box) for z in prose)]
    body: list[Region] = []
    run: list[Zone] = []
    for item in _in_order(text, [region for region in others if region not in floats], ruling):
        if isinstance(item, Zone):
            run.append(item)
        else:
            body += [*paragraphs.of(run), item]
            run = []
    body += paragraphs.of(run)
    last = []
    for picture in floats:
        below = picture.box._replace(bottom=picture.box.bottom + picture.box.height / 2)
        captions = [r for r in body if r.kind == "caption" and lies_in(r.box, below)]
        body = [region for region in body if region not in captions]
        last += [picture, *captions]
    return _corrected(body) + last


def regions(
    image: Image.Image,
    paper: Rect,
    words: list[Word],
    ruling: Ruling,
    pictures: list[Rect],
    known: list[Region],
    page: Any = None,
) -> list[Region]:
    """Return the regions of these words, with the `known` ones in order among them."""
    # PyMuPDF is slow to import, and a scan of plain prose never needs it.
    from pagestream_page.layout import model

    size = font_size(words)
    shown = nullcontext(page) if page else model.synthetic_page(image, paper, words, ruling.rules)
    with shown as seen:
        predicted = model.regions(seen, words)
    found = _tables(predicted, words, ruling)
    charts = [table for table in found if not page and checks.is_chart(table, pictures)]
    tables = known + [table for table in found if table not in charts]
    for region in predicted:
        region.words = words_outside(tables, region.words)
        if region.kind in HEADER_AND_FOOTER and region.words and _is_headline(region.words, size):
            region.kind = "title"
    whole = [
        region_of(region.kind, region.words)
        for region in predicted
        if region.words and region.kind in ("formula", *HEADER_AND_FOOTER)
    ]
    boxes = [r.box for r in predicted if r.kind == "picture" and (page or _is_figure(r, pictures))]
    boxes += model.drawings_outside(page, predicted + tables) if page else pictures
    held = [region.box for region in tables + whole if region.kind not in HEADER_AND_FOOTER]
    boxes = [box for box in boxes if not any(lies_in(box, other) for other in held)]
    boxes += [chart.box for chart in charts]
    figures, text = _with_labels(
        boxes, zones.find(words_outside(tables + whole, words), ruling), size
    )

    whole.sort(key=lambda r: (r.box.centre[1] // _HEADER_BAND_POINTS, r.box.left))
    headers, formulas, footers = (
        [region for region in whole if region.kind == kind]
        for kind in ("page-header", "formula", "page-footer")
    )
    labelled = [region for region in predicted if region.kind not in ("table", "picture")]
    body = _body(
        text, tables + formulas + figures, _Paragraphs(labelled, text, paper, size), ruling
    )
    mark_footnotes(body, paper.height)
    return headers + body + footers
