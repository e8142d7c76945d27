"""What the model would be given for each of the ordinary files in the shared corpus."""

import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.page.sheets import count, difference, prepare

pytestmark = pytest.mark.slow

# Files of one page. The first of each group is the plainest.
SAME_PAGE = [
    [
        "pnm-grey.pgm",
        "bmp-8bit.bmp",
        "tiff-g4.tif",
        "grey-16bit.tif",
        "exif-orientation-6-page.jpg",
        "cmyk-page.jpg",
        "alpha-black-on-transparent.png",
        "jpeg2000.jp2",
    ],
    ["palette-map.png", "alpha-map.png", "cmyk-map.jpg"],
    ["pdf-ccitt.pdf", "pdf-jbig2.pdf", "scan-four-orientations.pdf", "pdf-huge-page.pdf"],
    ["scan-skewed.pdf", "pdf-rotate-upright-skewed.pdf"],
    ["webp.webp", "pdf-rotate-sideways.pdf"],
]
TURNED = {"scan-four-orientations.pdf": [0, 270, 180, 90], "pdf-rotate-sideways.pdf": [90]}
BORN_DIGITAL = {"pdf-password.pdf", "pdf-form.pdf", "pdf-owner-password-only.pdf"}
# The other files, as recorded: each page's size, and the ink in its ninths, from 0 to 9.
LAYOUTS = {
    "tiff-multipage-g4.tif": [
        (3307, 4677, "900000000"),
        (3307, 4677, "900000000"),
        (3307, 4677, "900000000"),
    ],
    "tiff-multipage-lzw-rgba.tif": [(612, 792, "242896432"), (612, 792, "456798554")],
    "fax-204x98dpi.tif": [(1728, 2252, "322495373")],
    "palette-map.png": [(640, 682, "521395333")],
    "exif-orientation-6-photo.jpg": [(1800, 1200, "348797889")],
    "heic-phone-photo.heic": [(1345, 447, "887898999")],
    "webp.webp": [(2000, 2829, "895000000")],
    "pnm-grey.pgm": [(1065, 1879, "663995663")],
    "pdf-ccitt.pdf": [(2550, 3300, "592794462")],
    "pdf-password.pdf": [(2480, 3508, "795000000")],
    "pdf-owner-password-only.pdf": [(2550, 3300, "141292141"), (2550, 3300, "262393252")],
    "pdf-hidden-ocr-layer.pdf": [(1506, 2510, "474595253")],
    "pdf-garbled-text-layer.pdf": [(2479, 3508, "493475475")],
    "pdf-form.pdf": [(2480, 3508, "691200000")],
    "scan-skewed.pdf": [(2550, 3300, "593794562")],
    "blank-scanned-page.pdf": [],
}


def ink(image):
    """The inked part of a page, small and with full contrast."""
    small = ImageOps.autocontrast(image.convert("L").reduce(max(image.size) // 600 or 1))
    box = small.point(lambda shade: 255 * (shade < 160)).getbbox()
    return small.resize((24, 24), Image.Resampling.BOX, box)


def ninths(image):
    dark = 255 - np.asarray(image.convert("L").convert("F").resize((3, 3), Image.Resampling.BOX))
    return list((9 * dark / dark.max()).flat)


@pytest.fixture(scope="module")
def prepared(corpus, tmp_path_factory):
    folder, files = tmp_path_factory.mktemp("pages"), {}
    for entry in json.loads((corpus / "manifest.json").read_text()):
        path, password = corpus / entry["path"], entry.get("password", "")
        assert count(path, password) == entry["pages"], path.name
        if path.parent.name == "formats":
            files[path.name] = [
                prepare(path, index, folder=folder, password=password)
                for index in range(entry["pages"])
            ]
    return files


def test_each_page_is_blank_turned_or_born_digital_only_if_it_should_be(prepared):
    for name, file in prepared.items():
        assert [each.page.placement.rotation for each in file] == TURNED.get(
            name, [0] * len(file)
        ), name
        for each in file:
            assert each.page.blank == (each.image is None) == name.startswith("blank"), name
            assert each.page.born_digital == (name in BORN_DIGITAL), name


@pytest.mark.parametrize("group", SAME_PAGE, ids=lambda group: group[0])
def test_files_of_one_page_give_one_image(prepared, group):
    plainest = ink(prepared[group[0]][0].image)
    for name in group[1:]:
        for each in prepared[name]:
            # Some are other scans of the page, so they are only far nearer than if turned over.
            image = ink(each.image)
            assert difference(image, plainest) < difference(image.rotate(180), image) / 2, name


def test_the_other_files_give_their_known_layouts(prepared):
    compared = {name for group in SAME_PAGE for name in group[1:]}
    assert LAYOUTS.keys() == prepared.keys() - compared
    for name, layouts in LAYOUTS.items():
        read = [(each.image, each.page.placement.growth) for each in prepared[name] if each.image]
        for (image, growth), (*size, layout) in zip(read, layouts, strict=True):
            assert list(image.size) == [round(side * growth) for side in size], name
            assert ninths(image) == pytest.approx(list(map(int, layout)), abs=0.8), name
