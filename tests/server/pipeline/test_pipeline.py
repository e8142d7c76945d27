"""The pipeline engine with its real recognisers, through a real server."""

import asyncio
import json
import random

import pymupdf
import pytest
from PIL import Image, ImageOps

from pagestream import AsyncClient, Delta, Page, PagestreamError
from tests.page.sheets import PROSE, difference, scan
from tests.support import field_cases as cases
from tests.support import recognizers, scans
from tests.support.absent import absent
from tests.support.accuracy import book_scores
from tests.support.pages import encode
from tests.support.processes import ServerProcess
from tests.support.typeset import drawn, printed
from tests.support.waiting import collect

pytestmark = pytest.mark.slow
both = pytest.mark.parametrize("client", recognizers.FLAGS, indirect=True)
SENTENCE = "The pilots copy the harbour book each morning."


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    started = {}
    yield (
        lambda name: (
            started.get(name)
            or started.setdefault(
                name,
                ServerProcess(
                    ("pagestream_server",), tmp_path_factory.mktemp(name), *recognizers.FLAGS[name]
                ).start(),
            )
        )
    )
    for server in started.values():
        server.stop()


@pytest.fixture
async def client(servers, request):
    async with AsyncClient(servers(getattr(request, "param", "tesseract")).address) as client:
        yield client


async def read(client, image, **options):
    (page,) = await collect(
        client.read(encode(image) if isinstance(image, Image.Image) else image, **options)
    )
    return page


async def exported(session, format):
    return b"".join(await collect(session.export(format)))


@pytest.mark.quick
@both
async def test_headings_paragraphs_and_lists(client):
    image, _ = printed(
        f"<h1>Harbour RequestState</h1><p>{PROSE}</p>"
        f"<ul><li>Rope and twine</li><li>Lamp oil</li></ul><p>{SENTENCE}</p>"
    )
    page = await read(client, image)
    assert (page.status, page.engine, page.source) == ("ok", "pipeline", "model")
    assert page.markdown.split("\n\n") == [
        "# Harbour RequestState",
        PROSE.strip(),
        "- Rope and twine",
        "- Lamp oil",
        SENTENCE,
    ]


@both
async def test_text_streams_line_by_line_before_the_result(client):
    async with await client.open() as session:
        listening = asyncio.create_task(collect(session.events()))
        await session.push(encode(scan(PROSE * 3)))
        await session.finish()
        events = await listening
    (page,) = [event for event in events if isinstance(event, Page)]
    deltas = [event for event in events if isinstance(event, Delta)]
    # Lines that follow each other closely may come as one delta.
    assert deltas
    assert all(page.raw.startswith(delta.text, delta.offset) for delta in deltas)


@both
async def test_a_ruled_table_keeps_lone_digits_empty_cells_and_spans(client):
    sheet = pymupdf.open().new_page(width=420, height=300)
    rows = [
        ["Stores for the winter", "", ""],
        ["Item", "Count", "Cost"],
        ["Rope", "7", "12.50"],
        ["Tar", "", "3.25"],
    ]
    for y, row in enumerate(rows):
        for x, text in enumerate(row):
            sheet.insert_text((48 + 100 * x, 77 + 26 * y), text, fontsize=12)
            if y or not x:
                sheet.draw_rect(
                    (40 + 100 * x, 60 + 26 * y, 140 + 100 * x + 200 * (not y), 86 + 26 * y)
                )
    (table,) = (await read(client, drawn(sheet))).blocks
    assert [[cell.text for cell in row] for row in table.rows] == [rows[0][:1], *rows[1:]]
    assert table.rows[0][0].column_span == 3


async def test_a_table_with_no_rules_has_its_cells(client):
    rows = [
        ["Station", "Opened", "Months"],
        *([f"Harbour {n}", f"19{n}", f"{n + 20}"] for n in range(52, 58)),
    ]
    cells = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    page = await read(
        client, printed(f"<p>{PROSE}</p><table>{cells}</table><p>{PROSE}</p>", (595, 842))[0]
    )
    (table,) = [block for block in page.blocks if block.rows]
    assert [[cell.text for cell in row] for row in table.rows] == rows


@both
async def test_print_in_another_script_is_flagged(client):
    russian = "Утром дружная группа ушла к руслу реки, где царила тишина. "
    page = await read(client, printed(f"<p>{russian * 3}</p>")[0], language="eng")
    assert (page.status, page.reason) == ("suspect", "script")
    page = await read(client, printed(f"<p>{PROSE}</p><p>{russian}</p>")[0], language="eng")
    assert (page.status, page.reason) == ("suspect", "unread")
    assert PROSE.strip() in page.markdown


async def test_languages(client):
    if "deu" not in (await client.info()).languages:
        absent("tesseract-ocr-deu is not installed")
    german = "Früh zog die Gruppe zum Fluss, wo völlige Stille herrschte."
    assert (await read(client, printed(german)[0], language="deu+eng")).markdown == german
    with pytest.raises(PagestreamError, match="tesseract-ocr-kat-old"):
        await client.open(language="eng,kat_old")


async def test_faded_light_and_turned_print_are_read(client):
    image, sheet = printed(f"<p>{SENTENCE}</p>" * 2)
    for variant in ImageOps.invert(image), image.point(lambda v: 205 + v // 8):
        assert (await read(client, variant)).markdown.split("\n\n") == [SENTENCE] * 2
    sheet.insert_text((40, 260), "Received yesterday", rotate=90)
    assert "Received yesterday" in (await read(client, drawn(sheet))).markdown


@both
async def test_a_long_receipt_is_read_at_its_own_size(client):
    roll = pymupdf.open().new_page(width=200, height=5000)
    lines = [(f"Article {n}", f"{n}.95") for n in range(200, 212)]
    for at, (name, price) in enumerate(lines):
        roll.insert_text((15, 40 + 440 * at), name, fontsize=8)
        roll.insert_text((150, 40 + 440 * at), price, fontsize=8)
    page = await read(client, drawn(roll, 300))
    assert page.height > 20_000
    assert [block.text for block in page.blocks] == [" ".join(line) for line in lines]


async def test_a_figure_keeps_its_words_and_a_formula_is_kept_as_a_picture(client, corpus):
    paper = corpus / "documents/paragraphs-single-column-plos.pdf"
    async with await client.open() as session:
        await session.push(encode(scans.scanned(paper, 4)))
        await session.push(corpus / "formats/palette-map.png")
        await session.finish()
        formulas, figure = await collect(session.results())
        assert (formulas.status, formulas.reason) == ("ok", "formula")
        assert not any(block.rows for block in formulas.blocks), "a chart's axes made a table"
        assert "a formula, which is not transcribed" in formulas.markdown
        assert any(block.label == "image" and "BAIONA" in block.text for block in figure.blocks)
        assert b"BAIONA" in await exported(session, "txt")
        assert pymupdf.open(stream=await exported(session, "pdf"))[1].search_for("BAIONA")


async def test_the_pdf_has_each_word_on_its_print_and_boxes_map_back(client):
    image, sheet = printed(f"<p>{PROSE}</p><p>{PROSE.replace('Excise', 'Customs')}</p>")
    sent = image.rotate(185, Image.Resampling.BICUBIC, fillcolor=255)
    async with await client.open(confidence=True) as session:
        await session.push(encode(sent, dpi=(250, 250)))
        await session.finish()
        (page,) = await collect(session.results(words=True))
        (copy,) = pymupdf.open(stream=await exported(session, "pdf"))
        assert json.loads(await exported(session, "json"))["pages"][0]["skew"] == page.skew
    assert (page.rotation, page.skew) == (180, pytest.approx(5, abs=0.1))
    assert all(block.confidence > 0.9 for block in page.blocks)
    # The copy is upright, and as skewed as it was sent, which moves this word by a whole line.
    straight, found = (one.search_for("enters,")[0] for one in (sheet, copy))
    centre = (sheet.rect.tl + sheet.rect.br) / 2
    on_the_slope = ((straight.tl + straight.br) / 2 - centre) * pymupdf.Matrix(-5) + centre
    assert abs((found.tl + found.br) / 2 - on_the_slope) < 3
    assert found.width == pytest.approx(straight.width, abs=2)
    shown = drawn(copy).resize((84, 60), Image.Resampling.BOX)
    assert difference(shown, sent.rotate(180).resize((84, 60), Image.Resampling.BOX)) < 2

    (truth,) = sheet.search_for("Customs")
    (box,) = [word.box for line in page.lines for word in line.words if word.text == "Customs"]
    x, y = page.on_original((box.left + box.right) / 2, (box.top + box.bottom) / 2)
    mark = Image.new("L", image.size)
    mark.paste(255, tuple((truth * (250 / 72)).irect))
    assert mark.rotate(185).getpixel((x * sent.width, y * sent.height)) == 255


async def test_the_review_page_marks_doubtful_words_on_the_scan(client, corpus):
    async with await client.open(confidence=True) as session:
        await session.push(corpus / "pages/european-accents-scan.tif")
        (page,) = await collect(session.pages(until=await session.flush()))
        doubtful = [(block, word) for block in page.blocks for word in block.doubtful]
        assert doubtful
        assert all(block.text.startswith(word.text, word.offset) for block, word in doubtful)
        assert (await exported(session, "html")).count(b'<rect class="doubtful"') == len(doubtful)


async def test_a_retry_gives_a_new_revision(client):
    async with await client.open() as session:
        await session.push(encode(printed(f"<p>{PROSE}</p>")[0]))
        await session.finish()
        await collect(session.pages())
        await session.retry([1])
        (page,) = await collect(session.results(words=True))
    assert (page.revision, page.attempt, page.markdown) == (2, 2, PROSE.strip())
    assert len([word for line in page.lines for word in line.words]) == len(PROSE.split())


@pytest.mark.quick
async def test_a_book_is_joined_across_pages_without_its_running_heads(client, corpus):
    book = corpus / "documents/scan-colonial-florida.pdf"
    async with await client.open() as session:
        await session.push(book, pages=range(4, 8))
        await session.finish()
        pages, markdown = await collect(session.results()), await session.markdown()
    truth = "\f".join(book.with_suffix(".txt").read_text().split("\f")[3:7])
    assert scans.distance(" ".join(map(scans.text_of, pages)), truth) <= 0.01
    assert book_scores(map(scans.text_of, pages), markdown, truth)["passed"]
    unstitched = "\n\n".join(page.markdown for page in pages)
    assert not book_scores(map(scans.text_of, pages), unstitched, truth)["passed"]
    assert "westward movement, he ordered" in markdown
    assert "procured the required succors" in markdown
    assert "COLONIAL" not in markdown


async def test_columns_come_in_order(client, corpus):
    magazine = corpus / "pages/magazine-two-column-scan.tif"
    register = scans.scanned(
        corpus / "documents/paragraphs-three-column-federal-register.pdf", 0, 200
    )
    two, three = await collect(client.read([magazine, encode(register)]))
    assert scans.distance(scans.text_of(two), magazine.with_suffix(".txt").read_text()) <= 0.03
    phrases = [
        "SUMMARY",
        "ADDRESSES: You",
        "Hand Delivery",
        "Comments Invited",
        "portion of the proposal",
        "Background",
    ]
    assert sorted(phrases, key=three.markdown.index) == phrases


async def test_the_reports_tables(client, corpus):
    report = corpus / "documents/table-warn-report.pdf"
    page = await read(client, scans.scanned(report, 14))
    scores = scans.table_scores(page.markdown, report, 14)
    assert len(scores) == 2
    assert min(scores) >= 0.9


@pytest.mark.parametrize(
    ("name", "phrase"), [("invoice-margins", "2026-0417"), ("not-blank-rows", "Total due 4,250.00")]
)
async def test_little_print_is_not_lost(client, default_cases, name, phrase):
    assert phrase in (await read(client, default_cases / f"{name}.png")).markdown


@both
async def test_marks_that_are_no_print_give_no_error(client):
    noise = Image.frombytes("L", (300, 300), random.Random(0).randbytes(90_000))
    bar, dot = Image.new("L", (900, 3), 255), Image.new("L", (2, 2), 255)
    bar.paste(0, (10, 1, 800, 2))
    dot.putpixel((0, 0), 0)
    for page in await collect(
        client.read([encode(one) for one in (noise, bar, bar.rotate(90, expand=True), dot)])
    ):
        assert page.reason != "engine", page.detail


@both
async def test_a_column_of_lone_digits_is_read_whole(client, corpus):
    report = corpus / "documents/table-warn-report.pdf"
    page = await read(client, scans.scanned(report, 15))
    assert page.status == "ok"
    assert all(cell.text for row in page.blocks[0].rows for cell in row)


@pytest.mark.parametrize("name", cases.RIGHT)
async def test_a_field_case_is_read_right_from_its_picture(client, field_cases, name):
    async with await client.open(text_layer="off") as session:
        await session.push(field_cases / f"{name}.pdf")
        await session.finish()
        assert {page.source async for page in session.pages()} == {"model"}
        cases.check(name, await session.markdown())


async def test_a_text_layer_is_used_by_default_and_an_older_session_still_opens(client):
    _, page = printed(f"<p>{PROSE}</p>")
    assert (await read(client, page.parent.tobytes())).source == "text_layer"
    await client.open("without", text_layer="off", language="eng")
    assert (await (await client.open("without", language="eng")).status()).text_layer == "off"
