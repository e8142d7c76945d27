"""Finds the amounts of money and the percentages in a row."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from babel.numbers import NumberFormatError, parse_decimal

from pagestream_server.document.fields.currency import SIGN, without_signs
from pagestream_server.document.fields.rows import Row, Span

# A locale for each decimal mark.
_LOCALES = "en", "de"
_NUMBER = re.compile(
    r"(?<![\d/])(?<!\d[.,:])"
    r"(?:(?P<spaced>[1-9]\d{0,2}(?: \d{3})+[.,]\d\d)"
    r"|\d++(?:(?:[.,'\u2019]| ?[.,] ?(?=\d\d\b))\d++)*+)"
    r"(?P<no_cents>[.,]--?)?(?![\d/:])"
)
_PERCENT = re.compile(r" ?%")
_UNIT = re.compile(r" ?(?:kg|g|ml|cl|ltr|mm|cm|km|kwh|uhr|h|am|pm)\b|l\b|[a-z]{4}")
_SIGN_BEFORE = re.compile(rf"(?:{SIGN}) ?-?$")
_SIGN_AFTER = re.compile(rf" ?(?:{SIGN})")
_MINUS_BEFORE = re.compile(rf"(?:(?<![\w-])|{SIGN})[-\u2013\u2212](?:(?:{SIGN}) ?)?$|(?:^|\t)- $")
_MINUS_AFTER = re.compile(r"-(?![\w-])| ?CR\b")
# An amount at the end of a row, whose decimal mark is lost or one of whose digits became a letter.
_DAMAGED = re.compile(
    r"(?<![\w.,/:-])(?<!\d )(?P<whole>[\dOoIl]{1,5})[-:;., ]?(?P<cents>[\dOoCIlSBU]{2})"
    rf"(?=(?: ?(?:{SIGN}))?\W*$)"
)
_DIGITS = str.maketrans("OoCUIlSB", "00001158")
_MOST_DIGITS = 15
# So many characters before a number may hold its sign and currency.
_AFFIX = 8


@dataclass(frozen=True)
class Number:
    """Holds a number of a row, with each value that it can be read as, the likeliest first."""

    span: Span
    readings: tuple[Decimal, ...]
    # It has two decimals or a currency.
    is_money: bool
    is_percentage: bool = False
    # It was read by mending its print, and so counts only if something confirms it.
    is_mended: bool = False

    @property
    def value(self) -> Decimal:
        """Its likeliest reading."""
        return self.readings[0]


def readings(text: str) -> list[Decimal]:
    """Return what some digits mean with a point and with a comma as the decimal mark."""
    plain = re.sub(r"[\s'\u2019]", "", text)
    if sum(map(str.isdigit, plain)) > _MOST_DIGITS:
        return []
    *groups, last = re.split("[.,]", plain)
    if not groups:
        return [Decimal(last)]
    is_grouped = all(len(group) == 3 for group in groups[1:])
    if len(last) != 3:
        # A recogniser confuses the two marks, so the last one is the decimal mark, whichever it is.
        is_lakhs = all(len(group) == 2 for group in groups[1:-1]) and len(groups[-1]) == 3
        return [Decimal(f"{''.join(groups)}.{last}")] if is_grouped or is_lakhs else []
    found = []
    for locale in _LOCALES:
        with suppress(NumberFormatError):
            found.append(parse_decimal(plain, locale, strict=False))
    if groups[0].startswith("0") or len(groups[0]) > 3:
        return [min(found)] if found and len(groups) == 1 else []
    # Money has no third decimal, so the mark more likely parts thousands.
    return sorted(set(found), reverse=True) if is_grouped else []


def _number(row: Row, found: re.Match[str], start: int) -> Number | None:
    end, digits_end = found.end(), found.end() - len(found["no_cents"] or "")
    digits, before = row.folded[start:digits_end], row.text[max(start - _AFFIX, 0) : start]
    if not (values := readings(digits)):
        return None
    if _PERCENT.match(row.text, end):
        return Number(Span(row, start, end), (min(values),), is_money=False, is_percentage=True)
    has_cents = bool(re.search(r"[.,] ?\d\d$", digits) or found["no_cents"])
    has_sign = bool(_SIGN_BEFORE.search(before) or _SIGN_AFTER.match(row.text, end))
    is_money = has_sign or (has_cents and not _UNIT.match(row.folded, end))
    is_bracketed = before.endswith("(") or before[-2:-1] == "("
    is_bracketed = is_bracketed and row.text[end : end + 1] == ")" and has_cents
    if is_bracketed or _MINUS_BEFORE.search(before) or _MINUS_AFTER.match(row.text, end):
        values = [-value for value in values]
        start -= before.endswith("-")
    return Number(Span(row, start, end), tuple(values), is_money)


def _numbers(row: Row) -> Iterator[Number]:
    for found in _NUMBER.finditer(row.folded):
        start = found.start()
        lead = without_signs(row.text[:start].rpartition("\t")[2]).rstrip()
        if found["spaced"] and found["spaced"][-3] == "." and lead[-1:].isalpha():
            # After a word, and with a decimal point, "3 270.30" is a quantity and a price.
            start += found["spaced"].index(" ") + 1
        if number := _number(row, found, start):
            yield number


def _mended(row: Row) -> Number | None:
    found = _DAMAGED.search(row.text)
    if not found or sum(map(str.isdigit, found[0])) < 2:
        return None
    whole, cents = found["whole"].translate(_DIGITS), found["cents"].translate(_DIGITS)
    values = [Decimal(f"{whole}.{cents}")]
    if found[0].isdecimal():
        values.append(Decimal(found[0]))
    return Number(Span(row, *found.span()), tuple(values), is_money=True, is_mended=True)


def numbers_in(row: Row) -> list[Number]:
    """Return a row's numbers, from left to right."""
    numbers = list(_numbers(row))
    mended = _mended(row) if numbers else None
    if not mended:
        return numbers
    beneath = [number for number in numbers if number.span.overlaps(mended.span)]
    if any(number.is_money and number.span == mended.span for number in beneath):
        if not mended.span.text.isdecimal():
            return numbers
        # With its currency, a whole number is an amount as it stands, unless a check says not.
        mended = Number(mended.span, mended.readings[::-1], is_money=True)
    elif any(number.is_money and number.span.start < mended.span.start for number in beneath):
        return numbers
    others = [number for number in numbers if number not in beneath]
    return sorted([*others, mended], key=lambda number: number.span.start)
