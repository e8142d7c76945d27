"""Finds a page's regions with PyMuPDF's layout model, and gives each its words."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pymupdf
from PIL import Image

from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout.lines import bounds, group_lines, text_of
from pagestream_page.layout.recognized import DESCENT_EMS
from pagestream_page.layout.regions import HEADER_AND_FOOTER

_FLAGS = pymupdf.TEXT_COLLECT_VECTORS | pymupdf.TEXT_PRESERVE_IMAGES | pymupdf.TEXT_MEDIABOX_CLIP
_FONT = "helv"
# The model's boxes hug the ink, and a word's box does not.
_SLACK_POINTS = 4
# Headers and footers lie in the margins at the sides, or in those at the top and bottom.
_SIDE_MARGIN_SHARE = 0.12
_END_MARGIN_SHARE = 0.25


@cache
def _ems(character: str) -> float:
    return float(pymupdf.get_text_length(character, _FONT, 1))


def _text_operators(line: Line, page_height: float) -> str:
    box, size = bounds(line), line[0].size
    # The model sees only the kinds of character, so any letter does for one that the font lacks.
    text = "".join(c if c <= "\xff" else "x" if c.isalpha() else "." for c in text_of(line))
    stretch = 100 * box.width / max(size * sum(map(_ems, text)), 1)
    baseline = page_height - box.centre[1] - (0.5 - DESCENT_EMS) * size
    return (
        f"/{_FONT} {size:.2f} Tf {stretch:.1f} Tz 1 0 0 1 {box.left:.2f} {baseline:.2f} Tm "
        f"<{text.encode('latin-1').hex()}> Tj"
    )


@contextmanager
def synthetic_page(
    image: Image.Image, paper: Rect, words: list[Word], rules: list[Rect]
) -> Iterator[pymupdf.Page]:
    """Build a PDF page of an image with its words and rules, since the model takes nothing else."""
    size = max(round(paper.width), 1), max(round(paper.height), 1)
    pixels = image.resize(size, Image.Resampling.BOX, reducing_gap=1).convert("RGB").tobytes()
    text = [_text_operators(line, paper.height) for line in group_lines(words)]
    paths = [
        f"{rule.left:.2f} {paper.height - rule.bottom:.2f} {rule.width:.2f} {rule.height:.2f} re f"
        for rule in rules
    ]
    content = "\n".join(["\nBT 3 Tr", *text, "ET", *paths]).encode()
    with pymupdf.open() as document:
        page = document.new_page(width=paper.width, height=paper.height)
        page.insert_image(page.rect, pixmap=pymupdf.Pixmap(pymupdf.csRGB, *size, pixels, 0))
        page.insert_font(_FONT)
        stream = page.get_contents()[-1]
        document.update_stream(stream, document.xref_stream(stream) + content)
        yield page
    # MuPDF would keep the decoded image of every such page, at 3 MB each.
    pymupdf.TOOLS.store_shrink(100)


def _predict(page: Any) -> tuple[list[Region], list[tuple[Rect, Region]]]:
    """Return the regions, and the areas that claim words for them, the strongest claim first."""
    page.get_layout(return_raw=True)
    predicted, lines = [], []
    for group in page.layout_information or ():
        region = Region(Rect(*map(float, group["group_bbox"])), group["class_name"])
        predicted.append(region)
        lines += [(Rect(*line), region) for line in group["bboxes"]]
    lines.sort(key=lambda claim: claim[0].area)
    boxes = [(region.box, region) for region in sorted(predicted, key=lambda r: r.box.area)]
    return predicted, lines + boxes


def _assign_words(words: list[Word], claims: list[tuple[Rect, Region]]) -> None:
    """Add each word to the nearest region, if any is near."""
    left, top, right, bottom = np.array([box for box, _ in claims]).reshape(-1, 4).T
    for word in words:
        x, y = word.box.centre
        distances = np.max([left - x, x - right, top - y, y - bottom], axis=0).clip(0)
        if claims and distances.min() <= _SLACK_POINTS:
            _, region = claims[distances.argmin()]
            region.words.append(word)


def regions(page: Any, words: list[Word]) -> list[Region]:
    """Return the regions of a PyMuPDF page in no order. A word is in one of them at most."""
    predicted, claims = _predict(page)
    _assign_words(words, claims)
    across, down = page.rect.width * _SIDE_MARGIN_SHARE, page.rect.height * _END_MARGIN_SHARE
    body = page.rect + pymupdf.Rect(across, down, -across, -down)
    for region in predicted:
        # The model takes a lone line anywhere for a header or a footer.
        if region.kind in HEADER_AND_FOOTER and body.intersects(region.box):
            region.kind = "text"
    return [region for region in predicted if region.words or region.kind == "picture"]


def drawings_outside(page: Any, regions: list[Region]) -> list[Rect]:
    """Return the boxes of the page's images and drawings that are in none of the regions."""
    # It is slow to import, and most pages never come here.
    from pymupdf4llm.helpers import utils  # type: ignore[import-untyped]

    page.layout_information = [(*region.box, region.kind) for region in regions]
    utils.add_image_orphans(page, page.get_text("dict", flags=_FLAGS)["blocks"])
    return [Rect(*box[:4]) for box in page.layout_information[len(regions) :]]
