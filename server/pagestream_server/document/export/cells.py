"""Reads the number in one cell, with a point and with a comma as the decimal mark."""

import re
from decimal import Decimal
from typing import Literal, NamedTuple

DecimalMark = Literal[".", ","]
DECIMAL_MARKS: tuple[DecimalMark, ...] = (".", ",")

# A spreadsheet keeps only this many digits of a number.
_MOST_DIGITS = 15
_LONGEST_CELL = 40
_MINUS = "-\u2010\u2011\u2012\u2013\u2212"
_CURRENCY = (
    "(?:US|[ACRS]|AU|CA|HK|NZ)?[$]|[\xa3\xa5\u20a0-\u20bf\u0e3f\u5186\u5143]|kr[.]?|Fr[.]|Rs[.]?"
    "|z\u0142|K\u010d|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR"
)
# What may stand before and after the digits. `_affixes` checks how the parts go together.
_AMOUNT = re.compile(
    rf"(?P<before>(?:[{_MINUS}+( ]|{_CURRENCY})*)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'\u2019 ]*[0-9])?)"
    # As in 12.-, which is a whole amount.
    rf"(?P<no_cents>[.,][{_MINUS}\u2014]{{1,2}})?"
    rf"(?P<after>(?:[{_MINUS})% ]|{_CURRENCY})*)"
)
# The signs around the digits, without currency and spaces, and whether they make it negative.
_SIGNS = {"#": False, "+#": False, "-#": True, "#-": True, "(#)": True}


def _digits_pattern(decimal_mark: str, group_marks: str) -> re.Pattern[str]:
    thousands = rf"[1-9][0-9]{{0,2}}(?P<group>[{group_marks}])[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal_mark == "." else ""
    return re.compile(
        rf"(?P<whole>|0|[1-9][0-9]*|{thousands}{lakhs})(?:[{decimal_mark}](?P<fraction>[0-9]+))?"
    )


_DIGITS = {".": _digits_pattern(".", ",'\u2019 "), ",": _digits_pattern(",", ".'\u2019 ")}


class Number(NamedTuple):
    """Holds a cell's number as it was printed, so that 7.5% has the `amount` 7.5."""

    amount: Decimal
    is_percentage: bool
    is_grouped: bool
    currency: str
    # The spreadsheet format that shows it as it was printed.
    format: str

    @property
    def value(self) -> float:
        """What a spreadsheet calculates with."""
        return float(self.amount / 100 if self.is_percentage else self.amount)

    @property
    def decimals(self) -> int:
        """How many digits follow its decimal mark."""
        return len(f"{self.amount:f}".partition(".")[2])

    @property
    def plain(self) -> str:
        """The number as programs read it: with a minus and a point, and no currency or groups."""
        return f"{self.amount:f}%" if self.is_percentage else f"{self.amount:f}"


class _Affixes(NamedTuple):
    signs: str
    currency: str
    is_currency_first: bool
    is_percentage: bool


def _affixes(before: str, after: str) -> _Affixes | None:
    """Read what stands around the digits, or return None if no number is written so."""
    around = f"{before}#{after}"
    units = re.findall(f"{_CURRENCY}|%", around)
    signs = re.sub(f"[{_MINUS}]", "-", re.sub(f"{_CURRENCY}|[% ]", "", around))
    if len(units) > 1 or signs not in _SIGNS:
        return None
    currency = "" if units in ([], ["%"]) else units[0]
    return _Affixes(signs, currency, currency in before, units == ["%"])


def _format(affixes: _Affixes, is_grouped: bool, decimals: int) -> str:
    shown = "#,##0" if is_grouped else "0"
    if decimals:
        shown += "." + "0" * decimals
    if affixes.is_percentage:
        shown += "%"
    elif affixes.currency and affixes.is_currency_first:
        gap = " " if len(affixes.currency) > 1 and not affixes.currency.endswith("$") else ""
        shown = f'"{affixes.currency}{gap}"{shown}'
    elif affixes.currency:
        shown += f'" {affixes.currency}"'
    if affixes.signs == "(#)":
        return f"{shown};({shown})"
    return f"+{shown};-{shown}" if affixes.signs == "+#" else shown


def readings(text: str) -> dict[DecimalMark, Number]:
    """Return the number that a cell means under each decimal mark that it can be read with."""
    found = _AMOUNT.fullmatch(" ".join(text.split())) if len(text) <= _LONGEST_CELL else None
    affixes = _affixes(found["before"], found["after"]) if found else None
    if not (found and affixes):
        return {}
    numbers: dict[DecimalMark, Number] = {}
    for mark in DECIMAL_MARKS:
        parts = _DIGITS[mark].fullmatch(found["digits"])
        if not parts:
            continue
        whole, fraction = re.sub("[^0-9]", "", parts["whole"]), parts["fraction"] or ""
        contradicts = found["no_cents"] and (fraction or found["no_cents"][0] != mark)
        if contradicts or len(whole + fraction) > _MOST_DIGITS:
            continue
        amount = Decimal(f"{whole or 0}.{fraction}")
        is_grouped = whole != parts["whole"]
        numbers[mark] = Number(
            -amount if _SIGNS[affixes.signs] else amount,
            affixes.is_percentage,
            is_grouped,
            affixes.currency,
            _format(affixes, is_grouped, len(fraction)),
        )
    return numbers
