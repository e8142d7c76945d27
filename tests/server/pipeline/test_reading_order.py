"""The order of the words on real magazine and book pages, against plain Tesseract's."""

import re
from collections import Counter

import pymupdf
import pytest
from PIL import Image
from rapidfuzz.distance import LCSseq
from tesserocr import PyTessBaseAPI

from pagestream import AsyncClient
from tests.support import recognizers
from tests.support.processes import ServerProcess
from tests.support.typeset import drawn
from tests.support.waiting import collect

pytestmark = pytest.mark.slow
MARK = 0.85
# Tesseract reads an advertisement into the middle of the first article, and runs across the
# columns of the second. So these are held to the ends of their columns, as a person reads them.
MISREAD_BY_TESSERACT = {
    "pageseg1.tif": [
        "founded and more than fulfills",
        "clothing shelter and medical care",
        "the child welfare foundation",
        "integrate it into any approved",
        "national health care this plan",
        "placement program for veterans",
    ],
    "pageseg2.tif": [
        "strategic direction remains unclear",
        "catering to his public",
        "needed if business worsens he warned",
        "each of its businesses",
        "will be cut during the next",
        "the charge will cover plant",
        "he could come out with flying colors",
        "insurance co in springfield",
        "they need to bring together a vision",
        "says robert j randall",
    ],
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, flags = tmp_path_factory.mktemp("order"), recognizers.FLAGS["tesseract"]
    started = ServerProcess(("pagestream_server",), folder, *flags).start()
    yield started
    started.stop()


def words(text):
    """Case and punctuation do not count, and nor does a break at the end of a line."""
    return re.findall(r"[^\W_]+", re.sub(r"-\s*\n\s*", "", text.lower()))


def tesseracts_words(path):
    image = drawn(pymupdf.open(path)[0], 300) if path.suffix == ".pdf" else Image.open(path)
    with PyTessBaseAPI(path=str(recognizers.models_of().tesseract["eng"].parent)) as api:
        api.SetImage(image)
        return words(api.GetUTF8Text())


async def markdown_and_pdf(server, path):
    """The words of each."""
    async with AsyncClient(server.address) as client, await client.open() as session:
        await session.push(path)
        await session.finish()
        await collect(session.pages())
        markdown, pdf = await session.markdown(), b"".join(await collect(session.export("pdf")))
    return words(markdown), words(pymupdf.open(stream=pdf)[0].get_text())


@pytest.mark.parametrize("name", ["feyn.tif", "scots-frag.tif", "c02-22.pdf"])
async def test_a_page_has_tesseracts_words_in_its_order(server, real_paper, name):
    expected = tesseracts_words(path := real_paper / "pages" / name)
    for found in await markdown_and_pdf(server, path):
        assert LCSseq.similarity(found, expected) >= MARK * len(expected)


@pytest.mark.parametrize("name", MISREAD_BY_TESSERACT)
async def test_a_page_that_tesseract_jumbles_has_its_words_in_the_right_order(
    server, real_paper, name
):
    expected = Counter(tesseracts_words(path := real_paper / "pages" / name))
    phrases = MISREAD_BY_TESSERACT[name]
    for found in await markdown_and_pdf(server, path):
        assert (Counter(found) & expected).total() >= MARK * expected.total()
        assert sorted(phrases, key=" ".join(found).index) == phrases
