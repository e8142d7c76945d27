"""In the PDF of a scan, a correction lies where it was made."""

import pymupdf
import pytest

from tests.server.document.export.sessions import exported, read
from tests.support import paper
from tests.support.pages import encode
from tests.support.pdf_readers import texts


async def placed(session):
    [page] = pymupdf.open(stream=await exported(session))
    return [(text, round(left), round(top)) for left, top, _, _, text, *_ in page.get_text("words")]


@pytest.mark.slow
async def test_a_cell_whose_value_stands_in_other_rows_changes_in_its_own(client, corpus):
    report = pymupdf.open(corpus / "documents/table-warn-report.pdf")
    session = await read(client, encode(paper.image_of(report[0], 300), dpi=(300, 300)))
    [page] = [page async for page in session.results()]
    index, table = max(enumerate(page.blocks), key=lambda pair: len(pair[1].rows))
    cells = [cell.text for row in table.rows for cell in row]
    dates = [text for text in cells if text.count("/") == 2 and " " not in text]
    value = max(dates, key=dates.count)
    cell = [at for at, text in enumerate(cells) if text == value][1]
    before = await placed(session)
    await session.correct(1, value, "11/11/2011", place=(index, cell))
    above = " ".join([*(block.text for block in page.blocks[:index]), *cells[:cell]]).split()
    _, left, top = [word for word in before if word[0] == value][above.count(value)]
    assert await placed(session) == [
        ("11/11/2011", left, top) if word == (value, left, top) else word for word in before
    ]


async def test_added_words_stand_apart_and_an_added_paragraph_is_in_the_margin(client, program):
    program("pdftotext")
    session = await read(client, encode(paper.sheet("Note", paper.BODY), dpi=(150, 150)))
    await session.correct(1, "garden tools", "garden rakes and other tools")
    await session.correct(1, "The carrier", "Tomorrow The carrier")
    await session.correct(1, "", "Checked against the delivery book.")
    expected = (await exported(session, "txt")).decode().split()
    assert list(texts(await exported(session)).values()) == [[expected]] * 4
    assert all(top > 0.95 * 595 for _, _, top in (await placed(session))[-5:])
