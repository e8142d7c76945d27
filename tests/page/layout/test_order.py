"""The order of a page's text, its line breaks, and that none of it is lost."""

import random
from collections import Counter

import pytest

from pagestream_page.geometry import Rect, Word
from pagestream_page.layout import model
from pagestream_page.layout.regions import region_of
from pagestream_server.document.export import markdown
from tests.page.layout.sheet import STORY, Sheet, tables


def text_of(page):
    return " ".join(block.text for block in page.blocks).split()


def flat(*columns):
    return " ".join(line for column in columns for line in column).split()


@pytest.mark.parametrize("gutter_ems", [1, 6], ids=["newspaper", "spread"])
def test_lines_that_were_read_across_a_gutter_are_parted(sheet, gutter_ems):
    columns = [sheet.wrapped(name, 140, 20) for name in ("One", "Two", "Three")]
    places = [40 + n * (140 + gutter_ems * sheet.size) for n in range(3)]
    sheet.table(150, places, zip(*columns, strict=True), step=1.2)
    page = sheet.read()
    assert text_of(page) == flat(*columns)
    assert not tables(page)


def test_columns_in_a_frame_of_rules_are_no_table(sheet):
    columns = [sheet.wrapped(name, 220, 18) for name in ("One", "Two")]
    sheet.write(70, 130, "Harbour news", size=22)
    for left, lines in zip((60, 305), columns, strict=True):
        sheet.stack(left, 160, lines)
    for y in 100, 142, 400:
        sheet.rule(50, y, 540, y)
    for x, top in (50, 100), (295, 142), (540, 100):
        sheet.rule(x, top, x, 400)
    page = sheet.read()
    assert text_of(page) == flat(["Harbour news"], *columns)
    assert not tables(page)


def test_white_across_both_columns_does_not_cut_them_but_a_headline_does(sheet):
    parts = [sheet.wrapped(name, 220, 6) for name in ("One", "Two", "Three", "Four", "Five", "Six")]
    places = (60, 100), (60, 210), (305, 100), (305, 210), (60, 400), (305, 400)
    for place, lines in zip(places, parts, strict=True):
        sheet.stack(*place, lines)
    sheet.write(160, 360, "A record year for the herring", size=22)
    assert text_of(sheet.read()) == flat(*parts[:4], ["A record year for the herring"], *parts[4:])


def test_a_quote_between_the_columns_comes_after_them(sheet):
    columns = []
    for name, left, inset in ("One", 60, 60), ("Two", 305, 385):
        top, narrow, foot = (
            sheet.wrapped(n, w, 8) for n, w in ((name, 220), ("and", 140), ("but", 220))
        )
        for number, (x, lines) in enumerate([(left, top), (inset, narrow), (left, foot)]):
            sheet.stack(x, 100 + number * 8 * 1.3 * sheet.size, lines)
        columns += [top, narrow, foot]
    quote = ["Thicker than", "any other year"]
    for number, line in enumerate(quote):
        sheet.write(235, 100 + 11 * 1.3 * sheet.size + 20 * number, line, size=17)
    assert text_of(sheet.read()) == flat(*columns, quote)


def test_addresses_side_by_side_stay_whole_and_keep_their_lines(sheet):
    addresses = [
        ["Bill to:", "Anna Berg", "12 Mill Lane", "Leeds LS1 4AP"],
        ["Ship to:", "Petrel Stores", "Hafenweg 3", "24103 Kiel"],
    ]
    sheet.table(150, (60, 330), zip(*addresses, strict=True), step=1.3)
    sheet.stack(60, 260, prose := sheet.wrapped("The", 460, 4))
    page = sheet.read()
    assert [block.text for block in page.blocks] == [*map("\n".join, addresses), " ".join(prose)]
    assert "Anna Berg  \n12 Mill Lane" in markdown.render(page.blocks)


def test_the_values_of_a_form_stay_beside_their_names(sheet):
    fields = [("Vessel:", "Petrel of Wick"), ("Master:", "John Tulloch"), ("Cargo:", "Salt fish")]
    for number, (name, value) in enumerate(fields):
        sheet.write(60, 200 + 14 * number, name)
        sheet.write(200, 200 + 14 * number, value)
    assert text_of(sheet.read()) == flat(*fields)


def test_a_receipt_on_a_whole_sheet_is_read_row_by_row(sheet):
    rows = [["Harbour Stores", ""], ["12 Mill Lane", ""], ["Till 4", ""]]
    for number in range(6):
        rows += [[f"Article {number}", f"{number}.95"], [f"Code 50{number}", ""]]
    for number, (name, price) in enumerate(rows):
        sheet.write(200, 100 + 15 * number, name)
        if price:
            sheet.write(340, 100 + 15 * number, price)
    assert [block.text for block in sheet.read().blocks] == [" ".join(row).strip() for row in rows]


def test_a_headline_in_a_picture_is_a_heading(sheet):
    sheet.picture(50, 60, 540, 300)
    sheet.write(70, 120, "Herring are back", size=30)
    sheet.stack(60, 330, sheet.wrapped("The", 460, 8))
    assert "# Herring are back" in markdown.render(sheet.read().blocks)


@pytest.mark.parametrize("step", [16, -16], ids=["up", "down"])
def test_sideways_lines_are_one_block_in_their_own_order(sheet, step):
    sheet.stack(60, 100, sheet.wrapped("The", 460, 5))
    lines = ["Show this slip at the harbour gate.", "Berth seven.", "Valid until Friday night."]
    for number, line in enumerate(lines):
        box = Rect(0, -sheet.width(line), 10, 0).moved(400 + step * number, 600)
        sheet.lines.append([Word(line, box.scaled(sheet.scale), 0.97)])
    assert sheet.read().blocks[-1].text == " ".join(lines)


def test_a_page_of_a_book_needs_no_layout_model(sheet, monkeypatch):
    monkeypatch.setattr(model, "regions", None)
    sheet.stack(80, 100, lines := sheet.wrapped("The", 400, 40))
    assert [block.text for block in sheet.read().blocks] == [" ".join(lines)]


def test_line_numbers_are_in_a_block_without_text(sheet):
    lines = sheet.wrapped("The", 400, 12)
    sheet.table(100, (-70, 90), [(str(n), line) for n, line in enumerate(lines, 21)], step=1.3)
    page = sheet.read()
    assert markdown.render(page.blocks) == " ".join(lines)
    numbers = [
        w.text for line in page.lines for w in line.words if line.block == len(page.blocks) - 1
    ]
    assert (page.blocks[-1].label, numbers) == ("line_numbers", [str(n) for n in range(21, 33)])


def jumble(seed):
    """Scraps of prose, tables, dirt, rules and pictures, all over each other."""
    chance, sheet = random.Random(seed), Sheet()
    scraps = [*STORY.split()[:9], "Total", "12.50", "7", "1999", "-", "|", "(3)", "x=2", "Name:"]
    for _ in range(chance.randint(1, 7)):
        left, top = chance.uniform(20, 350), chance.uniform(30, 650)
        places = sorted(left + chance.uniform(0, 200) for _ in range(chance.randint(1, 5)))
        step, count = chance.uniform(6, 22), chance.randint(1, 8)
        for y in (top + step * number for number in range(count)):
            for x in places:
                text = " ".join(chance.choices(scraps, k=chance.choice([0, 1, 1, 1, 2, 6])))
                size = chance.choice([10, 10, 10, 10, 7, 24])
                sheet.write(x, y, text, size=size, confidence=chance.random())
        box = left - 4, top - 10, left + 230, top + step * count
        if chance.random() < 0.3:
            sheet.picture(*box)
        if chance.random() < 0.5:
            for x in places:
                sheet.rule(x - 3, box[1], x - 3, box[3])
            for y in (
                box[1] + step * number for number in range(0, count + 1, chance.randint(1, 3))
            ):
                sheet.rule(chance.choice([box[0], *places]), y, box[2], y)
    return sheet


def assert_nothing_is_lost(sheet):
    page = sheet.read()

    def letters(words):
        return Counter(filter(str.isalpha, "".join(word.text for word in words)))

    kept = [(page.blocks[line.block], word) for line in page.lines for word in line.words]
    read = [word for line in sheet.lines for word in line]
    assert (len(kept), letters(word for _, word in kept)) == (len(read), letters(read))
    for block, word in kept:
        is_untranscribed = block.label in ("formula", "line_numbers") and not block.text
        assert is_untranscribed or word.text.rstrip("-") in block.text


@pytest.mark.parametrize("seed", range(60))
def test_every_word_that_was_read_is_in_one_block(seed, monkeypatch):
    def any_regions(page, words):
        """What the layout model says does not matter, so it says anything, and quickly."""
        chance, kinds = random.Random(seed), ["text", "table", "picture", "formula", "page-header"]
        bands = {}
        for word in words:
            bands.setdefault(word.box.top // 120, []).append(word)
        return [region_of(chance.choice(kinds), band) for band in list(bands.values())[1:]]

    monkeypatch.setattr(model, "regions", any_regions)
    assert_nothing_is_lost(jumble(seed))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60, 66))
def test_the_layout_model_loses_no_word_either(seed):
    assert_nothing_is_lost(jumble(seed))
