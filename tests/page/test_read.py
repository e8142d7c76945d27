"""`read_page`, with the real recognisers and no server."""

import re
import statistics
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from pagestream_page.image.ink import Components, Ink
from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_page.ocr import ppocr, text_lines
from pagestream_page.options import ReadOptions
from pagestream_page.read import read_page
from tests.page.sheets import PROSE
from tests.support import scans, typeset
from tests.support.recognizers import models_of
from tests.support.typeset import TEXTS, text_of


def read(path, recognizer="tesseract", *callbacks, **options):
    return read_page(
        InputFile(path), 0, ReadOptions(models=models_of(recognizer), **options), *callbacks
    )


def test_a_scan_is_binarised_once_and_gives_its_lines_and_then_its_blocks(tmp_path, monkeypatch):
    typeset.in_language("eng").save(path := tmp_path / "page.png")
    binarised, lines, real = [], [], Ink.of
    monkeypatch.setattr(Ink, "of", lambda grey: binarised.append(1) or real(grey))
    reading = read(path, "tesseract", lines.append)
    assert (text_of(reading), len(binarised)) == (TEXTS["eng"], 1)
    assert len(lines) > 1
    assert "".join(lines) == reading.recognition.text


def test_a_page_that_is_not_wanted_is_not_recognised(tmp_path):
    typeset.in_language("eng").save(path := tmp_path / "page.png")
    reading = read(path, "tesseract", len, lambda rendered: not rendered.digest, digest=True)
    assert (reading.recognition, reading.rendered.blank) == (None, False)


def test_the_library_needs_neither_a_server_nor_tesseract_itself():
    code = "import sys, pagestream_page.read; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pagestream_page" in loaded
    assert not {"asyncio", "grpc", "sqlalchemy", "pagestream_server", "tesserocr"} & set(loaded)


@pytest.mark.parametrize("seed", range(5))
def test_components_are_measured_as_opencv_measures_them(seed):
    mask = (np.random.default_rng(seed).random((40, 61)) < 0.1 * (seed + 1)).astype(np.uint8)
    _, _, expected, _ = cv2.connectedComponentsWithStats(mask)
    expected[:, 2:4] += expected[:, :2]
    found = Components.of(mask)
    assert sorted(np.c_[found.boxes, found.areas].tolist()) == sorted(expected[1:].tolist())


@pytest.fixture
def ppocr_reads(monkeypatch):
    """The length of each line that PP-OCR is given."""
    lengths, real = [], ppocr.PpOcr._run
    monkeypatch.setattr(
        ppocr.PpOcr, "_run", lambda self, image: lengths.append(image.aspect) or real(self, image)
    )
    return lengths


@pytest.mark.slow
def test_on_books_the_cascade_reads_little_again_and_beats_the_first_reader(
    corpus, tmp_path, ppocr_reads
):
    books = dict(list(scans.book_pages(corpus, tmp_path).items())[4:])
    alone, both = (
        statistics.fmean(
            scans.distance(text_of(read(path, name)), text) for path, text in books.items()
        )
        for name in ("tesseract", "auto")
    )
    assert both < alone < 0.007
    # A page has about 400 line heights of text.
    assert 0 < sum(ppocr_reads) < 40 * len(books)


def test_a_hard_page_goes_to_pp_ocr_whose_disputed_words_are_doubtful(real_paper):
    receipt = real_paper / "receipts/168.jpg"
    amounts = {"1.60", "6.40", "8.70", "3.50", "2.45", "3.40", "4.20", "25.15"}
    alone, both = (read(receipt, name, confidence=True) for name in ("tesseract", "auto"))
    assert not amounts <= set(alone.recognition.text.split())
    assert amounts <= set(both.recognition.text.split())
    assert any(block.doubtful for block in both.content.blocks)


@pytest.mark.slow
@pytest.mark.parametrize("recognizer", ["tesseract", "auto"])
def test_a_receipt_on_cardboard_is_read_without_its_cardboard(real_paper, recognizer):
    reading = read(real_paper / "german-receipts/de-16.jpg", recognizer)
    assert "Paderborn" in text_of(reading)
    assert len(reading.recognition.lines) + len(reading.recognition.dismissed) < 150


@pytest.mark.slow
@pytest.mark.parametrize("name", ["084", "125", "333"])
def test_dashes_a_disputed_code_and_a_torn_edge_are_not_unread_lines(real_paper, name):
    unread = read(real_paper / f"receipts/{name}.jpg", "auto").recognition.unread
    assert not [line for line in unread if line.width > 4 * line.height]


@pytest.mark.slow
def test_a_row_of_stars_does_not_become_chinese(real_paper):
    text = read(real_paper / "receipts/239.jpg", "auto").recognition.text
    assert "Summary" in text
    assert not re.search("[\u4e00-\u9fff]", text)


def test_a_page_of_more_marks_than_any_text_has_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text_lines, "_MOST_LINES", 2)
    with pytest.raises(UnreadableError, match="over 2 lines") as caught:
        typeset.read(typeset.in_language("deu"), tmp_path)
    assert caught.value.reason == "INPUT_TOO_LARGE"


def test_small_capitals_have_one_capital(tmp_path):
    name = 'T<span style="font-size: 70%">ITIAN</span>'
    image, _ = typeset.printed(f"<p>The lions of {name} are in the NATIONAL gallery.</p>", dpi=300)
    alone, both = (text_of(typeset.read(image, tmp_path, name)) for name in ("tesseract", "auto"))
    # Tesseract's model misreads some small capitals, so only their case is held to.
    assert re.fullmatch("The lions of T[a-z]+ are in the NATIONAL gallery.", alone)
    assert both == "The lions of Titian are in the NATIONAL gallery."


@pytest.mark.parametrize("size", [(2, 1), (900, 2), (2, 900)])
def test_an_image_of_any_shape_can_be_read(tmp_path, size):
    image = Image.new("L", size, 255)
    image.putpixel((0, 0), 0)
    for extent in "sample", "blocks":
        assert not typeset.read(
            image, tmp_path, "auto", is_retry=True, extent=extent
        ).recognition.lines


def test_a_clear_page_number_at_the_edge_of_a_tight_scan_is_kept(tmp_path):
    image, _ = typeset.printed(f"<p>{PROSE}</p><p><br/><br/>27</p>", size=(420, 420))
    *_, bottom = ImageOps.invert(image).getbbox()
    reading = typeset.read(image.crop((0, 0, image.width, bottom + 6)), tmp_path)
    assert reading.recognition.text.split()[-1] == "27"


def scribbled(seed):
    """Blots, frames, rings, dots and words of any size and colour, on a sheet of any shape."""
    random = np.random.default_rng(seed)
    size = random.choice([12, 60, 300, 700], 2).tolist()

    def colour():
        return tuple(random.choice([0, 90, 200, 255], 3 if seed % 2 else 1).tolist() * 3)[:3]

    image = Image.new("RGB", size, colour() if seed % 5 == 0 else "white")
    pen = ImageDraw.Draw(image)
    for _ in range(random.integers(1, 40)):
        x, y = (random.random(2) * size - 10).tolist()
        width, height = (2 ** (random.random(2) * 8)).tolist()
        box, kind = (x, y, x + width, y + height), random.integers(5)
        if kind == 0:
            pen.rectangle(box, colour())
        elif kind == 1:
            for at in range(random.integers(1, 6)):
                pen.rectangle((x + at * height, y, x + (at + 1) * height, y + height), None, 0)
        elif kind == 2:
            pen.ellipse(box, None, colour(), 2)
        else:
            text = ["Total 12.50 I -7", "." * 30, "*" * 12, "0"][random.integers(4)]
            pen.text((x, y), text, colour(), font_size=int(random.integers(6, 50)))
    return image


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_any_marks_give_a_reading_whose_boxes_are_on_the_page(tmp_path, seed):
    reading = typeset.read(scribbled(seed), tmp_path, installed=["eng"], is_retry=True)
    if reading.recognition:
        assert bool(reading.content.lines) <= bool(reading.recognition.lines)
        boxes = [word.box for line in reading.content.lines for word in line.words]
        assert all(0 <= b.left <= b.right <= 1 and 0 <= b.top <= b.bottom <= 1 for b in boxes)
    else:
        assert reading.rendered.black
