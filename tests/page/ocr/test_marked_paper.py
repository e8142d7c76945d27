"""Tints, stamps, the boxes of forms, leaders and dotted print, in several faces and sizes."""

import itertools

import cv2
import numpy as np
import pymupdf
import pytest
from PIL import Image, ImageDraw, ImageFilter

from pagestream.v1 import document_pb2 as pb
from tests.support import typeset
from tests.support.recognizers import result

pytestmark = pytest.mark.slow

# Each is one of PDF's standard fonts, its size, and the scan's resolution.
STYLES = [("tiro", 11, 200), ("helv", 9, 300), ("cour", 12, 240)]
INTRODUCTION = "Members are asked to read this page, and to keep it."
ROWS = [
    ["Orchard", "Baxter", "214", "36.50"],
    ["Meadow", "Ingram", "87", "12.25"],
    ["Quarry", "Fenwick", "530", "48.75"],
]


class Sheet:
    """A page to draw on, in lines of text that are counted from the top."""

    def __init__(self, font, size, dpi):
        self.page = pymupdf.open().new_page(width=470, height=330)
        self.font, self.size, self.dpi = font, size, dpi
        self.write(0, INTRODUCTION)

    def baseline(self, line):
        return 40 + 2 * self.size * line

    def write(self, line, text, left=40, **style):
        style = {"fontname": self.font, "fontsize": self.size} | style
        self.page.insert_text((left, self.baseline(line)), text, **style)
        return left + pymupdf.get_text_length(text, self.font, self.size)

    def band(self, line, colour, left=34, right=430, reach=0.9):
        middle = self.baseline(line) - self.size / 3
        box = left, middle - reach * self.size, right, middle + reach * self.size
        self.page.draw_rect(box, color=None, fill=colour, overlay=False)

    def row(self, line, cells, **style):
        for column, cell in enumerate(cells):
            self.write(line, cell, 40 + 100 * column, **style)

    def scan(self):
        """Slightly askew, soft and grainy."""
        image = self.page.get_pixmap(dpi=self.dpi).pil_image()
        image = image.rotate(0.25, Image.Resampling.BILINEAR, fillcolor="white")
        pixels = np.asarray(image, np.float32) * 0.9 + 15
        pixels += np.random.default_rng(1).normal(0, 2, (*pixels.shape[:2], 1))
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@pytest.fixture(params=STYLES, ids=lambda style: style[0])
def sheet(request):
    return Sheet(*request.param)


@pytest.fixture
def words(tmp_path):
    """The words of an image, without those of the introduction."""

    def read(image):
        found = typeset.read(image, tmp_path, installed=["eng"], extent="words").recognition
        assert found.text.split()[:11] == INTRODUCTION.split()
        assert not found.unread
        return found.text.replace("[ ]", "[_]").split()[11:]

    return read


def cells(rows):
    return sorted(itertools.chain(*rows))


@pytest.mark.parametrize("shade", [(0, 0, 0), (0.1, 0.25, 0.7), (0.75, 0.15, 0.15)])
def test_white_print_on_a_dark_band_is_read_without_the_bands_edges(sheet, words, shade):
    header = ["Place", "Keeper", "Trees", "Rent"]
    sheet.band(2, shade)
    sheet.row(2, header, color=(1, 1, 1))
    sheet.band(3, (0.82, 0.82, 0.82), reach=1.1)
    for line, row in enumerate(ROWS, 3):
        sheet.row(line, row)
    assert sorted(words(sheet.scan())) == cells([header, *ROWS])


@pytest.mark.parametrize("shade", [0.85, 0.7])
def test_rows_that_a_bilevel_scanner_has_turned_into_dots_are_read(words, shade):
    sheet = Sheet("helv", 12, 300)
    for line, row in enumerate(ROWS, 2):
        sheet.row(line, row)
    for line in 2, 4:
        sheet.band(line, (shade,) * 3)
    grey = np.asarray(typeset.drawn(sheet.page, sheet.dpi))
    y, x = np.indices(grey.shape) * (2 * np.pi / 7)
    screen = 128 + 62 * (np.cos(x + y) + np.cos(x - y))
    assert sorted(words(Image.fromarray(grey > screen))) == cells(ROWS)


@pytest.mark.parametrize("colour", [(1, 0.45, 0.7), (0.3, 0.6, 1)])
def test_highlighter_hides_no_word(sheet, words, colour):
    start = sheet.write(1, "Payment is due ")
    end = sheet.write(1, "within thirty days", start)
    sheet.write(1, ", by transfer.", end)
    sheet.band(1, colour, start - 1, end + 1, reach=0.62)
    assert " ".join(words(sheet.scan())) == "Payment is due within thirty days, by transfer."


@pytest.mark.parametrize("colour", [(200, 50, 60), (70, 70, 190)])
def test_a_stamp_is_lifted_off_the_print_and_coloured_print_stays(sheet, words, colour):
    lines = ["The account stood at 2,417.85 on 9 March.", "We received 640.00 from your bank."]
    for line, text in enumerate(lines, 1):
        sheet.write(line, text)
    sheet.write(7, "Payment overdue", color=[channel / 255 for channel in colour])
    scan, inch = sheet.scan(), sheet.dpi
    stamp = Image.new("RGB", scan.size, "white")
    pen = ImageDraw.Draw(stamp)
    pen.rectangle((1.2 * inch, 0.72 * inch, 2.9 * inch, 1.3 * inch), None, colour, inch // 50)
    pen.text((1.35 * inch, 0.78 * inch), "COPIED", colour, font_size=0.4 * inch)
    stamp = stamp.rotate(6, center=(2 * inch, inch), fillcolor="white")
    stamped = np.asarray(scan) * (np.asarray(stamp) / 255)
    read = " ".join(words(Image.fromarray(stamped.astype(np.uint8))))
    assert read == " ".join([*lines, "Payment overdue"])


def test_pale_print_beside_black_is_read(sheet, words):
    sheet.write(4, "Registered office, Bristol", color=(0.68, 0.68, 0.68))
    assert words(sheet.scan()) == ["Registered", "office,", "Bristol"]


def test_check_boxes_and_radio_buttons_are_marked_or_empty(sheet, words):
    side, draw = sheet.size, sheet.page
    for line, label in enumerate(["Tea", "Coffee", "Water", "Juice", "Morning", "Evening"], 2):
        sheet.write(line, label, 40 + 1.7 * side)
        top = sheet.baseline(line) - 0.85 * side
        box = pymupdf.Rect(40, top, 40 + side, top + side)
        (draw.draw_oval if label.endswith("ing") else draw.draw_rect)(box, width=0.7)
        if label == "Coffee":
            # A tick by hand leaves its box.
            tick = [(0.2, 0.5), (0.45, 0.85), (1.2, -0.25)]
            draw.draw_polyline([(box.x0 + x * side, box.y0 + y * side) for x, y in tick], width=1)
        elif label == "Juice":
            draw.draw_rect(box, fill=(0, 0, 0))
        elif label == "Evening":
            draw.draw_circle((box.tl + box.br) / 2, 0.27 * side, fill=(0, 0, 0))
    expected = "[_] Tea [x] Coffee [_] Water [x] Juice [_] Morning [x] Evening"
    assert " ".join(words(sheet.scan())) == expected


def test_a_round_or_square_letter_is_no_check_box(sheet, words):
    sheet.write(3, "ROOM FOR DOGS", fontname="helv", fontsize=30)
    sheet.write(5, "Blood groups O and D were tested, and then O again.")
    assert not [word for word in words(sheet.scan()) if "[" in word]


@pytest.mark.parametrize("kind", ["cells", "teeth", "boxes"])
def test_characters_in_a_comb_make_words(sheet, words, kind):
    text, pitch = "MARSH 73924  ", 1.6 * sheet.size
    sheet.write(2, "Member")
    bottom = sheet.baseline(2) + 0.45 * sheet.size
    top = bottom - (0.6 if kind == "teeth" else 1.6) * sheet.size
    for index, character in enumerate(text):
        left = 130 + index * pitch
        sheet.write(2, character, left + 0.35 * sheet.size)
        right = left + (0.88 if kind == "boxes" else 1) * pitch
        corners = [(left, top), (left, bottom), (right, bottom), (right, top)]
        sheet.page.draw_polyline(corners, width=0.6, closePath=kind != "teeth")
    assert words(sheet.scan()) == ["Member", "MARSH", "73924"]


@pytest.mark.parametrize("leader", [".", ". ", "-"])
def test_leaders_are_not_read(sheet, words, leader):
    entries = [["Sowing", "7"], ["Pruning", "38"], ["Harvest", "112"]]
    for line, (title, number) in enumerate(entries, 2):
        start = sheet.write(line, f"{title} ")
        count = int((390 - start) / pymupdf.get_text_length(leader, sheet.font, sheet.size))
        sheet.write(line, leader * count, start)
        sheet.write(line, number, 394)
    assert sorted(words(sheet.scan())) == cells(entries)


def test_signs_points_lone_dashes_and_lone_characters_are_kept(sheet, words):
    rows = [["North", "-7", "7.3", "C"], ["South", "-", "-1.15", "0"], ["West", "-0.7", "-", "S"]]
    rows.append(["Centre", "11", "1", "111"])
    for line, row in enumerate(rows, 2):
        sheet.row(line, row)
    read = [word.replace("\N{EN DASH}", "-") for word in words(sheet.scan())]
    assert sorted(read) == cells(rows)


def test_a_capital_i_is_no_bar_and_a_bar_is_no_i(words):
    sheet = Sheet("helv", 11, 300)
    lines = ["I hope that I can come, and I will write if I cannot.", "Home | News | Contact"]
    for line, text in enumerate(lines, 1):
        sheet.write(line, text)
    assert " ".join(words(sheet.scan())) == " ".join(lines)


@pytest.mark.parametrize("turn", [90, 270])
def test_a_sideways_block_is_read_line_by_line(sheet, tmp_path, turn):
    lines = ["Keep this ticket.", "Valid until Sunday.", "Number 48213"]
    for line in range(1, 5):
        sheet.write(line, INTRODUCTION[4 * line :])
    place = 200, 300 if turn == 90 else 160
    sheet.page.insert_text(place, lines, fontname=sheet.font, fontsize=sheet.size, rotate=turn)
    found = typeset.read(sheet.scan(), tmp_path, installed=["eng"], extent="words").recognition
    assert found.text.splitlines()[-3:] == lines


def test_heavy_headlines_and_drop_capitals_are_read(words):
    sheet = Sheet("tiro", 9, 300)
    sheet.write(5, "WORK BEGINS", fontname="hebo", fontsize=56)
    sheet.write(8.3, "L", fontsize=47)
    lines = [
        "ast winter the council voted to rebuild the bridge,",
        "and the first stones were laid",
    ]
    for line, text in zip((7, 7.6, 8.2), [*lines, "before the end of the spring."], strict=True):
        sheet.write(line, text, 72)
    assert " ".join(words(sheet.scan())).startswith("WORK BEGINS Last winter the council")


def dotted(lines, pitch=5):
    """Letters of seven rows of dots, which do not touch."""
    page = pymupdf.open().new_page(width=190, height=20 * len(lines) + 30)
    page.insert_text((12, 24), lines, fontname="cour", fontsize=12, lineheight=1.6)
    dots = np.asarray(typeset.drawn(page, 100)) < 170
    image = np.full(np.array(dots.shape) * pitch, 240, np.uint8)
    for y, x in np.argwhere(dots).tolist():
        cv2.circle(image, (x * pitch, y * pitch), 1, 40, cv2.FILLED)
    return Image.fromarray(image).filter(ImageFilter.GaussianBlur(0.6))


@pytest.mark.parametrize("recognizer", ["tesseract", "auto"])
def test_dotted_print_is_read_or_flagged(tmp_path, recognizer):
    lines = ["GOODS RECEIVED NOTE", "TIMBER 46 LENGTHS", "TOTAL 327.95"]
    dotted(lines).save(path := tmp_path / "page.png")
    page = result(path, recognizer, ["eng"])
    is_right = page.raw.split() == " ".join(lines).split()
    assert "TOTAL" in page.raw
    assert is_right or (recognizer == "tesseract" and page.status == pb.PAGE_STATUS_SUSPECT)
