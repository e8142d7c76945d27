"""The searchable PDF, as MuPDF, Poppler and qpdf read it."""

import gc
import random
import subprocess
import tracemalloc

import pymupdf
import pytest
from PIL import Image

from pagestream.v1 import document_pb2 as pb
from pagestream_page.results import Picture
from pagestream_server.document.export import html
from tests.server.document.export.documents import (
    PROSE,
    Scans,
    block,
    page,
    paper,
    scanned,
    share_in_place,
    table,
    write_pdf,
)
from tests.support.pages import encode, tiny_image

SCRIPTS = [
    "港务局于三月十四日检查了北码头的灯塔",
    "Маяк осмотрен утром, naïve Ελλάδα",
    "𠮷野家 and 🙂",
    "שלום עולם",
    "مرحبا بالعالم",
    r"a) Tj ET (b \ >> endstream",
]


async def exported(*sheets):
    file = pymupdf.open(stream=await Scans(sheets).exported(write_pdf))
    assert not file.is_repaired
    return file


@pytest.mark.parametrize(("font", "size", "leading"), [("tiro", 11, 1.15), ("helv", 8, 1.5)])
async def test_words_are_found_where_they_are_printed(font, size, leading):
    printed = paper()
    style = {"fontname": font, "fontsize": size, "lineheight": leading}
    assert printed.insert_textbox((40, 50, 260, 390), PROSE, **style) > 0
    [result] = await exported(scanned(printed))
    [found], [truth] = result.search_for("seaward"), printed.search_for("seaward")
    assert tuple(found) == pytest.approx(tuple(truth), abs=size)
    assert share_in_place([printed], [result]) > 0.95
    assert result.get_text().split() == PROSE.split()


async def test_chinese_is_found_on_its_line():
    printed, text = paper(), SCRIPTS[0] * 3 + "雾笛响了三次" + SCRIPTS[0]
    printed.insert_textbox((40, 50, 260, 390), text, fontname="china-s", lineheight=1.5)
    lines, picture = scanned(printed)
    first, *_, last = (line.box for line in lines.blocks)
    paragraph = block(text, (first.left, first.top, first.right, last.bottom))
    [result] = await exported((page(paragraph), picture))
    [found], [truth] = result.search_for("雾笛响"), printed.search_for("雾笛响")
    assert tuple(found) == pytest.approx(tuple(truth), abs=6)


@pytest.mark.parametrize(
    ("mode", "kind"), [("1", "PNG"), ("L", "PNG"), ("P", "PNG"), ("L", "JPEG"), ("RGB", "JPEG")]
)
async def test_the_page_looks_like_the_scan_and_has_the_papers_size(mode, kind):
    image = Image.new("RGB", (203, 100), "white")
    image.paste((0, 0, 90), (10, 10, 60, 40))
    picture = Picture(encode(image.convert(mode), kind), 203, 100, dpi=144)
    [result] = await exported((page(block("unseen", (0.5, 0.5, 0.9, 0.9))), picture))
    assert tuple(result.rect) == pytest.approx((0, 0, 101.5, 50), abs=0.02)
    assert [span["type"] for span in result.get_texttrace()] == [3]
    pixels = result.get_pixmap(dpi=144)
    for at in [(30, 20), (150, 70)]:
        assert pixels.pixel(*at) == pytest.approx(
            image.convert(mode).convert("RGB").getpixel(at), abs=6
        )


async def test_each_cell_of_a_table_is_in_its_row_and_column():
    rows = [[("Part", 2, 1), ("Price", 1, 2)], ["net", "gross"], ["Lamp", "48", "57"]]
    [result] = await exported((page(table(rows, (0, 0, 1, 0.09))), scanned(paper())[1]))
    words = ("Part", "Price", "net", "gross", "Lamp", "48", "57")
    middles = [(rect.tl + rect.br) / 2 for [rect] in map(result.search_for, words)]
    cells = [(int(at.x // 100), int((at.y + 0.5) // 12)) for at in middles]
    assert cells == [(0, 1), (1, 0), (1, 1), (2, 1), (0, 2), (1, 2), (2, 2)]


async def test_any_script_is_found_by_two_readers(program, tmp_path):
    blocks = [block(text, (0.1, n / 9, 0.9, n / 9 + 0.04)) for n, text in enumerate(SCRIPTS, 1)]
    path = tmp_path / "out.pdf"
    path.write_bytes(await Scans([(page(*blocks), scanned(paper())[1])]).exported(write_pdf))
    subprocess.run([program("qpdf"), "--check", path], check=True, capture_output=True)
    poppler = subprocess.run([program("pdftotext"), path, "-"], capture_output=True, text=True)
    assert poppler.stderr == ""
    for extracted in (poppler.stdout, pymupdf.open(path)[0].get_text()):
        assert [text for text in SCRIPTS if text not in extracted] == []


async def test_pages_without_a_scan_say_so_and_keep_their_place():
    first, second = await exported(
        (page(status=pb.PAGE_STATUS_FAILED, reason="skipped"), None),
        (page(block("still searchable"), width=2000, height=1000), None),
    )
    assert first.get_text() == "Page 1 is missing: skipped.\n"
    assert not first.get_pixmap().is_unicolor
    assert second.search_for("still searchable")
    assert second.search_for("The scan of page 2 is not available")
    [empty] = await exported()
    assert empty.get_text() == "No page has been read.\n"


@pytest.mark.parametrize("seed", range(20))
async def test_no_text_is_lost_whatever_the_boxes(seed):
    rng = random.Random(seed)

    def box():
        (left, right), (top, bottom) = (
            sorted(rng.choices([0, 0.001, 0.4, 0.41, 1], k=2)) for _ in "xy"
        )
        return rng.choice([None, *[(left, top, right, bottom)] * 3])

    def text():
        return "".join(rng.choices(["word ", "字", "\n", "x" * 50, "\t"], k=rng.randrange(40)))

    blocks = [block(text(), box()) for _ in range(6)]
    blocks.append(table([[(text(), rng.randrange(9), 10**9)], [], [text(), "1"]], box()))
    noise = Image.frombytes("L", (30, 40), rng.randbytes(1200)).resize((600, 800))
    [result] = await exported((page(*blocks), Picture(encode(noise, "JPEG"), 600, 800, 100)))
    drawn = "".join(chr(glyph[0]) for span in result.get_texttrace() for glyph in span["chars"])
    assert "".join(drawn.split()) == "".join("".join(b.text for b in blocks).split())


async def test_the_bytes_repeat_and_the_review_pages_memory_does_not_grow():
    picture = Picture(encode(tiny_image(0)), 32, 32, 72)

    def sheets(count):
        return Scans((page(block(f"Page {n}", (0, 0, 1, 1))), picture) for n in range(count))

    async def peak(count):
        # So that each collection below is quick.
        gc.freeze()
        tracemalloc.start()
        try:
            async for _ in html.write(sheets(count)):
                # Empties Python's free lists, which would be counted as kept.
                gc.collect()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            gc.unfreeze()

    for write in write_pdf, html.write:
        assert await sheets(3).exported(write) == await sheets(3).exported(write)
    # A page that was kept would take hundreds of bytes.
    assert await peak(550) - await peak(50) < 500 * 150
