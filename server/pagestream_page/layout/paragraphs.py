"""Splits zones into paragraphs, with the layout model's help, and corrects its usual mistakes."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from pagestream_page.geometry import Rect, Region
from pagestream_page.layout import zones
from pagestream_page.layout.line_breaks import MAX_ADDRESS_LINES, ends_an_address, has_own_lines
from pagestream_page.layout.lines import bounds, flatten, group_rows, group_runs, text_of
from pagestream_page.layout.prose import Column
from pagestream_page.layout.regions import (
    is_headline,
    region_of,
)
from pagestream_page.layout.zones import Zone

# The lines of one paragraph are closer than this.
_LINE_GAP_EMS = 0.6
_MAX_HEADLINE_ROWS = 3


class Paragraphs:
    """Splits zones into paragraphs: as the model did, unless it ran across a gutter there."""

    def __init__(self, predicted: list[Region], text: list[Zone], paper: Rect, size: float) -> None:
        self._paper, self.size = paper, size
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
        whole = Region(zone.box, "text")
        is_lines = has_own_lines(zone.rows) and not is_headline(zone.words, self.size)
        is_short = len(zone.rows) <= MAX_ADDRESS_LINES
        is_address = is_short and any(ends_an_address(text_of(row)) for row in zone.rows)
        for row in zone.rows:
            ((source, _),) = Counter(map(self._source.get, row)).most_common(1)
            source = None if source in self._unsound else source
            if is_lines and (is_address or source is None or source.kind == "text"):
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
                yield from Column(words, self._paper).paragraphs(self.size)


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


def corrected(regions: list[Region], body_size: float) -> list[Region]:
    """Correct the model's usual mistakes in regions that are in reading order."""
    result: list[Region] = []
    for region in regions:
        if region.kind == "text" and region.words[0].text == "\N{BULLET}":
            region.kind = "list-item"
        elif region.kind in ("text", "caption") and is_headline(region.words, body_size):
            is_short = len(group_rows(region.words)) <= _MAX_HEADLINE_ROWS
            region.kind = "section-header" if is_short else region.kind
        # The model splits a paragraph where its lines change their length.
        if result and _continues_paragraph(result[-1], region):
            result[-1].words += region.words
            result[-1].box = Rect.around([result[-1].box, region.box])
        else:
            result.append(region)
    return result
