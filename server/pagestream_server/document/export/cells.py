"""Decides which cells are numbers. In doubt a cell is text, which loses nothing."""

import re
from typing import NamedTuple

# A spreadsheet runs what begins with one of these, in either width.
_FORMULA = tuple("=+-@\t\r\uff1d\uff0b\uff0d\uff20")
# More digits with nothing between them are an id, and a spreadsheet keeps only 15 of any number.
_PLAIN_DIGITS, _DIGITS = 9, 15
_NUMBER = re.compile(
    r"(?P<minus>\u2212)?(?P<currency>[$\u20ac\xa3\xa5] ?)?"
    r"(?P<whole>0|[1-9][0-9]*|[1-9][0-9]{0,2}(?P<group>[,.'\xa0\u202f])[0-9]{3}(?:(?P=group)[0-9]{3})*)"
    r"(?:(?P<point>[.,])(?P<fraction>[0-9]+))?(?P<unit> ?[%\u20ac])?"
)


class Number(NamedTuple):
    """Holds a cell's value, and the spreadsheet format that shows it as it was printed."""

    value: float
    format: str


def number(text: str) -> Number | None:
    """Return the number that a cell can only mean, or None if it is to stay text."""
    if not (found := _NUMBER.fullmatch(text)):
        return None
    whole, group, fraction = found["whole"], found["group"], found["fraction"] or ""
    digits = re.sub(r"\D", "", whole)
    # 1,234 and 1.234 are each a thousand times more in some countries than in others.
    is_ambiguous = re.fullmatch(
        r"[1-9][0-9]{0,2}[.,][0-9]{3}", text.strip("\u2212$\u20ac\xa3\xa5% ")
    )
    is_long = len(digits + fraction) > _DIGITS or (
        len(whole) > _PLAIN_DIGITS and whole == text and not group
    )
    # Thrice three digits between stops may be an address or a telephone number.
    is_code = group == "." and not fraction
    if is_ambiguous or is_long or is_code or (group and group == found["point"]):
        return None
    value = float(f"{'-' * bool(found['minus'])}{digits}.{fraction or 0}")
    shown = ("#,##0" if group else "0") + ("." + "0" * len(fraction) if fraction else "")
    if (unit := found["unit"] or "").endswith("%"):
        return Number(round(value / 100, len(fraction) + 2), f"{shown}%")
    before, after = (f'"{part}"' if part else "" for part in (found["currency"], unit))
    return Number(value, before + shown + after)


def inert(text: str) -> str:
    """Put an apostrophe before a CSV field that a spreadsheet would take for a formula."""
    return f"'{text}" if text.startswith(_FORMULA) else text
