"""Labels a scanned page that is nearly all prose, which then needs no layout model."""

from pagestream_page.geometry import Rect, Region, Word
from pagestream_page.layout import formulas, zones
from pagestream_page.layout.lines import font_size, text_of
from pagestream_page.layout.regions import lies_in, region_of, share_a_column
from pagestream_page.layout.ruling import Ruling
from pagestream_page.layout.zones import Zone

# Headings, captions and running heads leave at least this share of an article's words to its prose.
_PROSE_SHARE = 0.88
# A running head lies within this share of the top or the bottom.
_MARGIN_SHARE = 0.18
# A caption begins within this of its picture, and is shorter than a column of text.
_CAPTION_GAP_EMS = 2.5
_MAX_CAPTION_ROWS = 6
# Specks pass for this many characters.
_SPECK_LETTERS = 2
# A zone that is this much larger than the text is a heading.
_HEADING_SIZE_RATIO = 1.2


def _kind(zone: Zone, body: Rect, paper: Rect, pictures: list[Rect], size: float) -> str | None:
    """Return what a zone is, if its place shows that it is no part of the running text."""
    box, margin = zone.box, _MARGIN_SHARE * paper.height
    if len(zone.rows) == 1 and box.bottom < min(body.top, margin):
        return "page-header"
    if len(zone.rows) == 1 and box.top > max(body.bottom, paper.height - margin):
        return "page-footer"
    is_under_a_picture = any(
        share_a_column(box, picture) and abs(box.top - picture.bottom) < _CAPTION_GAP_EMS * size
        for picture in pictures
    )
    is_small = font_size(zone.words) < _HEADING_SIZE_RATIO * size
    is_short = len(zone.rows) <= _MAX_CAPTION_ROWS and not zone.is_prose
    return "caption" if is_under_a_picture and is_small and is_short else None


def margins_and_captions(
    words: list[Word], ruling: Ruling, paper: Rect, pictures: list[Rect]
) -> list[Region] | None:
    """Return an article's running heads and captions, or None if the page is something else."""
    found = zones.find(words, ruling)
    prose = [zone for zone in found if zone.is_prose]
    others = [zone for zone in found if not zone.is_prose]
    text = [zone for zone in others if not any(lies_in(zone.box, box) for box in pictures)]
    in_prose, in_text = (sum(len(zone.words) for zone in some) for some in (prose, text))
    if not prose or in_prose < _PROSE_SHARE * (in_prose + in_text):
        return None
    body, size = Rect.around(zone.box for zone in prose), font_size(words)
    kinds = {zone: _kind(zone, body, paper, pictures, size) for zone in others}
    inner = [zone for zone in text if not kinds[zone] and len(text_of(zone.words)) > _SPECK_LETTERS]
    # Short zones side by side may be the cells of a table.
    if zones.side_by_side([zone.box for zone in inner]) or any(
        formulas.has_maths(zone.words) for zone in prose + inner
    ):
        return None
    return [region_of(kind, zone.words) for zone, kind in kinds.items() if kind]
