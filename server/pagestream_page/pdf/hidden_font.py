"""Embeds the font of the invisible text. Its glyphs are plain boxes, so it suits any script."""

import struct
import unicodedata
from pathlib import Path

from pikepdf import Dictionary, Name, Pdf

from pagestream_page.pdf.lines import EM, WIDTHS, width_of

NAME = "PagestreamHidden"
# It has a glyph for each of `WIDTHS`, after the empty one. Its test says how to build it.
FONT_FILE = Path(__file__).with_suffix(".ttf")
# These are in thousandths of an em.
ASCENT = 800
DESCENT = -200
_MAX_CODE = 0xFFFF
_MAX_CMAP_SECTION_ENTRIES = 100


def _visual_order(text: str) -> str:
    """Order letters from left to right, as PDF readers expect even of Arabic and Hebrew."""
    classes = [unicodedata.bidirectional(letter) for letter in text]
    backward = classes.count("R") + classes.count("AL")
    if not backward:
        return text
    # Most documents never need this library.
    from bidi import get_display

    return str(get_display(text, base_dir="R" if backward >= classes.count("L") else "L"))


class HiddenFont:
    """Gives each letter a code as it first appears, and is written once all are known."""

    def __init__(self, pdf: Pdf) -> None:
        self._pdf = pdf
        self.object = pdf.make_indirect(Dictionary())
        self._codes = {"\N{REPLACEMENT CHARACTER}": "0001"}

    def encode(self, text: str) -> str:
        """Encode text as a PDF string. It is all hexadecimal, so nothing can break out of it."""
        letters, codes = _visual_order(text), self._codes
        for letter in letters:
            if letter not in codes and len(codes) < _MAX_CODE:
                codes[letter] = f"{len(codes) + 1:04x}"
        return "<" + "".join([codes.get(letter, "0001") for letter in letters]) + ">"

    def _to_unicode(self) -> bytes:
        pairs = [
            f"<{code}> <{letter.encode('utf-16-be').hex()}>" for letter, code in self._codes.items()
        ]
        lines = [
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
            "/CIDSystemInfo <</Registry (Adobe) /Ordering (UCS) /Supplement 0>> def",
            "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
            "1 begincodespacerange <0000> <ffff> endcodespacerange",
        ]
        for first in range(0, len(pairs), _MAX_CMAP_SECTION_ENTRIES):
            section = pairs[first : first + _MAX_CMAP_SECTION_ENTRIES]
            lines += [f"{len(section)} beginbfchar", *section, "endbfchar"]
        lines.append("endcmap CMapName currentdict /CMap defineresource pop end end")
        return "\n".join(lines).encode()

    def finish(self) -> None:
        """Fill the font's object in. Call it once, after the last `encode`."""
        pdf, name = self._pdf, Name(f"/{NAME}")
        widths = [width_of(letter) for letter in self._codes]
        glyph_ids = [0, *(WIDTHS.index(width) + 1 for width in widths)]
        program = FONT_FILE.read_bytes()
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=name,
            Flags=4,
            ItalicAngle=0,
            StemV=80,
            FontBBox=[0, DESCENT, EM, ASCENT],
            Ascent=ASCENT,
            Descent=DESCENT,
            CapHeight=ASCENT,
            FontFile2=pdf.make_stream(program, Length1=len(program)),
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
