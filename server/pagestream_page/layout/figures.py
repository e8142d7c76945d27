"""Finds a page's figures, and tells their labels from the text that is near them."""

from pagestream_page.geometry import Rect, Region
from pagestream_page.layout.lines import group_rows
from pagestream_page.layout.regions import (
    is_headline,
    is_label,
    lies_in,
)
from pagestream_page.layout.zones import Zone

# More words than this, next to prose, are a part of it.
_MAX_LABEL_WORDS = 3
# Words cover less of a figure than this.
_FIGURE_TEXT_SHARE = 0.3


def is_figure(region: Region, pictures: list[Rect]) -> bool:
    """Return whether what the model took for a picture is one, and not a frame or a heading."""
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


def with_labels(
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
        if figure is None or is_text or is_headline(zone.words, size):
            text.append(zone)
        else:
            figure.words += zone.words
    return figures, text
