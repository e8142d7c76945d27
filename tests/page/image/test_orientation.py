import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageStat

from pagestream_page.image import glyph_statistics, skew
from pagestream_page.placement import Placement
from pagestream_page.results import GlyphStatistics
from pagestream_server.errors import StartupError
from tests.page.sheets import PROSE, difference, prepare, scan, typeset
from tests.support import pages
from tests.support.local_server import running
from tests.support.orientation import ORIENTATION_MODEL
from tests.support.waiting import collect


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
@pytest.mark.parametrize("text", [PROSE * 9, PROSE[:60]], ids=["full", "one line"])
def test_a_turned_scan_gives_the_upright_image(saved, text, angle):
    prepared = prepare(saved(pages.encode(scan(text).rotate(angle, expand=True), "PPM")))
    assert prepared.page.placement.rotation == angle
    assert difference(prepared.image, scan(text)) == 0


@pytest.mark.parametrize("rotation", [0, 90])
def test_a_given_rotation_overrides_the_guess(saved, rotation):
    prepared = prepare(saved(pages.encode(scan().rotate(180), "PPM")), rotation=rotation)
    assert prepared.page.placement.rotation == rotation
    assert difference(prepared.image, scan().rotate(180 - rotation, expand=True)) == 0


def test_a_page_that_was_born_digital_is_turned_by_its_text(saved):
    document = typeset("Ox")
    document[0].set_rotation(90)
    assert prepare(saved(document.tobytes())).page.placement.rotation == 270


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
@pytest.mark.parametrize(
    "text", ["4,275.39 2026 817 " * 20, "TOTAL DUE BY FRIDAY " * 9], ids=["figures", "capitals"]
)
def test_print_with_no_sentence_is_turned_too(saved, text, angle):
    prepared = prepare(saved(pages.encode(scan(text).rotate(angle, expand=True), "PPM")))
    assert prepared.page.placement == Placement(angle)


@pytest.mark.parametrize("degrees", [-10, -3.3, 0.8, 5, 10, 97, 185, 264])
def test_a_skewed_scan_is_straightened_and_maps_back(saved, degrees):
    marked = scan().copy()
    marked.paste(0, (300, 1400, 330, 1430))
    sent = marked.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    prepared = prepare(saved(pages.encode(sent, "PPM")))
    placement = prepared.page.placement
    assert placement.rotation + placement.skew == pytest.approx(degrees, abs=0.15)
    a, b, c, d, e, f = placement.to_original(*prepared.image.size)
    x, y = square_in(prepared.image)
    assert (a * x + b * y + c, d * x + e * y + f) == pytest.approx(square_in(sent), abs=0.002)


def square_in(image):
    left, top, right, bottom = image.filter(ImageFilter.BoxBlur(7)).point(lambda v: v < 9).getbbox()
    return (left + right) / 2 / image.width, (top + bottom) / 2 / image.height


def test_straightening_cuts_no_print_off_the_corners(saved):
    sent = scan().rotate(6, Image.Resampling.BICUBIC, fillcolor=255)
    sent.paste(0, (4, 4, 34, 34))
    prepared = prepare(saved(pages.encode(sent, "PPM")))
    assert prepared.page.placement.growth > 1
    ink = [
        (255 - ImageStat.Stat(one).mean[0]) * one.width * one.height
        for one in (sent, prepared.image)
    ]
    assert ink[1] == pytest.approx(ink[0], rel=0.002)


def test_the_classifier_decides_where_the_letters_leave_a_doubt(saved, monkeypatch):
    monkeypatch.setattr(glyph_statistics, "measure", lambda *_: GlyphStatistics())
    sideways = saved(pages.encode(scan().rotate(90, expand=True), "PPM"))
    assert prepare(sideways).page.placement.rotation == 0
    assert prepare(sideways, classifier=ORIENTATION_MODEL).page.placement.rotation == 90


async def test_a_path_with_no_model_stops_the_start(saved, tmp_path):
    for path, cause in (saved(b"not a model"), "--orientation-model"), (tmp_path, "no such file"):
        with pytest.raises(StartupError, match=cause):
            async with running(tmp_path / "data", orientation_model=str(path)):
                pass


async def test_a_fault_of_our_own_costs_the_page_and_not_the_session(tmp_path):
    model = shutil.copy(ORIENTATION_MODEL, tmp_path)
    async with running(tmp_path / "data", orientation_model=model) as app:
        Path(model).unlink()
        # The worker that checked the model has it loaded.
        app.server.jobs.pool._idle[-1].close()
        scanned, cutting = await collect(
            app.client.read([pages.encode(scan("HOH " * 99)), pages.tiny(1)])
        )
    assert (scanned.status, cutting.status) == ("failed", "ok")
    assert "the server failed to prepare it" in scanned.detail


def test_noise_is_not_straightened():
    for seed in range(200):
        corners = np.random.default_rng(seed).integers(0, (5000, 300), (20 + seed, 2))
        assert skew.measure(np.hstack([corners, corners + 8])) == 0, seed
