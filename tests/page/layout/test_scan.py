import pymupdf
from PIL import Image

from pagestream_page.geometry import Recognition, Rect, Word
from pagestream_page.layout import model, scan


def cached_images():
    buffer = pymupdf.mupdf.FzBuffer(0)
    output = pymupdf.mupdf.FzOutput(buffer)
    pymupdf.mupdf.fz_debug_store(output)
    output.fz_close_output()
    return buffer.fz_buffer_extract().count(b"(image ")


def test_the_layout_model_leaves_no_picture_of_the_page_in_memory(monkeypatch):
    columns = [
        [Word("Harbour", Rect(x, y, x + 100, y + 22), 0.99) for x in range(left, left + 440, 112)]
        for left in (80, 680)
        for y in range(200, 1400, 36)
    ]
    during, regions = [], model.regions
    monkeypatch.setattr(
        model, "regions", lambda *a: (regions(*a), during.append(cached_images()))[0]
    )
    assert scan.lay_out(Recognition(columns), Image.new("L", (1240, 1750), 255), False).blocks
    assert during[0] > 0
    assert cached_images() == 0


def test_recognised_lines_from_the_right_keep_their_order():
    def part(text, right, top):
        return [Word(text, Rect(right - 200, top, right, top + 22), 0.99)]

    first, second, third = "\u05d0\u05d1\u05d2", "\u05d3\u05d4\u05d5", "\u05d6\u05d7\u05d8"
    lines = [part(second, 790, 800), part(first, 1000, 800), part(third, 1000, 830)]
    (block,) = scan.lay_out(Recognition(lines), Image.new("L", (1240, 1750), 255), False).blocks
    assert block.text == f"{first} {second} {third}"
    assert round(block.box.right * 1240) == 1000
