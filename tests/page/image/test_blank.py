import random

import numpy as np
import pymupdf
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

from pagestream_page.inputs import UnreadableError
from tests.page.sheets import prepare, scan
from tests.support import pages

WIDTH, HEIGHT = SIZE = scan().size


def paper(colour="white", grain=0):
    sheet = np.asarray(Image.new("RGB", SIZE, colour), float)
    sheet = sheet + np.random.default_rng(1).normal(0, grain, (HEIGHT, WIDTH, 1))
    return Image.fromarray(sheet.clip(0, 255).astype("uint8"))


def show_through(sheet):
    back = ImageOps.mirror(scan()).filter(ImageFilter.GaussianBlur(1.5))
    return ImageChops.multiply(sheet, back.point(lambda v: 255 - (255 - v) * 0.15).convert("RGB"))


def specks(sheet):
    draw, chance = ImageDraw.Draw(sheet), random.Random(1)
    for _ in range(60):
        place = chance.randrange(WIDTH), chance.randrange(HEIGHT)
        draw.circle(place, chance.choice([0.5, 1, 2]), "black")
    return sheet


def edges(sheet):
    """Fed askew against a black backing, with two punch holes."""
    draw = ImageDraw.Draw(sheet)
    for down in 640, 1110:
        draw.circle((70, down), 18, "black")
    return sheet.rotate(1, Image.Resampling.BILINEAR, translate=(12, 9), fillcolor="black")


def shadow(sheet):
    ImageDraw.Draw(sheet).line((20, 15, WIDTH - 20, 25), "grey", 2)
    return sheet


def written(sheet, text, colour="black", place=(500, 800), size=22):
    ImageDraw.Draw(sheet).text(place, text, colour, font_size=size)
    return sheet


def signed(sheet, colour):
    stroke = [(500 + 12 * step, 1400 + 40 * (step % 2)) for step in range(20)]
    ImageDraw.Draw(sheet).line(stroke, colour, 3)
    return sheet


def ruled(sheet, box):
    """A total whose letters touch the rule under them, or the box around them."""
    ImageDraw.Draw(sheet).rectangle(box, outline="black", width=2)
    return written(sheet, "Total due 4,250.00", place=(max(box[0], 0) + 120, box[3] - 21), size=20)


def thin_back(front=None):
    """7% darker than the paper, and as sharp as the print."""
    back = ImageOps.mirror(front or scan())
    return back.point(lambda v: round(245 * (1 - 0.07 * (1 - v / 255)))).convert("RGB")


BLANK = {
    "the back of a thin sheet": thin_back,
    "grainy": lambda: paper("#f0f0f0", 5),
    "tinted": lambda: paper("#e8d8a0", 3),
    "a red divider": lambda: paper("#c02020", 3),
    "show-through": lambda: show_through(paper("#f4f0e0", 2)),
    "specks": lambda: specks(paper()),
    "edges and holes": lambda: edges(paper("#f4f4f4", 2)),
    "the shadow of an edge": lambda: shadow(paper()),
    "a dirty fax": lambda: edges(specks(paper())).convert("1", dither=Image.Dither.NONE),
}
WRITTEN = {
    "underlined at the top": lambda: ruled(paper(), (100, 99, 700, 100)),
    "boxed at the foot": lambda: ruled(paper(), (100, HEIGHT - 90, 1100, HEIGHT - 68)),
    "on a rule from edge to edge": lambda: ruled(paper(), (-5, 99, WIDTH + 5, 100)),
    "on a rule that meets the scanner's edge": lambda: edges(ruled(paper(), (-5, 99, 700, 100))),
    "boxed in a side margin": lambda: ruled(
        Image.new("RGB", SIZE[::-1], "white"), (100, 50, 1100, 72)
    ).rotate(90, expand=True),
    "faded as far as show-through": lambda: ImageOps.mirror(thin_back()),
    "pencil on the back of a thin sheet": lambda: written(thin_back(), "call me", "#c8c8c8"),
    "as faint a signature below it": lambda: signed(thin_back(), "#e4e4e4"),
    "one word": lambda: written(paper(), "Paid"),
    "a page number": lambda: written(paper(), "1", place=(620, HEIGHT - 70), size=20),
    "a line at the very top": lambda: written(edges(paper()), "Fax 2 of 3", place=(300, 45)),
    "faint pencil": lambda: written(paper("#f8f8f8", 2), "call me back", "#e0e0e0", size=30),
    "a faded page": lambda: scan().point(lambda v: 232 + v * 18 // 255),
    "a word over show-through": lambda: written(show_through(paper("#f4f0e0", 2)), "Void", "grey"),
    "yellow ink": lambda: written(paper(), "Approved", "#ffff60", size=30),
    "white on black": lambda: written(paper("black"), "The end", "white"),
    "half black": lambda: ImageOps.pad(paper().reduce((1, 2)), SIZE, centering=(0, 0)),
}


@pytest.mark.parametrize("sheet", BLANK)
def test_an_empty_sheet_is_blank(saved, sheet):
    prepared = prepare(saved(pages.encode(BLANK[sheet](), "PPM")))
    assert (prepared.page.blank, prepared.page.black, prepared.image) == (True, False, None)


@pytest.mark.parametrize("sheet", WRITTEN)
def test_a_sheet_with_anything_on_it_goes_to_the_model_as_it_lies(saved, sheet):
    prepared = prepare(saved(pages.encode(WRITTEN[sheet](), "PPM")))
    assert prepared.image
    assert prepared.page.placement.rotation == 0


@pytest.mark.parametrize("name", ["rows", "stamp", "underlined"])
def test_print_that_touches_a_rule_near_the_edge_is_not_blank(default_cases, tmp_path, name):
    assert prepare(default_cases / f"not-blank-{name}.png", folder=tmp_path).image


def test_a_real_book_page_is_blank_through_the_paper_and_read_when_faded(corpus, saved):
    with Image.open(corpus / "pages/book-novel.tif") as front:
        back = thin_back(front.convert("L"))
    assert prepare(saved(pages.encode(back, "PPM"))).page.blank
    assert prepare(saved(pages.encode(ImageOps.mirror(back), "PPM"))).image


def test_nothing_that_a_program_drew_is_a_speck(saved):
    path = saved(pages.pdf(["", "."]))
    assert [prepare(path, index).page.blank for index in range(2)] == [True, False]


def test_a_black_page_is_not_blank(saved):
    for sheet in paper("#141414", 3), Image.new("I;16", (64, 64), 2000):
        page = prepare(saved(pages.encode(sheet, "PPM"))).page
        assert (page.blank, page.black) == (False, True)


def test_a_scan_that_cannot_be_decoded_is_not_blank(saved):
    document = pymupdf.open()
    page = document.new_page(width=62, height=32)
    xref = page.insert_image(page.rect, stream=pages.encode(pages.tiny_image(30), "JPEG"))
    document.update_stream(xref, b"not a picture", compress=False)
    document.xref_set_key(xref, "Filter", "/DCTDecode")
    with pytest.raises(UnreadableError, match="damaged"):
        prepare(saved(document.tobytes()))
