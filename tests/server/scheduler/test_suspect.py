"""A reading that ends well, but cannot be what its page says."""

import random

import pytest
from PIL import Image

from pagestream_engine.protocol import PageText
from tests.fakes.engine import ScriptedEngine
from tests.page.image.test_blank import thin_back, written
from tests.page.sheets import PROSE, scan
from tests.server.document.readings import block, table
from tests.support import pages
from tests.support.local_server import running
from tests.support.waiting import collect


def reading(raw, looped=False, logprob=-0.05):
    logprobs = [(end + 1, logprob) for end in range(len(raw))]
    return PageText(0, raw, False, 100, looped, logprobs=logprobs)


LOOP = reading(block("1 1 1 1"), looped=True)
WORDS = reading(block(PROSE))
# As a ban on repeats leaves a loop: with some other letter every so often.
DISGUISED = "".join(f"{'9q7qq ' * 5}{letter} " for letter in "abcdefghijklmnopqrstuvwxyz")


async def read(tmp_path, image, *readings, **settings):
    engine = ScriptedEngine(*readings)
    async with running(tmp_path, engine, **settings) as app:
        (page,) = await collect(app.client.read(pages.encode(image, "PPM"), "s"))
        return page, len(engine.requests), await app.client.session("s").markdown()


@pytest.mark.parametrize(
    "retry",
    [
        reading(block(DISGUISED)),
        reading(block(PROSE) + block(DISGUISED)),
        reading(table([f"1,1,1,1,1,1,1,{n % 3}" for n in range(60)])),
        reading(block(random.Random(1).randbytes(200).hex(" ", 3)), logprob=-0.9),
    ],
    ids=["all of it", "one block", "a table", "guesses"],
)
async def test_a_retry_that_only_escapes_the_loop_detector_is_no_success(tmp_path, retry):
    page, _, markdown = await read(tmp_path, pages.tiny_image(1), LOOP, retry)
    assert page.flagged
    assert "<!-- page 1 may be incomplete or wrong" in markdown


async def test_a_good_retry_is_ok_and_shows_no_confidence_unasked(tmp_path):
    page, _, _ = await read(tmp_path, pages.tiny_image(1), LOOP, WORDS)
    assert (page.status, page.attempt, page.blocks[0].confidence) == ("ok", 2, None)


@pytest.mark.parametrize("beside", ["", block("FAX 2 of 3", label="header")])
async def test_print_that_is_taken_for_a_picture_is_flagged(tmp_path, beside):
    page, _, _ = await read(tmp_path, scan(), reading(beside + block("", label="image")))
    assert (page.status, page.reason) == ("suspect", "picture")


async def test_a_picture_without_print_is_ok(tmp_path):
    picture = Image.effect_mandelbrot((800, 1000), (-2, -1.5, 1, 1.5), 40)
    page, _, _ = await read(tmp_path, picture, reading(block("", label="image")))
    assert page.status == "ok"


@pytest.mark.parametrize("angle", [90, 180])
@pytest.mark.parametrize(
    "text", [PROSE * 9, "The harbour light is lit at half tide " * 30], ids=["stops", "none"]
)
async def test_a_page_that_is_not_turned_upright_is_flagged(tmp_path, text, angle):
    image = scan(text).rotate(angle, expand=True)
    page, _, _ = await read(tmp_path, image, WORDS, orientation_model="off")
    assert (page.status, page.reason, page.rotation) == ("suspect", "orientation", 0)


async def test_mirrored_print_beside_a_mark_is_read_once_and_flagged(tmp_path):
    page, readings, _ = await read(tmp_path, written(thin_back(), "Void"), WORDS)
    assert (page.status, page.reason, readings) == ("suspect", "mirrored", 1)


@pytest.mark.parametrize(("raw", "status"), [(block("Total 250"), "ok"), ("", "blank")])
async def test_a_blank_page_that_is_asked_for_goes_to_the_model(tmp_path, raw, status):
    async with running(tmp_path, ScriptedEngine(reading(raw))) as app:
        (page,) = await collect(app.client.read(pages.blank(), "s"))
        assert (page.status, app.engine.requests) == ("blank", [])
        await app.client.session("s").retry(1)
        (page,) = await collect(app.client.session("s").pages(after=page.event_id))
        assert app.engine.requests
        assert (page.status, page.revision) == (status, 2)
