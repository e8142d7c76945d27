"""Run this module to write the font file again, after a change to its widths."""

import io

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from pagestream_page.pdf.hidden_font import ASCENT, DESCENT, FONT_FILE, NAME
from pagestream_page.pdf.lines import EM, WIDTHS


def box(width):
    pen = TTGlyphPen(None)
    if width:
        pen.moveTo((0, DESCENT))
        for corner in (0, ASCENT), (width, ASCENT), (width, DESCENT):
            pen.lineTo(corner)
        pen.closePath()
    return pen.glyph()


def build():
    widths = {".notdef": 0} | {f"w{width}": width for width in WIDTHS}
    builder = FontBuilder(EM)
    builder.updateHead(created=0, modified=0)
    builder.setupGlyphOrder(list(widths))
    builder.setupCharacterMap({})
    builder.setupGlyf({name: box(width) for name, width in widths.items()})
    builder.setupHorizontalMetrics({name: (width, 0) for name, width in widths.items()})
    builder.setupHorizontalHeader(ascent=ASCENT, descent=DESCENT)
    builder.setupNameTable({"familyName": NAME, "styleName": "Regular", "psName": NAME})
    builder.setupPost()
    file = io.BytesIO()
    builder.save(file)
    return file.getvalue()


def test_the_font_file_has_a_box_for_each_width():
    assert FONT_FILE.read_bytes() == build()


if __name__ == "__main__":
    FONT_FILE.write_bytes(build())
