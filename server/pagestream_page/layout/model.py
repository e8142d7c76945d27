"""Finds a page's regions with PyMuPDF's layout model, and gives each its words."""

from collections import defaultdict
from typing import Any

import numpy as np
import pymupdf

from pagestream_page.geometry import Rect, Region, Word
from pagestream_page.layout.grid import part_rows
from pagestream_page.layout.regions import FURNITURE, mark_footnotes
from pagestream_page.layout.words import around

_FLAGS = pymupdf.TEXT_COLLECT_VECTORS | pymupdf.TEXT_PRESERVE_IMAGES | pymupdf.TEXT_MEDIABOX_CLIP
# In points. The model's boxes hug the ink, and a word's box does not.
_SLACK = 4
# Headers and footers lie within these shares of the page's sides, or of its top and bottom.
_SIDE_MARGIN, _END_MARGIN = 0.12, 0.25


def _predicted(page: Any) -> tuple[list[Region], list[tuple[Rect, Region]]]:
    """The regions, and the areas that are theirs: first their lines, and then their boxes."""
    page.get_layout(return_raw=True)
    found, lines = [], []
    for group in page.layout_information or ():
        found.append(region := Region(Rect(*map(float, group["group_bbox"])), group["class_name"]))
        lines += [(Rect(*line), region) for line in group["bboxes"]]
        if grid := group.get("table_grid"):
            region.row_lines = sorted(region.box.top + line for line in grid.h_lines)
            region.column_lines = sorted(region.box.left + line for line in grid.v_lines)
    boxes = [(region.box, region) for region in found]
    return found, [
        *sorted(lines, key=lambda a: a[0].area),
        *sorted(boxes, key=lambda a: a[0].area),
    ]


def _share_out(words: list[Word], areas: list[tuple[Rect, Region]]) -> list[Region]:
    """Each word goes to exactly one region. Returns new ones for those that the model missed."""
    missed = defaultdict(list)
    left, top, right, bottom = np.array([box for box, _ in areas]).reshape(-1, 4).T
    for word in words:
        x, y = word.box.centre
        distances = np.max([left - x, x - right, top - y, y - bottom], axis=0).clip(0)
        if areas and distances.min() <= _SLACK:
            areas[distances.argmin()][1].words.append(word)
        else:
            missed[word.line[0]].append(word)
    return [Region(around(rest), "text", rest) for rest in missed.values()]


def _keep_body(found: list[Region], paper: pymupdf.Rect) -> None:
    """The model takes a lone line anywhere for a header or a footer."""
    across, down = paper.width * _SIDE_MARGIN, paper.height * _END_MARGIN
    body = paper + pymupdf.Rect(across, down, -across, -down)
    for region in found:
        if region.kind in FURNITURE and body.intersects(region.box):
            region.kind = "text"


def regions(page: Any, words: list[Word]) -> list[Region]:
    """Return the regions of a PyMuPDF page in no order, with each word in exactly one."""
    found, areas = _predicted(page)
    found += _share_out(words, areas)
    found = [region for region in found if region.words or region.kind == "picture"]
    for region in found:
        if region.kind == "table":
            part_rows(region)
    _keep_body(found, page.rect)
    mark_footnotes(found, page.rect.height)
    return found


def in_order(page: Any, found: list[Region], with_images: bool = False) -> list[Region]:
    """Sort a page's regions into reading order.

    `with_images` adds a region for each image and drawing of the page that is in none.
    """
    # Slow to import, and most pages never come here.
    from pymupdf4llm.helpers import utils  # type: ignore[import-untyped]

    drawn = page.get_text("dict", flags=_FLAGS)["blocks"] if with_images else []
    if with_images:
        page.layout_information = [(*region.box, region.kind) for region in found]
        utils.add_image_orphans(page, drawn)
        orphans = page.layout_information[len(found) :]
        found = found + [Region(Rect(*box[:4]), box[4]) for box in orphans]
    boxes = [(*region.box, region.kind) for region in found]
    order = {
        tuple(box[:4]): place
        for place, box in enumerate(utils.find_reading_order(page.rect, drawn, boxes))
    }

    def place(region: Region) -> tuple[int, float, float]:
        """The order leaves out a region that lies within another. It follows that one."""
        left, top, right, bottom = region.box
        if region.box in order:
            return order[region.box], -1, -1
        hosts = (
            at
            for edges, at in order.items()
            if edges[0] <= left and edges[1] <= top and edges[2] >= right and edges[3] >= bottom
        )
        return next(hosts, len(order)), top, left

    return sorted(found, key=place)
