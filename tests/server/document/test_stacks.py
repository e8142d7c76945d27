"""Stacks as people feed them, through the real server: labels, separators and corrections."""

import pymupdf
import pytest
from PIL import Image, ImageDraw

from tests.support import pages, paper
from tests.support.engines import tesseract
from tests.support.local_server import running
from tests.support.waiting import collect


@pytest.fixture(scope="module")
async def client(tmp_path_factory):
    async with running(tmp_path_factory.mktemp("stacks"), tesseract()) as app:
        yield app.client


def stack(sides):
    """`t` is a page that was born digital, and `_` a blank one."""
    return pages.pdf(
        f"Some words on sheet {number}" if side == "t" else ""
        for number, side in enumerate(sides.replace(" ", ""), 1)
    )


async def read(client, name, files):
    await collect(client.read(files, name))
    return client.session(name)


async def bounds(session, rule):
    return [(d.pages[0], d.pages[-1]) async for d in session.documents(rule)]


async def test_a_photograph_and_a_ticket_with_labels_are_documents(client, default_cases):
    session = await read(client, "labelled", default_cases / "labelled-pages.pdf")
    found = [(d.barcode, len(d.pages)) async for d in session.documents("barcode")]
    assert found == [(f"ASN0000{number}", 1) for number in range(1, 5)]


def labelled(code, draw=None, title="", body=""):
    sheet = paper.with_barcode(paper.sheet(title, body), code, at=(250, 500))
    if draw:
        draw(ImageDraw.Draw(sheet))
    return pages.encode(sheet, dpi=(paper.DPI,) * 2)


async def test_only_a_sheet_with_nothing_else_on_it_is_left_out(client):
    def signature(top):
        points = [(260, top), (300, top + 50), (330, top), (390, top + 40), (470, top + 10)]
        return lambda draw: draw.line(points, 0, 4)

    kept = [
        labelled("A1", signature(1000)),
        labelled("A2", signature(700)),
        labelled("A3", lambda draw: draw.ellipse((300, 150, 420, 270), 90)),
        labelled("PATCHT", title="Paid 40"),
    ]
    separators = [
        labelled("A5"),
        await client.separator_sheet("A6"),
        labelled("PATCHT", title="Separator sheet", body="Put this between two documents."),
    ]
    last = stack("t")
    session = await read(client, "sheets", [*kept, *separators, last])
    assert await bounds(session, "barcode") == [(1, 1), (2, 2), (3, 3), (4, 4), (8, 8)]


async def test_a_separator_that_was_scanned_askew_on_tinted_paper_is_left_out(client):
    printed = pymupdf.open(stream=await client.separator_sheet("BOX-17"))[0]
    scan = paper.image_of(printed).rotate(2, Image.Resampling.BICUBIC, fillcolor=255)
    file = pages.encode(scan.point(lambda shade: 20 + shade * 0.8), "JPEG", dpi=(paper.DPI,) * 2)
    session = await read(client, "askew", [file, stack("t")])
    assert [(d.barcode, d.pages) async for d in session.documents("barcode")] == [
        ("BOX-17", range(2, 3))
    ]


async def test_one_letter_with_blank_backs_is_one_document_with_a_doubt(client, default_cases):
    session = await read(client, "letter", default_cases / "duplex-one-letter.pdf")
    [letter] = await collect(session.documents("blank"))
    [doubt] = letter.doubts
    assert "cannot tell" in doubt
    assert "blank:simplex" in doubt
    assert [d.doubts async for d in session.documents("blank:simplex")] == [[], [], []]


@pytest.mark.slow
async def test_a_doubled_separator_does_not_make_a_stack_duplex(client, default_cases):
    session = await read(client, "doubled", default_cases / "doubled-separator.pdf")
    assert await bounds(session, "blank") == [(1, 2), (5, 5), (7, 7), (9, 9), (11, 11)]


async def test_each_file_has_its_own_sides(client):
    session = await read(client, "two", [stack("t_t"), stack("__ t_ t_ __ t_")])
    assert await bounds(session, "blank") == [(1, 1), (3, 3), (6, 9), (12, 13)]


async def test_a_separator_that_is_excluded_still_separates(client):
    session = await read(client, "excluded", stack("t_tt_t_tt"))
    await session.exclude([2, 5, 6])
    assert await bounds(session, "blank") == [(1, 1), (2, 3), (5, 6)]
    await session.split("blank", join=[3])
    assert await bounds(session, None) == [(1, 3), (5, 6)]

    session = await read(client, "coded", [stack("t"), labelled("A7"), stack("tt")])
    await session.exclude(2)
    assert [(d.barcode, len(d.pages)) async for d in session.documents("barcode")] == [
        ("", 1),
        ("A7", 2),
    ]


async def test_excluding_a_back_changes_no_other_side(client):
    session = await read(client, "back", stack("t_ t_ __ t_ t_"))
    await session.exclude(10)
    assert await bounds(session, "blank") == [(1, 4), (7, 9)]


async def test_a_rescan_and_a_missed_sheet_belong_to_their_file(client):
    session = await read(client, "mended", [stack("ttt"), stack("tt")])
    await session.replace(2, stack("t"))
    await session.insert(stack("t"), after=4)
    await collect(session.results())
    assert await bounds(session, "file") == [(1, 3), (4, 6)]
