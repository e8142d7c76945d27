"""A page is flagged for print that was lost or guessed at, and not for what is no print."""

import io

import numpy as np
import pymupdf
import pytest
from PIL import Image, ImageDraw, ImageOps

from pagestream.v1 import document_pb2 as pb
from tests.page.sheets import PROSE
from tests.support import typeset
from tests.support.recognizers import result

LINE = "The keys are kept in the porter's lodge until evening"


@pytest.fixture
def with_below(tmp_path):
    """Reads a page of prose that has an image below it."""

    def read(image):
        page, _ = typeset.printed(f"<p>{PROSE * 2}</p>")
        page.paste(image, (110, 800))
        page.save(path := tmp_path / "page.png", compress_level=0)
        return result(path, languages=["eng"])

    return read


def line_of_print():
    image, _ = typeset.printed(LINE)
    return image.crop(ImageOps.invert(image).getbbox())


def test_a_line_that_cannot_be_read_flags_the_page_and_has_a_block_with_its_box(with_below):
    page = with_below(ImageOps.flip(line_of_print()))
    assert (page.status, page.reason) == (pb.PAGE_STATUS_SUSPECT, "unread")
    (box,) = (block.box for block in page.blocks if block.label == "unread")
    assert box.top * page.height == pytest.approx(800, abs=5)
    assert box.left * page.width == pytest.approx(110, abs=5)
    for line in page.lines:
        assert line.words[0].text in page.blocks[line.block].text


def test_bars_blots_and_stars_flag_nothing_and_give_no_words(with_below):
    image, left = Image.new("L", (1200, 200), 255), 0
    pen = ImageDraw.Draw(image)
    for width, gap in np.random.default_rng(3).integers(2, 7, (45, 2)).tolist():
        pen.rectangle((left, 0, left + width - 1, 55), 0)
        left += width + gap
    pen.rectangle((700, 10, 1000, 45), 0)
    pen.text((0, 120), "*" * 40, 0, font_size=50)
    page = with_below(image)
    assert page.status == pb.PAGE_STATUS_OK
    assert page.raw.replace("*", "").split() == (PROSE * 2).split()


def test_unreadable_print_in_a_pasted_image_flags_a_born_digital_page(tmp_path):
    scan, _ = typeset.printed(f"<p>{PROSE}</p>", size=(420, 130))
    ImageOps.mirror(scan).save(picture := io.BytesIO(), "PNG")
    document = pymupdf.open()
    document.new_page().insert_textbox((50, 50, 545, 400), PROSE * 6)
    document[0].insert_image((50, 450, 470, 580), stream=picture.getvalue())
    document.save(path := tmp_path / "page.pdf")
    page = result(path, languages=["eng"])
    assert (page.status, page.reason) == (pb.PAGE_STATUS_SUSPECT, "unread")
    assert [round(b.box.top * 842) for b in page.blocks if b.label == "unread"] == [450]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "reason"), [("326", "unsure"), ("572", ""), ("084", "")])
def test_a_receipt_is_flagged_by_how_much_of_it_is_unsure(real_paper, name, reason):
    assert result(real_paper / f"receipts/{name}.jpg", "auto", languages=["eng"]).reason == reason
