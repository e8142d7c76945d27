"""The searchable PDF keeps what was sent. The text is Tesseract's."""

import io
import json
import subprocess
from collections import Counter

import pikepdf
import pymupdf
import pytest
from PIL import Image, ImageChops, ImageOps

from tests.server.document.export.sessions import exported, looks, read, shapes
from tests.support import paper
from tests.support.pages import encode

pytestmark = pytest.mark.slow


def words(data):
    """As each of two readers finds them."""
    poppler = subprocess.run(["pdftotext", "-", "-"], input=data, capture_output=True).stdout
    mupdf = " ".join(page.get_text() for page in pymupdf.open(stream=data))
    return Counter(poppler.decode().split()), Counter(mupdf.split())


@pytest.mark.parametrize("name", ["size-stamped-scan.pdf", "size-fax.tif"])
async def test_a_bilevel_scan_stays_small(client, field_cases, name):
    sent = (field_cases / name).read_bytes()
    data = await exported(await read(client, sent))
    assert len(data) <= 1.3 * len(sent) + 15_000
    [page] = pymupdf.open(stream=data)
    assert len(page.get_text().split()) > 100
    assert 1.2 < page.rect.height / page.rect.width < 1.7
    if name.endswith(".pdf"):
        assert looks(data) == looks(sent)
        stamp = max(words(sent)[0], key=len)
        assert [found[stamp] for found in words(data)] == [1, 1]


async def test_bookmarks_links_title_and_author_are_kept_in_a_part_too(client, field_cases):
    sent = pymupdf.open(field_cases / "bookmarks-lost.pdf")
    sent[1].insert_link({"kind": pymupdf.LINK_GOTO, "page": 2, "from": pymupdf.Rect(9, 9, 99, 99)})
    session = await read(client, sent.tobytes())
    whole = pymupdf.open(stream=(data := await exported(session)))
    assert (whole.get_toc(), words(data)) == (sent.get_toc(), words(sent.tobytes()))
    for format in "pdf", "pdfa":
        part = pymupdf.open(stream=await exported(session, format, pages=range(2, 4)))
        assert (part.metadata["title"], part.metadata["author"]) == (
            "A year of bees",
            "Valley Beekeeping Circle",
        )
        assert part.get_toc() == [[level, text, at - 1] for level, text, at in sent.get_toc()[1:]]
        assert [link["page"] for link in part[0].get_links()] == [1]


async def test_a_part_holds_nothing_of_the_other_pages(client):
    sent = pymupdf.open()
    for text in "The first page is secret", "The second page is not":
        sent.new_page().insert_text((50, 50), text)
    sent[1].insert_link({"kind": pymupdf.LINK_GOTO, "page": 0, "from": pymupdf.Rect(9, 9, 99, 99)})
    sent.set_toc([[1, "Secret", 1], [1, "Open", 2]])
    part = pikepdf.open(
        io.BytesIO(await exported(await read(client, sent.tobytes()), pages=range(2, 3)))
    )
    streams = b"".join(o.read_bytes() for o in part.objects if isinstance(o, pikepdf.Stream))
    assert b"second".hex().encode() in streams
    assert b"secret".hex().encode() not in streams
    assert [item.title for item in part.open_outline().root] == ["Open"]


async def test_an_earlier_layer_is_replaced_and_headings_become_bookmarks(client):
    once = await exported(
        await read(client, encode(paper.sheet("Delivery note", paper.BODY), dpi=(150, 150)))
    )
    twice = await exported(await read(client, once))
    assert [found["carrier"] for data in (once, twice) for found in words(data)] == [1] * 4
    assert pymupdf.open(stream=twice).get_toc() == [[1, "Delivery note", 1]]


@pytest.mark.parametrize("born_digital", [False, True])
async def test_a_correction_reaches_the_hidden_text(client, born_digital):
    (printed := pymupdf.open()).new_page().insert_textbox((50, 50, 400, 300), paper.BODY)
    scan = encode(paper.image_of(printed[0]), dpi=(150, 150))
    session = await read(client, printed.tobytes() if born_digital else scan)
    before = await exported(session)
    await session.correct(1, "carrier", "courier")
    after = await exported(session)
    assert [(w["carrier"], w["courier"], w["garden"]) for w in words(after)] == [(0, 1, 1)] * 2
    # The letters of a corrected page become shapes, which MuPDF does not snap to its pixels.
    look = shapes if born_digital else looks
    assert look(after) == look(before)
    [found], [truth] = (
        pymupdf.open(stream=after)[0].search_for("courier"),
        printed[0].search_for("carrier"),
    )
    assert tuple(found) == pytest.approx(tuple(truth), abs=5)


@pytest.mark.parametrize("orientation", range(1, 9))
async def test_a_jpeg_keeps_its_bytes_and_stands_as_its_exif_says(client, orientation):
    (image := Image.new("L", (200, 120), 255)).paste(0, (10, 10, 90, 40))
    (exif := Image.Exif())[0x0112] = orientation
    sent = encode(image, "JPEG", exif=exif, dpi=(144, 144))
    data = await exported(await read(client, sent))
    assert sent in data
    shown = paper.image_of(pymupdf.open(stream=data)[0], 144)
    assert (
        ImageChops.difference(
            shown, ImageOps.exif_transpose(Image.open(io.BytesIO(sent)))
        ).getextrema()[1]
        < 30
    )


async def test_every_format_gives_a_valid_pdfa(client, corpus, verapdf, tmp_path):
    manifest = json.loads((corpus / "manifest.json").read_text())
    entries = manifest if isinstance(manifest, list) else manifest["files"]
    formats = [entry for entry in entries if entry["path"].startswith("formats/")]
    sessions = [await read(client, corpus / e["path"], password=e.get("password")) for e in formats]
    for entry, session in zip(formats, sessions, strict=True):
        name = entry["path"].removeprefix("formats/")
        (tmp_path / f"{name}.pdf").write_bytes(await exported(session, "pdfa", allow_loss=True))
    report = verapdf(tmp_path)
    assert report.count("PASS ") == len(formats) == 30, report


async def test_pdfa_draws_only_the_pages_that_cannot_conform(
    client, corpus, field_cases, verapdf, tmp_path
):
    sent = pymupdf.open()
    manual = pymupdf.open(corpus / "documents/long-riscv-spec.pdf")
    sent.insert_pdf(manual, from_page=20, to_page=21)
    # Its font lacks the map from characters to glyphs, which can be repaired.
    sent.insert_pdf(pymupdf.open(field_cases / "rtl-numbers.pdf"), to_page=0)
    sent.new_page().insert_text((50, 50), "This font is not embedded")
    sent[1].add_highlight_annot(sent[1].get_text("words")[20][:4])
    session = await read(client, sent.tobytes())
    data = await exported(session, "pdfa")
    archived = pymupdf.open(stream=data)
    assert [len(page.get_images()) for page in archived] == [0, 0, 0, 1]
    assert archived[1].get_text("words") == sent[1].get_text("words")
    assert [note.type[1] for note in archived[1].annots()] == ["Highlight"]
    for kept in 0, 2:
        assert archived[kept].get_text("words") == sent[kept].get_text("words")
        assert archived[kept].get_pixmap().samples == sent[kept].get_pixmap().samples
    assert archived[3].get_text().split() == sent[3].get_text().split()
    assert await exported(session, "pdfa") == data
    (tmp_path / "archive.pdf").write_bytes(data)
    assert (report := verapdf(tmp_path)).startswith("PASS "), report
