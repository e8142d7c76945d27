"""Defines the regions of a page, and the rules that apply to them however they were found."""

import re
import statistics

from pagestream_page.geometry import Region

FURNITURE = "page-header", "page-footer"
_NOTE_MARK = re.compile(r"\d{1,3}(?![\d.,)/-])|[*\u2020\u2021]")


def mark_footnotes(found: list[Region], height: float) -> None:
    """Relabel as footnotes the small print at the foot of a column, where a note's mark stands.

    The layout model misses many of them.
    """
    sizes = sorted(word.size for region in found for word in region.words)
    body = [r for r in found if r.words and r.kind not in FURNITURE]

    def is_small_print(region: Region) -> bool:
        size = statistics.median(word.size for word in region.words)
        return region.kind in ("text", "footnote") and size < 0.92 * sizes[len(sizes) * 3 // 4]

    for region in body:
        left, top, right, _ = region.box
        rest = [r for r in body if r.box.top >= top and r.box.left < right and r.box.right > left]
        if (
            top > height / 2
            and all(map(is_small_print, rest))
            and any(_NOTE_MARK.match(r.words[0].text) for r in rest)
        ):
            region.kind = "footnote"
