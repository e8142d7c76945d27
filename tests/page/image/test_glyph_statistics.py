"""Which way up a page is, with no model."""

import numpy as np
import pymupdf
import pytest
from PIL import Image

from pagestream_page.image import glyph_statistics
from pagestream_page.image.ink import Ink
from tests.page.sheets import PROSE
from tests.support.scans import scanned

# Upright, Cyrillic hangs as Latin does upside down, and these two put their stops on the left.
SCRIPTS = {
    "Latin": PROSE,
    "Cyrillic": "Утром дружная группа ушла к руслу реки, где царила тишина. ",
    "Chinese": "早晨，队伍向河边出发，那里一片寂静。向导提醒大家，道路艰难。",  # noqa: RUF001
    "Hebrew": "בבוקר יצאה הקבוצה אל הנהר, שם שרר שקט גמור. המדריך הזהיר כי הדרך קשה. ",
    "Arabic": "في الصباح خرجت المجموعة إلى النهر، حيث ساد الهدوء التام. ",
    "quotation marks": """"It's 'fine'" he said "isn't it" "No" "I'd say not" she said. """,
    "leaders": "The harbour and the lighthouse . . . . . . . . . . . . . . . .12<br>",
}


def measure(image, dpi):
    return glyph_statistics.measure(Ink.of(np.asarray(image)), dpi)


def sheet(script):
    page = pymupdf.open().new_page()
    way = "rtl" if script in ("Hebrew", "Arabic") else "ltr"
    page.insert_htmlbox((60, 60, 540, 780), f'<p dir="{way}">{SCRIPTS[script] * 12}</p>')
    pixmap = page.get_pixmap(dpi=200, colorspace=pymupdf.csGRAY)
    return Image.frombytes("L", (pixmap.width, pixmap.height), pixmap.samples)


@pytest.mark.parametrize("angle", [90, 180, 270])
@pytest.mark.parametrize("script", ["Latin", "Cyrillic"])
def test_stops_show_the_way_up(script, angle):
    assert measure(sheet(script).rotate(angle, expand=True), 200).rotation == angle


@pytest.mark.parametrize("script", SCRIPTS)
def test_upright_print_is_never_turned_or_taken_for_the_other_side_however_faded(script):
    for image in (page := sheet(script)), page.point(lambda v: 228 + v * 17 // 255):
        found = measure(image, 200)
        assert (found.rotation, found.sideways, found.mirrored) == (0, False, False)
        assert found.letters > 50


def test_no_real_upright_scan_is_doubted(corpus):
    scans = sorted(corpus.glob("pages/*.tif"))
    assert scans
    for path in scans:
        with Image.open(path) as image:
            upright, turned = (measure(image.convert("L").rotate(angle), 300) for angle in (0, 180))
        assert not any((upright.rotation, upright.sideways, upright.hangs, upright.mirrored)), path
        assert turned.rotation == 180 or turned.hangs, path


def test_thin_type_that_is_blurred_is_still_turned(corpus):
    page = scanned(corpus / "documents/long-riscv-spec.pdf", 80, dpi=200)
    for degrees in 6, -6:
        page = page.rotate(degrees, Image.Resampling.BILINEAR, fillcolor=255)
    assert measure(page.rotate(180), 200).rotation == 180
