"""Lines that bend are flattened, and straight ones are left alone."""

import numpy as np
import pytest
from PIL import ImageDraw

from pagestream_page.image import curves
from pagestream_page.image.ink import Ink
from tests.page import photos
from tests.page.photos import curled, spread
from tests.page.sheets import PROSE, prepare
from tests.support import pages

BENT = {
    "on the right": lambda page: curled(page, "right"),
    "deeply": lambda page: curled(page, "left", 0.08),
    "as a fan": lambda page: curled(page, "right", 0.09, fan=1),
    "sideways": lambda page: curled(page, "left").rotate(90, expand=True),
    "spread": lambda page: spread(page, page, (-3, 2)),
    "spread with a short page": lambda page: spread(page, photos.page(PROSE), (4, -4)),
}


def line_heights(image):
    """The heights of the bands of rows that have ink, which a bend widens and joins."""
    has_ink = (np.asarray(image) < 128).any(axis=1)
    return np.diff(np.flatnonzero(np.diff(has_ink, prepend=False, append=False)))[::2]


@pytest.mark.parametrize("how", BENT)
def test_bent_lines_come_out_level(saved, how):
    flat = photos.page(font="tiro", size=12)
    image = prepare(saved(pages.encode(BENT[how](flat), "PPM"))).image
    halves = 2 if "spread" in how else 1
    for half in np.array_split(np.asarray(image), halves, axis=1):
        assert line_heights(half).max() <= line_heights(flat).max() + 4


def test_both_margins_of_a_spread_are_plumb(saved):
    page = photos.page("The harbour master keeps a book of every vessel that enters.\n" * 20)
    image = prepare(saved(pages.encode(spread(page, page, (2, -3)), "PPM"))).image
    for half in np.array_split(np.asarray(image) < 128, 2, axis=1):
        rows = np.flatnonzero(half.any(axis=1))
        first, last = half[rows[0] : rows[0] + 60], half[rows[-1] - 60 : rows[-1]]
        assert first.any(axis=0).argmax() == pytest.approx(last.any(axis=0).argmax(), abs=4)


def test_flattening_pushes_no_print_off_the_page(saved):
    sent = curled(photos.page(), "left", 0.06)
    ImageDraw.Draw(sent).text((125, 4), "page 12", 0, font_size=24)
    image = prepare(saved(pages.encode(sent, "PPM"))).image
    ink = np.asarray(image) < 128
    assert np.flatnonzero(ink[:60].any(axis=0)).size > 50


def test_a_slanting_note_does_not_bend_a_straight_page():
    page = photos.page(PROSE * 4)
    note = photos.page(PROSE[:120]).crop((100, 130, 900, 300)).rotate(6, fillcolor=255)
    page.paste(note, (100, 1100))
    assert curves.find(Ink.of(np.asarray(page))) is None


def test_a_bent_page_with_two_lines_is_flattened(saved):
    flat = photos.page(PROSE[:125])
    image = prepare(saved(pages.encode(curled(flat, "right", 0.06), "PPM"))).image
    assert line_heights(image).max() <= line_heights(flat).max() + 4
