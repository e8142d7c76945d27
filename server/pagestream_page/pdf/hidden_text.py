"""Writes a page's invisible text, which lies where the print is."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from PIL import Image

from pagestream.v1.document_pb2 import Page
from pagestream_page.geometry import Rect
from pagestream_page.pdf.hidden_font import DESCENT, HiddenFont
from pagestream_page.pdf.lines import Line, as_printed, ems, lay_out
from pagestream_page.placement import Placement

FONT = "/PagestreamHidden"
# The share of a line's height that its letters take. Readers merge lines that touch.
_FILL = 0.85


def _words(line: Line) -> Iterator[Line]:
    words = re.findall(r"\S+ ?", line.text)
    starts = [0, *accumulate(map(ems, words))]
    scale = line.rect.width / (ems(line.text.rstrip()) or 1)
    for word, start in zip(words, starts, strict=False):
        left = line.rect.left + start * scale
        yield Line(word, line.rect._replace(left=left, right=left + ems(word.rstrip()) * scale))


def lines_of(
    page: Page, size: tuple[float, float], draw: Callable[[], Image.Image | None]
) -> Iterator[Line]:
    """Yield a page's text on its upright paper, whose `size` is in points.

    `draw` gives the page as it was read, in grey. It is called only if some words have no boxes.
    """
    boxed = {line.block for line in page.lines}
    rest = [block for at, block in enumerate(page.blocks) if at not in boxed and block.text]
    grey = draw() if rest else None
    width, height = grey.size if grey else size
    placement = Placement.of(page)
    a, b, c, d, e, f = placement.to_turned(width, height)
    for line in [*as_printed(page, (width, height)), *lay_out(rest, (width, height), grey)]:
        # Readers cut slanting text into letters, so each word is level, at its place on the slope.
        for text, rect in _words(line) if page.skew else [line]:
            x, y = rect.centre[0] / width, rect.centre[1] / height
            across = rect.width / width * placement.growth / 2 * size[0]
            down = rect.height / height * placement.growth / 2 * size[1]
            centre = (a * x + b * y + c) * size[0], (d * x + e * y + f) * size[1]
            yield Line(text, Rect(-across, -down, across, down).moved(*centre))


def content(lines: Iterable[Line], height: float, font: HiddenFont) -> str:
    """Return the operators that draw the lines invisibly, on a page of this height in points."""
    parts, shown, x, y = ["BT 3 Tr"], 0.0, 0.0, 0.0
    for text, rect in lines:
        size = max(round(rect.height * _FILL, 1), 0.1)
        stretch = max(100 * rect.width / ems(text.rstrip() or " ") / size, 0.1)
        baseline = height - rect.centre[1] - size / 2 - size * DESCENT / 1000
        # Steps from one word to the next, and a size that stays, compress well.
        across, down = round(rect.left - x, 1), round(baseline - y, 1)
        x, y = x + across, y + down
        sizing = f"{FONT} {size:g} Tf " if shown != (shown := size) else ""
        stretched = f"{stretch:.0f}" if stretch > 50 else f"{stretch:.1f}"
        parts.append(f"{sizing}{stretched} Tz {across:g} {down:g} Td{font.encode(text)}Tj")
    return "\n".join([*parts, "ET"])
