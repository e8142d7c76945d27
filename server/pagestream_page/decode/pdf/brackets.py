"""Names the enlarged brackets of TeX's formulas, and puts them on the line that they stand in."""

import re
from typing import Any

from pymupdf import mupdf

from pagestream_page.decode.pdf import fonts
from pagestream_page.decode.pdf.devices import glyph_matrix, glyphs, show_glyph, spans

# The sizes above these are for fractions and matrices, which have no one line.
_NAME = re.compile(r"(paren|bracket|brace)(left|right)[bB]ig")
_BRACKETS = {"paren": "()", "bracket": "[]", "brace": "{}"}
# A bracket hangs from its origin, and is centred this far above the baseline.
_AXIS_EMS = 0.25


def with_named_brackets(text: Any) -> Any:
    """Return an `FzText` that is fit for extraction. It is the same one if it has no brackets."""
    if not any(fonts.is_for_large_signs(mupdf.ll_fz_font_name(span.font)) for span in spans(text)):
        return text
    copy = mupdf.FzText()
    for span, item in glyphs(text):
        place, code = glyph_matrix(span, item), item.ucs
        if name := item.gid >= 0 and _NAME.fullmatch(
            mupdf.ll_fz_get_glyph_name2(span.font, item.gid)
        ):
            ink = mupdf.ll_fz_bound_glyph(span.font, item.gid, mupdf.fz_identity)
            place = mupdf.ll_fz_pre_translate(place, 0, (ink.y0 + ink.y1) / 2 - _AXIS_EMS)
            code = ord(_BRACKETS[name[1]][name[2] == "right"])
        show_glyph(copy, span, item, place, code)
    return copy
