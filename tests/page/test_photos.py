"""Photos are read right, and all that is drawn of them later agrees with their boxes."""

import io
import json

import numpy as np
import pymupdf
import pytest
from PIL import Image, ImageDraw

from pagestream import AsyncClient
from pagestream_page.inputs import InputFile
from pagestream_page.options import ReadOptions
from pagestream_page.read import read_page
from tests.page import photos
from tests.page.photos import POSES, curled, desk, laid, photo
from tests.page.sheets import PROSE
from tests.server.document import schema
from tests.support import pages, recognizers
from tests.support.processes import ServerProcess
from tests.support.typeset import text_of
from tests.support.waiting import collect

pytestmark = pytest.mark.slow

CASES = {
    "photo-perspective.jpg": ["Weekly delivery summary", "Miles Fuel", "Mill lane Brandt 97 44.9"],
    "photo-curl.jpg": [
        "The river rose during the night",
        "the lower meadow had gone under",
        "on a sledge. By noon",
    ],
    "spread.jpg": [
        "with its chain and padlock in place",
        "The pond shrank to a saucer of green paste",
        "We carted water from the village pump",
        "the first of it to the beans",
    ],
}


@pytest.mark.parametrize("name", CASES)
def test_a_paper_case_has_its_words_in_order(paper_cases, name):
    options = ReadOptions(models=recognizers.models_of("tesseract"))
    text = " ".join(text_of(read_page(InputFile(paper_cases / name), 0, options)).split())
    places = [text.index(words) for words in CASES[name]]
    assert places == sorted(places)


def red_middle(image):
    """Where the one word in red lies, from 0 to 1."""
    red, green, _ = np.asarray(image.convert("RGB"), int).transpose(2, 0, 1)
    rows, columns = np.nonzero((red - green > 60) & (green < 110))
    return np.array([columns.min() + columns.max(), rows.min() + rows.max()]) / 2 / image.size


def assert_hidden_word_is_on_its_print(pdf):
    (page,) = pymupdf.open(stream=pdf)
    (box,) = page.search_for("Customs")
    middle = (box.tl + box.br) / 2 * page.rotation_matrix
    shown = red_middle(page.get_pixmap(dpi=100).pil_image())
    assert (middle.x / page.rect.width, middle.y / page.rect.height) == pytest.approx(
        shown, abs=0.006
    )
    return page.get_pixmap(dpi=10, colorspace=pymupdf.csGRAY).pil_image()


async def test_boxes_the_image_and_both_pdfs_agree_on_a_bent_sheet_that_lies_sideways(tmp_path):
    flat = photos.page(PROSE * 4).convert("RGB")
    ImageDraw.Draw(flat).text((130, 1000), "Customs", (170, 0, 0), font_size=34)
    sent = photo(laid(curled(flat, depth=0.025), POSES["sideways"], desk("dark", (1600, 2000))))
    data = pages.encode(sent, "JPEG")
    document = pymupdf.open()
    document.new_page(width=384, height=480).insert_image((0, 0, 384, 480), stream=data)
    server = ServerProcess(
        ("pagestream_server",), tmp_path, *recognizers.FLAGS["tesseract"]
    ).start()
    try:
        async with AsyncClient(server.address) as client, await client.open() as session:

            async def exported(format, number, **options):
                parts = session.export(format, pages=range(number, number + 1), **options)
                return b"".join(await collect(parts))

            await session.push(data)
            await session.push(document.tobytes())
            await session.finish()
            page, _ = await collect(session.results(words=True))
            image = await session.image(1, 800)
            straight, scanned = await exported("pdf", 1), await exported("pdf", 2)
            original = await exported("pdf", 1, original_images=True)
            written = json.loads(await exported("json", 1))
    finally:
        server.stop()

    assert PROSE.strip() in " ".join(page.markdown.split())
    (box,) = [word.box for line in page.lines for word in line.words if word.text == "Customs"]
    middle = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    assert page.on_original(*middle) == pytest.approx(red_middle(sent), abs=0.005)
    a, b, c, d, e, f = page.to_original
    nearest = np.array([[a, b, c], [d, e, f]]) @ [*middle, 1]
    assert nearest == pytest.approx(red_middle(sent), abs=0.04)
    assert image.height == 800
    assert red_middle(Image.open(io.BytesIO(image.data))) == pytest.approx(middle, abs=0.005)
    schema.document.validate(written)
    assert np.array_equal(written["pages"][0]["mesh"], page.mesh)

    assert np.median(np.asarray(assert_hidden_word_is_on_its_print(straight))[:, 2]) > 150
    for whole in original, scanned:
        assert np.median(np.asarray(assert_hidden_word_is_on_its_print(whole))[:, 2]) < 60
        assert data in whole
