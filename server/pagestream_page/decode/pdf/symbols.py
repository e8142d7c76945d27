"""Names the check boxes, ticks and bullets of symbol fonts, which a PDF gives as mere codes."""

import re
from functools import lru_cache

EMPTY_BOXES = frozenset("\u2610\u25a1\u25a2\u25fb\u274f\u2750\u2751\u2752\u2b1c")
TICKED_BOXES = frozenset("\u2611\u2612\u22a0\u2327\u2705\u274e\U0001f5f5\U0001f5f7\U0001f5f9")
EMPTY_BUTTONS = frozenset("\u25cb\u25ef\u274d\u26aa\u2b58")
CHOSEN_BUTTONS = frozenset("\u25c9\u29bf\U0001f518")
BOXES = EMPTY_BOXES | TICKED_BOXES
BOXES_AND_BUTTONS = BOXES | EMPTY_BUTTONS | CHOSEN_BUTTONS
TICKS = frozenset("xX\xd7\u2713\u2714\u2715\u2716\u2717\u2718\u221a\u2022\u25a0\u25cf\u25c6\u2605")

# Windows puts the 256 codes of a symbol font here, in the area for private use.
_PRIVATE_PAGE = 0xF000
_SYMBOL = {0xB7: "\N{BULLET}"}
_WINGDINGS = {
    **dict.fromkeys((0x6F, 0x70, 0x71, 0x72, 0xA8), "\N{BALLOT BOX}"),
    **dict.fromkeys((0x78, 0xFD), "\N{BALLOT BOX WITH X}"),
    **dict.fromkeys((0x6D, 0xA1, 0xA2), "\N{WHITE CIRCLE}"),
    **dict.fromkeys((0xA4, 0xA5), "\N{FISHEYE}"),
    0x6C: "\N{BLACK CIRCLE}",
    0x6E: "\N{BLACK SQUARE}",
    0x75: "\N{BLACK DIAMOND}",
    0x76: "\N{BLACK DIAMOND MINUS WHITE X}",
    0x9F: "\N{BULLET}",
    0xA7: "\N{BLACK SMALL SQUARE}",
    0xD8: "\N{THREE-D TOP-LIGHTED RIGHTWARDS ARROWHEAD}",
    0xFB: "\N{BALLOT X}",
    0xFC: "\N{CHECK MARK}",
    0xFE: "\N{BALLOT BOX WITH CHECK}",
}
_WINGDINGS_2 = {
    **dict.fromkeys((0x51, 0x53, 0x54), "\N{BALLOT BOX WITH X}"),
    0x4F: "\N{BALLOT X}",
    0x50: "\N{CHECK MARK}",
    0x52: "\N{BALLOT BOX WITH CHECK}",
    0x97: "\N{BULLET}",
    0xA3: "\N{BALLOT BOX}",
}
_DINGBATS = dict(
    zip(
        b"345678Hlmnopqru",
        "\u2713\u2714\u2715\u2716\u2717\u2718\u2605\u25cf\u274d\u25a0\u274f\u2750\u2751\u2752\u25c6",
        strict=True,
    )
)
_FONTS = (
    (re.compile(r"wingdings[ -]?2"), _WINGDINGS_2),
    (re.compile(r"wingdings(?![ -]?3)"), _WINGDINGS),
    (re.compile(r"dingbats|^zadb|^d050000l"), _DINGBATS),
    (re.compile(r"^symbol"), _SYMBOL),
)


@lru_cache(256)
def table_of(font: str) -> dict[int, str]:
    """Return the table by which `str.translate` names the symbols among a font's codes."""
    name = font.rpartition("+")[2].lower()
    codes = next((codes for pattern, codes in _FONTS if pattern.search(name)), {})
    # LibreOffice draws these fonts' private codes with a font of its own.
    private = _WINGDINGS | _SYMBOL if "opensymbol" in name else codes
    return codes | {_PRIVATE_PAGE + code: symbol for code, symbol in private.items()}
