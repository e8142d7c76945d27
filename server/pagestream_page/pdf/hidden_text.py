"""Writes a page's invisible text, which lies where the print is."""

import re
from collections.abc import Callable, Iterable, Iterator

from PIL import Image

from pagestream.v1.document_pb2 import Page
from pagestream_page.geometry import Rect
from pagestream_page.pdf.hidden_font import DESCENT, NAME, HiddenFont
from pagestream_page.pdf.lines import EM, TextRun, block_runs, ems, word_runs
from pagestream_page.placement import Placement

# Letters take this share of a line's height, since readers merge lines that touch.
_FILL_SHARE = 0.85
# Above this stretch, a whole number of percent is exact to a hundredth.
_COARSE_STRETCH_PERCENT = 50


def _split_words(line: TextRun) -> Iterator[TextRun]:
    scale = line.rect.width / (ems(line.text.rstrip()) or 1)
    start = 0.0
    for word in re.findall(r"\S+ ?", line.text):
        left = line.rect.left + start * scale
        right = left + ems(word.rstrip()) * scale
        yield TextRun(word, Rect(left, line.rect.top, right, line.rect.bottom))
        start += ems(word)


def runs_of(
    page: Page, paper: tuple[float, float], draw: Callable[[], Image.Image | None]
) -> Iterator[TextRun]:
    """Yield a page's text on its upright paper, whose size is in points.

    `draw` gives the page as it was read, in grey. It is called only if some words have no boxes.
    """
    boxed = {line.block for line in page.lines}
    unboxed = [
        block for index, block in enumerate(page.blocks) if index not in boxed and block.text
    ]
    image = draw() if unboxed else None
    width, height = size = image.size if image else paper
    placement = Placement.of(page)
    a, b, c, d, e, f = placement.to_turned(width, height)
    for run in [*word_runs(page, size), *block_runs(unboxed, size, image, are_all=not boxed)]:
        # Readers cut slanting text into letters, so each word is level, at its place on the slope.
        for text, rect in _split_words(run) if page.skew else [run]:
            x, y = rect.centre
            x, y = x / width, y / height
            x, y = (a * x + b * y + c) * paper[0], (d * x + e * y + f) * paper[1]
            across = rect.width / width * placement.growth / 2 * paper[0]
            down = rect.height / height * placement.growth / 2 * paper[1]
            yield TextRun(text, Rect(x - across, y - down, x + across, y + down))


def content(runs: Iterable[TextRun], height: float, font: HiddenFont) -> str:
    """Return the operators that draw the runs invisibly, on a page of this height in points."""
    operators = ["BT 3 Tr"]
    last_size = x = y = 0.0
    for text, rect in runs:
        size = max(round(rect.height * _FILL_SHARE, 1), 0.1)
        stretch = max(100 * rect.width / ems(text.rstrip() or " ") / size, 0.1)
        baseline = height - rect.centre[1] - size / 2 - size * DESCENT / EM
        # Steps from one word to the next, and a size that stays, compress well.
        across, down = round(rect.left - x, 1), round(baseline - y, 1)
        set_size = "" if size == last_size else f"/{NAME} {size:g} Tf "
        percent = f"{stretch:.0f}" if stretch > _COARSE_STRETCH_PERCENT else f"{stretch:.1f}"
        operators.append(f"{set_size}{percent} Tz {across:g} {down:g} Td{font.encode(text)}Tj")
        last_size, x, y = size, x + across, y + down
    return "\n".join([*operators, "ET"])
