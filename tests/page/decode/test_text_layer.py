import pymupdf
import pytest

from tests.page.sheets import PROSE, prepare, scan, typeset
from tests.support import pages

CELLS = [["Vessel", "Cargo", "Tons"]] + [
    [name, cargo, str(90 + 37 * row)]
    for row, (name, cargo) in enumerate(
        [("Petrel", "Coal"), ("Anna", "Salt"), ("Tern", "Timber"), ("Hope", "Grain")]
    )
]


def report():
    document = pymupdf.open()
    page = document.new_page()

    def write(top, text, size=11, font="tiro", left=70):
        page.insert_text((left, top), text, fontsize=size, fontname=font)

    write(40, "Harbour Board, annual report", 9)
    write(110, "2.1 Arrivals", 16, "tibo")
    page.insert_textbox((70, 130, 525, 230), PROSE * 2, fontsize=11, fontname="tiro")
    write(250, "The pilots were well-paid, and in the winter months they asked for consider-")
    write(264, "able sums, although the masters thought that they were already too well-")
    write(278, "paid for such work.")
    for row, cells in enumerate(CELLS):
        for column, cell in enumerate(cells):
            left, top = 70 + 150 * column, 320 + 22 * row
            page.draw_rect((left, top, left + 150, top + 22))
            write(top + 15, cell, left=left + 6)
    page.insert_image((70, 470, 270, 620), stream=pages.printed(1), keep_proportion=False)
    write(750, "1 The book for the year before was lost in the fire at the Custom House.", 8)
    write(800, "17", left=290)
    return document


def blocks(saved, document, **treatment):
    prepared = prepare(saved(document.tobytes()), text_layer=True, **treatment)
    assert prepared.page.born_digital
    assert prepared.image is None
    return prepared.page.content.blocks


def edges(block):
    return block.box.left, block.box.top, block.box.right, block.box.bottom


def test_a_page_gives_labelled_blocks_in_order(saved):
    found = blocks(saved, report())
    labels = "header title text text table image page_footnote page_number"
    assert [block.label for block in found] == labels.split()
    _, title, prose, hyphened, table, image, _, number = found
    assert (title.text, title.level, number.text) == ("2.1 Arrivals", 3, "17")
    assert prose.text == (PROSE * 2).strip()
    assert "considerable sums" in hyphened.text
    assert "too well-paid for" in hyphened.text
    assert [[cell.text for cell in row.cells] for row in table.rows] == CELLS
    assert edges(image) == pytest.approx((70 / 595, 470 / 842, 270 / 595, 620 / 842), abs=0.02)


def test_columns_are_read_one_after_the_other(saved):
    document = pymupdf.open()
    page = document.new_page()
    for name, left, top in (
        ("Four", 310, 400),
        ("Two", 60, 400),
        ("Three", 310, 80),
        ("One", 60, 80),
    ):
        box = left, top, left + 225, top + 310
        page.insert_textbox(box, f"{name}. {PROSE * 4}", fontsize=11, fontname="tiro")
    text = " ".join(block.text for block in blocks(saved, document))
    assert text == " ".join(f"{n}. {PROSE * 4}".strip() for n in ("One", "Two", "Three", "Four"))


@pytest.mark.parametrize(("content", "rotate"), [(0, 90), (90, 90), (180, 0)])
def test_boxes_are_in_the_upright_page(saved, content, rotate):
    (upright,) = blocks(saved, typeset(PROSE))
    document = pymupdf.open()
    page = document.new_page(-1, *((842, 595) if content == 90 else (595, 842)))
    page.show_pdf_page(page.rect, typeset(PROSE), rotate=content)
    page.set_rotation(rotate)
    (block,) = blocks(saved, document)
    assert block.text == upright.text
    assert edges(block) == pytest.approx(edges(upright), abs=0.005)


def test_boxes_follow_a_given_rotation(saved):
    left, top, right, bottom = edges(*blocks(saved, typeset(PROSE)))
    turned = edges(*blocks(saved, typeset(PROSE), rotation=90))
    assert turned == pytest.approx((1 - bottom, left, 1 - top, right), abs=0.001)


def test_words_that_cannot_be_seen_are_left_out(saved):
    document = typeset(PROSE * 4 + "Signed by Rumpelstiltskin today.")
    page = document[0]
    page.draw_rect(page.search_for("Rumpelstiltskin")[0], fill=0)
    page.insert_text((70, 600), "white lie", color=(1, 1, 1))
    page.insert_text((70, 92), "unseen", render_mode=3)
    text = " ".join(block.text for block in blocks(saved, document))
    assert text == PROSE * 4 + "Signed by today."


def test_a_lone_line_in_the_middle_is_no_footer(saved):
    (block,) = blocks(saved, pymupdf.open(stream=pages.pdf(["The tide rose at dawn."])))
    assert block.label == "text"


def test_lines_of_chinese_join_without_a_space(saved):
    lines = ["港务长把每一艘进港船只的名字和货物都记在", "一本册子里，每天早上都有人来抄写。"]  # noqa: RUF001
    document = pymupdf.open()
    document.new_page().insert_text((70, 300), lines, fontname="china-s")
    assert [block.text for block in blocks(saved, document)] == ["".join(lines)]


def test_the_layer_is_used_only_when_asked_for(saved):
    prepared = prepare(saved(typeset().tobytes()))
    assert prepared.image
    assert (prepared.page.born_digital, prepared.page.content) == (True, None)


def _under_a_scan(document, box=(0, 0, 595, 842)):
    document[0].insert_image(box, stream=pages.encode(scan().reduce(2)), overlay=False)
    return document


def _remapped(font, shift):
    """The page looks right, but its font names the wrong letter for each glyph."""
    document = typeset(font=font)
    table = document.get_new_xref()
    document.update_object(table, "<<>>")
    document.update_stream(
        table,
        b"1 begincodespacerange <00> <ff> endcodespacerange "
        b"1 beginbfrange <41> <7a> <%04x> endbfrange" % (0x41 + shift),
    )
    document.xref_set_key(document[0].get_fonts()[0][0], "ToUnicode", f"{table} 0 R")
    return document


def _outlined(text):
    """Its letters are shapes, as a print shop makes them. Only the stamp on it is text."""
    drawing = pymupdf.open(stream=typeset(text)[0].get_svg_image().encode(), filetype="svg")
    document = pymupdf.open(stream=drawing.convert_to_pdf())
    document[0].insert_text((70, 800), "Exhibit 12, page 4")
    return document


UNTRUSTED = {
    "outlined letters": lambda: _outlined(PROSE),
    "a hidden OCR layer": lambda: _under_a_scan(typeset(render_mode=3)),
    "a stamped scan": lambda: _under_a_scan(typeset("Exhibit 12")),
    "a small scan with a caption": lambda: _under_a_scan(typeset("Receipt"), (70, 99, 370, 520)),
    "white text": lambda: typeset(color=(1, 1, 1)),
    "shifted letters": lambda: _remapped("tiro", 3),
    "shifted typewriter letters": lambda: _remapped("cour", 1),
    "private characters": lambda: _remapped("tiro", 0xE000),
    "a wrong code page": lambda: _remapped("tiro", 0x7F),
}


@pytest.mark.parametrize("kind", UNTRUSTED)
def test_a_layer_that_does_not_say_what_the_page_shows_is_not_used(saved, kind):
    page = prepare(saved(UNTRUSTED[kind]().tobytes()), text_layer=True, rotation=0).page
    assert (page.born_digital, page.content) == (False, None)


def _table_rows(prepared):
    (table,) = [block for block in prepared.page.content.blocks if block.rows]
    return [[cell.text for cell in row.cells] for row in table.rows]


def test_no_two_rows_of_a_long_table_are_merged(default_cases, tmp_path):
    path = default_cases / "table-25-rows.pdf"
    printed = pymupdf.open(path)[0].get_text().split()
    rows = _table_rows(prepare(path, folder=tmp_path, text_layer=True))
    assert rows == [printed[at : at + 10] for at in range(0, 250, 10)]


@pytest.mark.parametrize(("count", "pitch"), [(12, 60), (31, 24), (58, 13)])
def test_each_row_stands_alone_at_any_pitch(saved, count, pitch):
    rows = [["Item", "Count", "Price", "Total"]]
    rows += [[f"Bolt{n}", str(n + 3), f"{n}.25", f"{7 * n}.50"] for n in range(1, count)]
    page = (document := pymupdf.open()).new_page()
    for down, row in enumerate(rows):
        for across, text in enumerate(row):
            left, top = 50 + 120 * across, 40 + pitch * down
            page.draw_rect((left, top, left + 120, top + pitch), width=0.4)
            page.insert_text((left + 3, top + pitch - 3), text, fontsize=8)
    assert _table_rows(prepare(saved(document.tobytes()), text_layer=True)) == rows
