"""Finds the items of lists, and how deeply each is nested."""

import re

from pagestream.v1.document_pb2 import Block
from pagestream_page.geometry import Line, Region
from pagestream_page.layout.lines import flatten, group_rows, group_runs
from pagestream_page.layout.regions import region_of

_MARKER = re.compile(r"[-*\u2013\u2022\u25aa\u25cf\u25e6]|\(?(\d{1,2}|[a-z])[.)]")
_CHECK_BOXES = "[x]", "[ ]"
# An item is nested if it is indented by more than this.
_INDENT_EMS = 0.6


def begins_item(row: Line) -> bool:
    """Return whether a row begins with a bullet, a number or a check box, and then has text."""
    return len(row) > 1 and (row[0].text in _CHECK_BOXES or bool(_MARKER.fullmatch(row[0].text)))


def with_items_apart(regions: list[Region]) -> list[Region]:
    """Give each row that begins with a check box a region of its own."""
    result = []
    for region in regions:
        rows = group_rows(region.words) if region.kind in ("text", "list-item") else []
        if not any(row[0].text in _CHECK_BOXES for row in rows):
            result.append(region)
            continue
        for part in group_runs(rows, lambda _, row: row[0].text not in _CHECK_BOXES):
            result.append(region_of("list-item" if begins_item(part[0]) else "text", flatten(part)))
    return result


def set_levels(blocks: list[tuple[Block, Region]]) -> None:
    """Give each item of a list its depth, from 1. The blocks are a page's, in reading order."""
    indents: list[float] = []
    for block, region in blocks:
        if block.label != "list":
            indents = []
            continue
        left, slack = region.box.left, _INDENT_EMS * region.words[0].size
        indents = [*(indent for indent in indents if indent < left - slack), left]
        block.level = len(indents)
