"""Print inside an image on a born-digital page is read, in its place."""

import random

import pymupdf
import pytest
from PIL import Image

from tests.page.sheets import PROSE
from tests.server.document.export.sessions import exported, looks, read
from tests.support.pages import encode
from tests.support.pdf_readers import texts
from tests.support.typeset import printed

pytestmark = pytest.mark.slow


def letter_around(image):
    pdf = pymupdf.open()
    page = pdf.new_page()
    page.insert_textbox((60, 60, 540, 300), f"Above. {PROSE}", fontsize=11)
    page.insert_image((60, 320, 360, 420), stream=encode(image))
    page.insert_textbox((60, 460, 540, 700), f"Below. {PROSE}", fontsize=11)
    return pdf.tobytes()


async def test_a_pasted_receipt_is_in_the_markdown_and_the_pdf_and_stays_after_a_retry(
    client, default_cases, program
):
    program("pdftotext")
    session = await read(client, default_cases / "pasted-scan.pdf")
    for _ in range(2):
        assert (await session.markdown()).count("KESTREL 7731") == 3
        for [words] in texts(await exported(session)).values():
            assert (words.count("48,250.00"), words.count("treasurer")) == (3, 1)
        await session.retry([1])


async def test_a_small_clipping_stands_between_its_paragraphs_and_its_words_lie_on_it(client):
    clipping, _ = printed("<p>Permit 5518 was granted to the lighthouse keeper.</p>", (300, 100))
    session = await read(client, sent := letter_around(clipping))
    text = await session.markdown()
    assert text.index("Above.") < text.index("Permit 5518 was granted") < text.index("Below.")
    data = await exported(session)
    [place] = pymupdf.open(stream=data)[0].search_for("5518")
    assert place in pymupdf.Rect(60, 320, 360, 420)
    assert looks(data) == looks(sent)


async def test_a_picture_without_print_adds_no_words(client):
    noise = Image.frombytes("L", (150, 50), random.Random(1).randbytes(7500))
    session = await read(client, letter_around(noise.resize((900, 300), Image.Resampling.BICUBIC)))
    assert (await session.markdown()).split() == f"Above. {PROSE} Below. {PROSE}".split()


async def test_a_page_with_such_a_picture_keeps_its_own_text_alone(client, program):
    program("pdftotext")
    sent = letter_around(Image.radial_gradient("L"))
    data = await exported(await read(client, sent))
    assert texts(data) == texts(sent)
    assert (
        pymupdf.open(stream=data)[0].read_contents() == pymupdf.open(stream=sent)[0].read_contents()
    )
