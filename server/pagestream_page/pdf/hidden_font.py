"""Builds the font of the invisible text. Its glyphs are plain boxes, so it suits any script."""

import io
import struct
import unicodedata
from functools import cache

from bidi import get_display
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pikepdf import Dictionary, Name, Pdf

from pagestream_page.pdf.lines import WIDTHS, width_of

# In thousandths of an em.
ASCENT, DESCENT = 800, -200
_NAME = "PagestreamHidden"
_MAX_CODE = 0xFFFF
# The most entries that one section of a CMap may have.
_CMAP_SECTION = 100


@cache
def _font_file() -> bytes:
    """A TrueType font with a glyph for each width, after the empty one that every font has."""
    widths = {".notdef": 0} | {f"w{width}": width for width in WIDTHS}
    glyphs = {}
    for name, width in widths.items():
        pen = TTGlyphPen(None)
        if width:
            pen.moveTo((0, DESCENT))
            for corner in ((0, ASCENT), (width, ASCENT), (width, DESCENT)):
                pen.lineTo(corner)
            pen.closePath()
        glyphs[name] = pen.glyph()
    builder = FontBuilder(1000)
    builder.updateHead(created=0, modified=0)
    builder.setupGlyphOrder(list(widths))
    builder.setupCharacterMap({})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics({name: (width, 0) for name, width in widths.items()})
    builder.setupHorizontalHeader(ascent=ASCENT, descent=DESCENT)
    builder.setupNameTable({"familyName": _NAME, "styleName": "Regular", "psName": _NAME})
    builder.setupPost()
    builder.save(file := io.BytesIO())
    return file.getvalue()


def _as_printed(line: str) -> str:
    """From left to right. PDF readers expect Arabic and Hebrew so, and turn them round again."""
    kinds = [unicodedata.bidirectional(letter) for letter in line]
    backward = kinds.count("R") + kinds.count("AL")
    if not backward:
        return line
    printed: str = get_display(line, base_dir="R" if backward >= kinds.count("L") else "L")
    return printed


class HiddenFont:
    """Gives each letter a code as it first appears, and is written once all are known."""

    def __init__(self, pdf: Pdf) -> None:
        self._pdf = pdf
        self.object = pdf.make_indirect(Dictionary())
        self._codes = {"\ufffd": 1}

    def _code(self, letter: str) -> int:
        if len(self._codes) < _MAX_CODE:
            return self._codes.setdefault(letter, len(self._codes) + 1)
        return self._codes.get(letter, 1)

    def encode(self, line: str) -> str:
        """Encode a line as a PDF string. It is all hexadecimal, so no text can break out of it."""
        return "<" + "".join(f"{self._code(letter):04x}" for letter in _as_printed(line)) + ">"

    def _to_unicode(self) -> bytes:
        pairs = [
            f"<{code:04x}> <{letter.encode('utf-16-be').hex()}>"
            for letter, code in self._codes.items()
        ]
        lines = [
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
            "/CIDSystemInfo <</Registry (Adobe) /Ordering (UCS) /Supplement 0>> def",
            "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
            "1 begincodespacerange <0000> <ffff> endcodespacerange",
        ]
        for first in range(0, len(pairs), _CMAP_SECTION):
            section = pairs[first : first + _CMAP_SECTION]
            lines += [f"{len(section)} beginbfchar", *section, "endbfchar"]
        lines.append("endcmap CMapName currentdict /CMap defineresource pop end end")
        return "\n".join(lines).encode()

    def finish(self) -> None:
        """Fill the font's object in. Call it once, after the last `encode`."""
        pdf, name = self._pdf, Name(f"/{_NAME}")
        widths = [width_of(letter) for letter in self._codes]
        glyph_ids = [0, *(WIDTHS.index(width) + 1 for width in widths)]
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=name,
            Flags=4,
            ItalicAngle=0,
            StemV=80,
            FontBBox=[0, DESCENT, 1000, ASCENT],
            Ascent=ASCENT,
            Descent=DESCENT,
            CapHeight=ASCENT,
            FontFile2=pdf.make_stream(_font_file(), Length1=len(_font_file())),
        )
        face = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=name,
            CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            FontDescriptor=pdf.make_indirect(descriptor),
            CIDToGIDMap=pdf.make_stream(struct.pack(f">{len(glyph_ids)}H", *glyph_ids)),
            W=[1, widths],
        )
        font = self.object
        font.Type, font.Subtype, font.BaseFont = Name.Font, Name.Type0, name
        font.Encoding, font.DescendantFonts = Name("/Identity-H"), [pdf.make_indirect(face)]
        font.ToUnicode = pdf.make_stream(self._to_unicode())
