import io
import sys
import zipfile

import numpy as np
import pymupdf
import pytest
from PIL import Image, ImageChops, TiffImagePlugin

from pagestream_page import render
from pagestream_page.decode.source import MAX_EDGE
from pagestream_page.inputs import InputFile, UnreadableError
from tests.page.sheets import count, difference, prepare, scan, typeset
from tests.support import pages
from tests.support.limits import LIMITS

LOCKED = {"encryption": pymupdf.PDF_ENCRYPT_AES_256, "user_pw": "secret"}
PAGE = pages.tiny_image(30)


def _comic_book():
    """MuPDF reads these too, and this one has a PDF's signature near its start."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("%PDF-1.7.png", pages.tiny(1))
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "UNSUPPORTED_FORMAT"),
        (b"BMW sends its regards, and an invoice.", "UNSUPPORTED_FORMAT"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "UNSUPPORTED_FORMAT"),
        (pages.encode(PAGE, "GIF"), "UNSUPPORTED_FORMAT"),
        (_comic_book(), "CORRUPT_INPUT"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'><text>%PDF-</text></svg>", "CORRUPT_INPUT"),
        (pages.printed(1)[:2000], "CORRUPT_INPUT"),
        (pages.printed(1)[:12], "CORRUPT_INPUT"),
        *(
            (pages.encode(Image.effect_noise((200, 200), 50), kind)[:3000], "CORRUPT_INPUT")
            for kind in ("JPEG", "WEBP", "BMP", "PPM", "JPEG2000")
        ),
        (pages.tiff([1, 2, 3])[:2000], "CORRUPT_INPUT"),
        (pages.tiff([1, 2, 3])[:-300], "CORRUPT_INPUT"),
        (pages.pdf(["a", "b", "c"])[:-500], "CORRUPT_INPUT"),
        (b"%PDF-1.7\nnonsense", "CORRUPT_INPUT"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_with_their_cause(saved, data, reason):
    path = saved(data)
    with pytest.raises(UnreadableError) as caught:
        count(path)
    assert caught.value.reason == reason
    assert str(path) not in caught.value.cause


def test_a_locked_pdf_opens_only_with_its_password(saved):
    path = saved(pages.pdf(["a", "b"], **LOCKED))
    assert prepare(path, password="secret").image
    for password, cause in ("", "needs a password"), ("guess", "password is wrong"):
        with pytest.raises(UnreadableError, match=cause) as caught:
            prepare(path, password=password)
        assert caught.value.reason == "PASSWORD_REQUIRED"


def test_a_password_does_no_harm_to_a_pdf_that_needs_none(saved):
    path = saved(pages.pdf(["a"], encryption=pymupdf.PDF_ENCRYPT_AES_256, owner_pw="owner"))
    assert prepare(path, password="for another file").image


def test_heic_without_its_extra_names_the_extra(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnreadableError, match="`heic` extra"):
        count(saved(b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic"))


def _exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def _black_on_clear():
    ink = Image.new("RGBA", PAGE.size, "black")
    ink.putalpha(ImageChops.invert(PAGE))
    return ink


def _deep(white):
    return PAGE.convert("I").point(lambda v: v * (white / 255)).convert("I;16")


def _heic():
    import pillow_heif

    pillow_heif.from_pillow(SIDEWAYS.convert("RGB")).save(
        data := io.BytesIO(), exif=_exif(6).tobytes()
    )
    return data.getvalue()


SIDEWAYS = PAGE.rotate(90, expand=True)
SQUAT = PAGE.resize((PAGE.width, PAGE.height // 2), Image.Resampling.NEAREST).convert("1")
VARIANTS = {
    "turned JPEG": pages.encode(SIDEWAYS, "JPEG", exif=_exif(6), quality=95),
    "turned TIFF": pages.encode(SIDEWAYS, "TIFF", exif=_exif(6), compression="tiff_lzw"),
    "turned HEIC": _heic(),
    "mirrored PNG": pages.encode(PAGE.transpose(Image.Transpose.FLIP_LEFT_RIGHT), exif=_exif(2)),
    "alpha": pages.encode(_black_on_clear()),
    "clear palette": pages.encode(_black_on_clear().quantize(2)),
    "16 bits": pages.encode(_deep(65535), "TIFF"),
    "12 bits in 16": pages.encode(_deep(4095)),
    "16-bit PNM": pages.encode(_deep(65535), "PPM"),
    "floats": pages.encode(PAGE.convert("F").point(lambda v: v / 255), "TIFF"),
    "fax": pages.encode(SQUAT, "TIFF", dpi=(200, 100), compression="group4"),
    "turned fax": pages.encode(
        SQUAT.rotate(90, expand=True), "TIFF", dpi=(100, 200), exif=_exif(6), compression="group4"
    ),
    "BigTIFF": pages.encode(PAGE, "TIFF", big_tiff=True),
    "CMYK": pages.encode(PAGE.convert("CMYK"), "JPEG", quality=95),
    "WebP": pages.encode(PAGE, "WEBP"),
    "BMP": pages.encode(PAGE, "BMP"),
    "PBM": pages.encode(PAGE.convert("1"), "PPM"),
    "JPEG 2000": pages.encode(PAGE, "JPEG2000"),
    "bare JPEG 2000": pages.encode(PAGE, "JPEG2000", no_jp2=True),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_of_a_page_give_the_same_image(saved, variant):
    path = saved(VARIANTS[variant])
    assert count(path) == 1
    image = prepare(path).image
    assert image.size == PAGE.size
    assert difference(image, PAGE) < 4


def test_each_page_of_a_tiff_stands_alone_in_any_order(saved):
    frames = [
        (SQUAT, {"dpi": (200, 100), "compression": "group4"}),
        (PAGE.reduce(4), {"tiffinfo": {254: 1}}),
        (SIDEWAYS, {"exif": _exif(6), "compression": "tiff_lzw"}),
        (PAGE.convert("P"), {}),
        (PAGE.convert("RGB"), {}),
    ]
    with TiffImagePlugin.AppendingTiffWriter(data := io.BytesIO()) as writer:
        for frame, options in frames:
            writer.write(pages.encode(frame, "TIFF", **options))
            writer.newFrame()
        path = saved(data.getvalue())
    assert count(path) == 4, "a thumbnail is not a page"
    for index in 0, 1, 1, 2, 3, 0, 3, 1, 0:
        image = prepare(path, index).image
        assert image.size == PAGE.size
        assert difference(image, PAGE) < 4


def test_a_tiff_gives_its_pages_in_order(saved):
    path = saved(pages.tiff([5, 6, 7]))
    assert [prepare(path, index).page.width - pages.BASE for index in range(3)] == [5, 6, 7]


def test_a_pdf_is_rendered_at_300_dpi_up_to_a_bound(saved):
    document = pymupdf.open()
    for side in (72, 14000):
        document.new_page(width=side, height=side / 9).draw_rect((0, 0, side / 2, side), fill=0)
    path = saved(document.tobytes())
    assert [prepare(path, index).image.width for index in range(2)] == [300, MAX_EDGE]


@pytest.mark.parametrize("size", [(300, 200), (MAX_EDGE + 1000, 300)])
def test_an_image_is_resampled_once_if_it_is_too_large_and_otherwise_never(saved, size):
    shades = np.random.default_rng(0).normal(128, 60, size[::-1])
    noise = Image.fromarray(shades.clip(0, 255).astype(np.uint8))
    image = prepare(saved(pages.encode(noise))).image
    assert image.width == min(size[0], MAX_EDGE)
    assert image.tobytes() == noise.resize(image.size, Image.Resampling.LANCZOS).tobytes()


def test_a_scan_in_a_pdf_keeps_its_pixels(saved):
    document = pymupdf.open()
    page = document.new_page()
    page.insert_image(page.rect, stream=pages.encode(scan()), keep_proportion=False)
    image = prepare(saved(document.tobytes())).image
    assert (image.size, difference(image, scan())) == (scan().size, 0)


def test_a_form_shows_a_value_that_was_saved_without_its_look(saved):
    document = pymupdf.open()
    field = pymupdf.Widget()
    field.field_type, field.field_name = pymupdf.PDF_WIDGET_TYPE_TEXT, "name"
    field.rect = pymupdf.Rect(10, 10, 190, 40)
    xref = document.new_page(width=200, height=50).add_widget(field).xref
    assert prepare(saved(document.tobytes())).page.blank
    document.xref_set_key(xref, "V", "(Alice)")
    document.xref_set_key(xref, "AP", "null")
    path = saved(document.tobytes())
    assert prepare(path).image
    assert [block.text for block in prepare(path, text_layer=True).page.content.blocks] == ["Alice"]


@pytest.mark.parametrize("kind", ["scan", "pdf"])
def test_a_picture_is_the_page_that_the_model_saw(saved, kind):
    document = typeset()
    document[0].set_rotation(90)
    turned = pages.encode(scan().rotate(-90, expand=True), dpi=(150, 150))
    path = saved(turned if kind == "scan" else document.tobytes())
    seen = prepare(path)
    picture, again = (
        render.picture(InputFile(path), 0, seen.page.placement, 800, LIMITS) for _ in range(2)
    )
    assert picture == again
    assert len(picture.data) < 150_000
    assert picture.height / picture.dpi == pytest.approx(11.69, abs=0.02)
    image = Image.open(io.BytesIO(picture.data))
    assert image.size == (picture.width, picture.height) == (image.width, 800)
    assert difference(image.resize((50, 70)), seen.image.resize((50, 70))) < 2


@pytest.mark.parametrize("format", ["PNG", "WEBP"])
def test_further_frames_are_refused_and_not_dropped(saved, format):
    second = Image.new("L", (33, 32), 90)
    data = pages.encode(pages.tiny_image(1), format, save_all=True, append_images=[second])
    with pytest.raises(UnreadableError, match="holds 2 images"):
        count(saved(data))
