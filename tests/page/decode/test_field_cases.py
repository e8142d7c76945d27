"""PDFs of the kinds that trip other tools up, from their text layers."""

import itertools

import pymupdf
import pytest

from pagestream import InputError
from pagestream_page.layout import model
from pagestream_server.document.export import markdown
from pagestream_server.workers import jobs
from tests.bench.tables import table_page
from tests.page.sheets import PROSE, prepare, typeset
from tests.support import field_cases as cases
from tests.support.waiting import collect

HEBREW = "\u05e9\u05dc\u05d5\u05dd", "\u05e2\u05d5\u05dc\u05dd", "\u05e1\u05e4\u05e8"
ARABIC = "\u0643\u062a\u0627\u0628", "\u0627\u0644\u0633\u0644\u0627\u0645", "\u0628\u064a\u062a"


@pytest.fixture
def read(saved):
    def content(document):
        return prepare(saved(document.tobytes()), text_layer=True).page.content

    return content


def text_of(content):
    return markdown.render(content.blocks)


def html(source):
    document = pymupdf.open()
    document.new_page().insert_htmlbox((70, 150, 520, 700), source)
    return document


async def served(app, path):
    async with await app.client.open(text_layer="auto") as session:
        await session.push(path)
        await session.finish()
        assert {(p.source, p.status) async for p in session.pages()} == {("text_layer", "ok")}
        return await session.markdown()


@pytest.mark.parametrize("name", cases.RIGHT)
async def test_a_case_gives_its_right_result(app, field_cases, name):
    cases.check(name, await served(app, field_cases / f"{name}.pdf"))


@pytest.mark.parametrize(("name", "at"), [("rtl-numbers", 1), ("vertical-japanese", 3)])
async def test_other_directions_give_their_exact_texts(app, field_cases, name, at):
    lines = (field_cases / "README.md").read_text().split("```")[at].strip().splitlines()
    text = await served(app, field_cases / f"{name}.pdf")
    assert "".join(text.split()) == "".join("".join(lines).split())
    assert all(line in text for line in lines)


@pytest.mark.parametrize(("name", "cause"), [("portfolio", "2 embedded files"), ("xfa", "XFA")])
async def test_a_pdf_whose_page_is_not_its_content_is_refused(app, field_cases, name, cause):
    async with await app.client.open() as session:
        with pytest.raises(InputError, match=cause):
            await session.push(field_cases / f"{name}-silent.pdf")


async def test_an_attachment_or_a_static_xfa_form_is_no_reason_to_refuse(app):
    document = typeset(PROSE)
    document.embfile_add("invoice.xml", b"<a/>")
    document.xref_set_key(document.pdf_catalog(), "AcroForm", "<</Fields[]/XFA[(a)(b)]>>")
    assert PROSE.strip() in await served(app, document.tobytes())


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("3 x 10<sup>-12</sup> of H<sub>2</sub>O", "3 x 10\u207b\xb9\xb2 of H\u2082O"),
        ("2<sup>N</sup> or 2<sup>N+1</sup> on the 4<sup>th</sup>", "2^N or 2^(N+1) on the 4th"),
        (
            "pay <s>10</s>12 by <s>1 *May</s> and <u>not</u> ~~later~~",
            "pay ~~10~~12 by ~~1 \\*May~~ and not \\~\\~later\\~\\~",
        ),
        ("all the staff will see 1100 books", "all the staff will see 1100 books"),
    ],
)
def test_raised_lowered_and_struck_letters(read, source, text):
    assert text_of(read(html(f"<p>{PROSE}</p><p>{source}</p>"))).endswith(text)


def test_an_annotation_strikes_out_too(read):
    document = typeset(PROSE * 3 + "Signed by Rumpelstiltskin today.")
    page = document[0]
    page.add_strikeout_annot(page.search_for("Rumpelstiltskin"))
    assert text_of(read(document)).endswith("by ~~Rumpelstiltskin~~ today.")


def test_a_line_that_runs_through_a_label_strikes_nothing(read):
    document = typeset(PROSE * 3)
    document[0].insert_text((200, 603), "Budget")
    document[0].draw_line((70, 600), (520, 600))
    assert "~~" not in text_of(read(document))


@pytest.mark.parametrize(("one", "two", "three"), [HEBREW, ARABIC], ids=["hebrew", "arabic"])
def test_lines_from_the_right_keep_their_numbers_and_latin_words(read, one, two, three):
    line = f"{one} 3.5 {two} New York ({three}) 2019, {one} {two} {three}."
    drawn = f".{three[::-1]} {two[::-1]} {one[::-1]} ,2019 ({three[::-1]}) New York "
    drawn += f"{two[::-1]} 3.5 {one[::-1]}"
    document = pymupdf.open()
    writer = pymupdf.TextWriter((page := document.new_page()).rect)
    writer.append((150, 300), drawn, fontsize=14)
    writer.write_text(page)
    (block,) = read(document).blocks
    assert block.text == line
    assert block.box.left == pytest.approx(150 / 595, abs=0.01)


def test_columns_of_single_characters_are_read_down_and_from_the_right(read):
    columns = ["\u6e2f\u52a1\u957f\u628a\u6bcf\u4e00\u8258\u8239", "\u540d\u5b57\u548c\u8d27\u7269"]
    page = (document := pymupdf.open()).new_page()
    for across, column in enumerate(columns):
        for down, letter in enumerate(column):
            place = 450 - 22 * across, 200 + 14 * down
            page.insert_text(place, letter, fontname="china-s", fontsize=14)
    (block,) = read(document).blocks
    assert block.text == "".join(columns)
    assert 0.7 < block.box.left < block.box.right < 0.8
    assert 0.2 < block.box.top < block.box.bottom < 0.37


def test_a_level_watermark_and_a_shadow_leave_the_text_alone(read):
    document = typeset(PROSE * 6)
    box = pymupdf.Rect(document[0].get_text("blocks")[0][:4])
    document[0].insert_text((120, box.y0 + 70), "COPY ONLY", fontsize=60, color=0.85, overlay=False)
    for shift in (0, 0.8):
        document[0].insert_text((70 + shift, 600 + shift), "Keep it dry.", fontsize=11)
    assert text_of(read(document)) == f"{(PROSE * 6).strip()}\n\nKeep it dry.\n\nCOPY ONLY"


def lines_with_numbers(lines, left, step=1):
    page = (document := pymupdf.open()).new_page()
    for number, line in enumerate(lines, 1):
        page.insert_text((90, 130 + 16 * number), line, fontname="tiro")
        if number % step == 0:
            page.insert_text((left, 130 + 16 * number), str(number + 20), fontsize=9)
    return document


@pytest.mark.parametrize(("left", "step"), [(60, 1), (60, 5), (540, 1)])
def test_line_numbers_are_left_out(read, left, step):
    lines = ["and the pilots copied the names of all the ships into the harbour book at dawn"] * 16
    assert text_of(read(lines_with_numbers(lines, left, step))) == " ".join(lines)


def test_the_numbers_of_a_list_stay(read):
    items = ["Copy the names of all the ships into the harbour book at dawn."] * 8
    text = text_of(read(lines_with_numbers(items, 60)))
    assert all(str(number) in text for number in range(21, 29))


def test_a_neighbouring_page_says_how_a_broken_word_is_spelt(read):
    document = pymupdf.open()
    broken = [f"{PROSE[:60]} the stone-", f"built {PROSE[:60]} long-", "er quay."]
    document.new_page().insert_text((70, 300), broken, fontname="tiro")
    document.new_page().insert_text((70, 300), "The quay is stone-built.")
    text = text_of(read(document))
    assert "stone-built" in text
    assert "longer quay" in text


@pytest.mark.parametrize("rules", ["lines", "cells", "none"])
def test_a_long_table_is_read_whole_without_the_layout_model(read, monkeypatch, rules):
    monkeypatch.setattr(model, "regions", None)
    document, rows = table_page(1000, rules)
    (table,) = read(document).blocks
    assert [[cell.text for cell in row.cells] for row in table.rows] == rows


def test_the_price_list_of_2000_cells_is_read(read, default_cases):
    document = pymupdf.open(default_cases / "table-2000-cells.pdf")
    (table,) = read(document).blocks
    cells = itertools.chain.from_iterable(row.cells for row in table.rows)
    assert [cell.text for cell in cells] == document[0].get_text().split()


@pytest.mark.slow
async def test_a_page_whose_layer_takes_too_long_goes_to_the_engine(app, monkeypatch, caplog):
    monkeypatch.setattr(jobs, "_LAYER_SHARE", 1e-5)
    document, _ = table_page(5000, "cells")
    (result,) = await collect(app.client.read(document.tobytes(), text_layer="auto"))
    assert (result.source, result.status) == ("model", "ok")
    assert "without its text layer" in caplog.text


def test_labels_outside_a_long_tables_rules_stay_with_their_rows(read):
    document, rows = table_page(250, "lines")
    for number, row in enumerate(rows):
        row.insert(0, f"No{number}")
        document[0].insert_text((10, 37.5 + 10 * number), row[0], fontsize=7)
    (table,) = read(document).blocks
    assert [[cell.text for cell in row.cells] for row in table.rows] == rows


def test_a_word_under_itself_in_another_size_is_no_double(read):
    document = typeset(PROSE * 3)
    for size in (10, 11, 12):
        document[0].insert_text((70, 50 * size), "Total", fontsize=size)
    assert text_of(read(document)).count("Total") == 3
