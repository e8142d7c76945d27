"""Lays out a page that has columns, figures or cells.

The layout model says what things are. Which lines belong together, and in what order they are
read, is decided from their places, because the model runs across gutters.
"""

import math
from contextlib import nullcontext
from typing import Any

from PIL import Image

from pagestream_page.geometry import Rect, Region, Word
from pagestream_page.layout import articles, figures, zones
from pagestream_page.layout.lines import font_size
from pagestream_page.layout.order import Part, in_order
from pagestream_page.layout.paragraphs import Paragraphs, corrected
from pagestream_page.layout.regions import (
    HEADER_AND_FOOTER,
    centred_in,
    is_headline,
    lies_in,
    mark_footnotes,
    region_of,
    words_outside,
)
from pagestream_page.layout.ruling import Ruling
from pagestream_page.layout.tables import checks
from pagestream_page.layout.tables import predicted as predicted_tables
from pagestream_page.layout.zones import Zone

# The parts of a header or a footer within a band of this height are read from left to right.
_HEADER_BAND_POINTS = 24


def _in_order(text: list[Zone], others: list[Region], ruling: Ruling) -> list[Zone | Region]:
    parts = [Part[Zone | Region | None](z, z.box, len(z.words) if z.is_prose else 0) for z in text]
    parts += [Part(region, region.box) for region in others]
    # A rule across the gutters ends the columns above it.
    free = [r for r in ruling.horizontal if not any(centred_in(r, part.box) for part in parts)]
    parts += [Part(None, rule) for rule in free]
    return [part.content for part in in_order(parts) if part.content]


def _body(
    text: list[Zone], others: list[Region], paragraphs: Paragraphs, ruling: Ruling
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
    return corrected(body, paragraphs.size) + last


def _correct_margins(predicted: list[Region], body_size: float) -> None:
    """A headline is no running head, and nor is a line that stands under or beside a heading."""
    margins = [region for region in predicted if region.kind in HEADER_AND_FOOTER and region.words]
    for region in margins:
        if is_headline(region.words, body_size):
            region.kind = "title"
    tops = [r.box.top for r in predicted if r.kind in ("title", "section-header")]
    for region in margins:
        is_level = region.box.width > region.box.height
        if (
            region.kind == "page-header"
            and is_level
            and min(tops, default=math.inf) < region.box.bottom
        ):
            region.kind = "text"


def _of_kind(kind: str, predicted: list[Region]) -> list[Region]:
    found = [region_of(kind, r.words) for r in predicted if r.kind == kind and r.words]
    return sorted(found, key=lambda r: (r.box.centre[1] // _HEADER_BAND_POINTS, r.box.left))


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
    size = font_size(words)
    predicted = None if page else articles.margins_and_captions(words, ruling, paper, pictures)
    if predicted is None:
        # PyMuPDF is slow to import, and a scan of prose never needs it.
        from pagestream_page.layout import model

        rules = ruling.rules
        with (
            nullcontext(page) if page else model.synthetic_page(image, paper, words, rules) as seen
        ):
            predicted = model.regions(seen, words)

    found = predicted_tables.find(predicted, words, ruling)
    charts = [table for table in found if not page and checks.is_chart(table, pictures)]
    tables = known + [table for table in found if table not in charts]
    for region in predicted:
        region.words = words_outside(tables, region.words)
    _correct_margins(predicted, size)
    headers, footers = (_of_kind(kind, predicted) for kind in HEADER_AND_FOOTER)
    solid = tables + _of_kind("formula", predicted)

    drawn = [
        r for r in predicted if r.kind == "picture" and (page or figures.is_figure(r, pictures))
    ]
    boxes = [region.box for region in drawn + charts]
    boxes += model.drawings_outside(page, predicted + tables) if page else pictures
    boxes = [box for box in boxes if not any(lies_in(box, region.box) for region in solid)]
    loose = zones.find(words_outside(solid + headers + footers, words), ruling)
    labelled_figures, text = figures.with_labels(boxes, loose, size)

    sources = [region for region in predicted if region.kind not in ("table", "picture")]
    body = _body(text, solid + labelled_figures, Paragraphs(sources, text, paper, size), ruling)
    mark_footnotes(body, paper.height)
    return headers + body + footers
