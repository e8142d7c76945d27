"""A sheet is cut out of its background, and nothing else is."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from pagestream_page.image import colour, sheet
from pagestream_page.image.ink import Ink
from tests.page import photos
from tests.page.photos import POSES, desk, laid, photo
from tests.page.sheets import PROSE, prepare
from tests.support import pages

CORNERS = np.array([[(0.0, 0), (1, 0), (1, 1), (0, 1)]])
SLIP = [(0.06, 0.1), (0.56, 0.12), (0.6, 0.7), (0.03, 0.69)]


def found_in(image):
    return sheet.find(image, Ink.of(colour.to_grey(image)))


def assert_found(image, corners):
    for corner in found_in(image).on_image(CORNERS)[0]:
        assert np.linalg.norm(corner - corners, axis=1).min() < 0.008


@pytest.mark.parametrize(
    ("kind", "pose"),
    [
        ("dark", "square on"),
        ("pale", "steep"),
        ("white", "tilted"),
        ("wood", "askew"),
        ("granite", "a corner out"),
        ("checked", "sideways"),
    ],
)
def test_a_sheet_is_found_on_any_desk(kind, pose):
    assert_found(photo(laid(photos.page(), POSES[pose], desk(kind))), POSES[pose])


def test_a_shadow_across_the_blank_end_of_a_sheet_is_not_its_edge():
    scene = laid(photos.page(PROSE * 2), POSES["tilted"], desk("wood"))
    scene[1000:] *= 0.5
    assert_found(photo(scene), POSES["tilted"])


def test_a_sheet_keeps_its_dark_banner():
    page = photos.page()
    page.paste(40, (0, 0, page.width, 130))
    ImageDraw.Draw(page).text((120, 40), "Harbour Office", 255, font_size=44)
    assert_found(photo(laid(page, POSES["tilted"], desk("pale") * 0.7)), POSES["tilted"])


def test_a_till_roll_with_a_torn_end_is_not_sheared():
    roll = photos.page(size=9).resize((700, 1000)).crop((40, 0, 400, 1000))
    corners = [(0.4, 0.1), (0.7, 0.1), (0.7, 0.77), (0.4, 0.77)]
    scene = laid(roll, corners, under := desk("dark"))
    y, x = np.indices(scene.shape[:2])
    is_torn_off = y > 1150 - (x - 480) / 8
    scene[is_torn_off] = under[is_torn_off]
    assert_found(photo(scene), corners)


@pytest.mark.parametrize("outside", ["a second sheet", "a word on the desk"])
def test_print_outside_the_sheet_is_not_cut_off(outside):
    scene = laid(photos.page(), SLIP, desk("dark"))
    assert_found(photo(scene), SLIP)
    if outside == "a second sheet":
        corners = [(0.7, 0.62), (0.97, 0.68), (0.9, 0.97), (0.62, 0.92)]
        image = photo(laid(photos.page("Paid 43.80", size=24), corners, scene))
    else:
        image = photo(scene)
        ImageDraw.Draw(image).text((940, 1200), "No. 7", (200, 200, 200), font_size=26)
    if found := found_in(image):
        on_sheet = np.linalg.solve(found.homography, [0.82, 0.81, 1])
        assert np.all((on_sheet[:2] / on_sheet[2] > 0) & (on_sheet[:2] / on_sheet[2] < 1))


def designed(kind):
    page = photos.page(PROSE)
    (width, height), canvas = page.size, ImageDraw.Draw(page)
    picture = np.random.default_rng(0).integers(20, 170, (14, 10), np.uint8)
    picture = Image.fromarray(picture).resize(page.size, Image.Resampling.NEAREST).rotate(20)
    if kind == "bands":
        canvas.rectangle((0, 0, width, 120), 40)
        canvas.rectangle((0, height - 200, width, height), 40)
    elif kind == "frame":
        canvas.rectangle((60, 100, width - 60, 500), outline=0, width=30)
    elif kind == "tinted box":
        box = 80, 120, width - 80, 600
        page.paste(page.crop(box).point(lambda shade: shade * 0.8), box)
    elif kind == "picture":
        page.paste(picture.crop((0, 500, width, height)), (0, 500))
    else:
        picture.paste(page.crop((80, 120, width - 80, 500)), (80, 120))
        return picture
    return page


@pytest.mark.parametrize("degrees", [0, 3])
@pytest.mark.parametrize("kind", ["bands", "frame", "tinted box", "picture", "box on a picture"])
def test_the_design_of_a_scanned_page_is_no_desk(kind, degrees):
    assert found_in(designed(kind).rotate(degrees, Image.Resampling.BICUBIC, fillcolor=255)) is None


def test_a_shape_with_no_print_on_it_is_no_sheet():
    image = Image.new("L", (600, 800), 60)
    image.paste(200, (100, 100, 500, 700))
    assert found_in(image) is None


def test_a_thin_black_border_is_left_on_a_scan():
    assert found_in(ImageOps.expand(photos.page(), 20, 0)) is None


@pytest.mark.parametrize("pose", ["upside down", "a side out"])
def test_a_model_gets_the_sheet_upright_and_without_the_desk(saved, pose):
    sent = photo(laid(photos.page(), POSES[pose], desk("dark")))
    prepared = prepare(saved(pages.encode(sent, "PPM")))
    assert prepared.page.placement.rotation == (180 if pose == "upside down" else 0)
    assert prepared.image.width / prepared.image.height == pytest.approx(420 / 595, abs=0.03)
    assert np.asarray(prepared.image.convert("L").reduce(40)).min() > 120
    assert prepare(saved(pages.encode(sent, "PPM")), turn_scans=False).image.size == sent.size


@pytest.mark.slow
def test_real_receipts_are_cut_from_their_cardboard(real_paper, tmp_path):
    for name in "de-14", "de-17", "de-22":
        page = prepare(real_paper / f"german-receipts/{name}.jpg", folder=tmp_path).page
        # A till roll is 80 mm wide.
        assert page.width / page.dpi * 25.4 == pytest.approx(78, abs=4), name


@pytest.mark.slow
def test_ordinary_scans_are_neither_cropped_nor_flattened(real_paper, corpus, tmp_path):
    scans = [*real_paper.glob("pages/*.tif"), *real_paper.glob("pages/*.png")]
    scans += [*corpus.glob("pages/*.tif"), *real_paper.glob("receipts/[13]*.jpg")]
    assert len(scans) > 20
    assert [p.name for p in scans if prepare(p, folder=tmp_path).page.placement.mesh] == []
