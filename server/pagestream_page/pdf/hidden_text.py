"""Writes a page's invisible text, which lies where the print is."""

import math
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
    page: Page,
    placement: Placement,
    paper: tuple[float, float],
    draw: Callable[[], Image.Image | None],
) -> Iterator[TextRun]:
    """Yield a page's text on its upright paper, whose size is in points.

    `placement` says how the page that was read lies on that paper. `draw` gives that page in grey.
    It is called only if some words have no boxes.
    """
    boxed = {line.block for line in page.lines}
    unboxed = [
        block for index, block in enumerate(page.blocks) if index not in boxed and block.text
    ]
    image = draw() if unboxed else None
    shape = (page.width, page.height) if placement.mesh else paper
    width, height = size = image.size if image else shape

    def on_paper(x: float, y: float) -> tuple[float, float]:
        x, y = placement.on_turned(x / width, y / height, width, height)
        return x * paper[0], y * paper[1]

    for run in [*word_runs(page, size), *block_runs(unboxed, size, image, are_all=not boxed)]:
        # Readers cut slanting text into letters, so each word is level, at its place on the slope.
        for text, rect in _split_words(run) if placement.skew or placement.mesh else [run]:
            x, y = rect.centre
            across = math.dist(on_paper(rect.left, y), on_paper(rect.right, y)) / 2
            down = math.dist(on_paper(x, rect.top), on_paper(x, rect.bottom)) / 2
            x, y = on_paper(x, y)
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
