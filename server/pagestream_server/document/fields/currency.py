"""Finds the currency that a document's amounts are in."""

import re
from collections import Counter
from collections.abc import Sequence

from babel.numbers import is_currency

from pagestream_server.document.fields.rows import Row, Span
from pagestream_server.document.fields.values import Citation, Value

# ISO 4217 also has words such as ALL, CUP and TOP, so only the codes in wide use are looked for.
_CODES = (
    "AED ARS AUD BGN BRL CAD CHF CLP CNY COP CZK DKK EUR GBP HKD HUF IDR ILS INR ISK JPY KRW MAD "
    "MXN MYR NOK NZD PHP PLN RON RUB SAR SEK SGD THB TWD UAH USD ZAR"
)
# The currencies that each sign stands for, the commonest first.
_SIGNS = {code: [code] for code in _CODES.split()} | {
    sign: codes.split()
    for sign, codes in {
        "$": "USD CAD AUD NZD SGD HKD MXN ARS CLP COP TWD MYR",
        "US$": "USD",
        "CA$": "CAD",
        "C$": "CAD",
        "AU$": "AUD",
        "A$": "AUD",
        "NZ$": "NZD",
        "HK$": "HKD",
        "R$": "BRL",
        "\u20ac": "EUR",
        "EURO": "EUR",
        "Euro": "EUR",
        "Eur": "EUR",
        "euro": "EUR",
        "euros": "EUR",
        "\xa3": "GBP",
        "\xa5": "JPY CNY",
        "\u20b9": "INR",
        "\u20a9": "KRW",
        "\u20bd": "RUB",
        "\u20ba": "TRY",
        "\u20aa": "ILS",
        "\u0e3f": "THB",
        "Fr.": "CHF",
        "RM": "MYR",
        "Rp": "IDR",
        "DH": "MAD AED",
        "kr": "SEK NOK DKK ISK",
        "z\u0142": "PLN",
        "K\u010d": "CZK",
    }.items()
}
_WORDS = "|".join(map(re.escape, sorted(filter(lambda s: s[0].isalpha(), _SIGNS), key=len)[::-1]))
_SYMBOLS = "".join(sign for sign in _SIGNS if not sign[0].isalpha())
# A pattern for any sign or code of a currency.
SIGN = rf"(?<![^\W\d])(?:{_WORDS})(?![^\W\d])|[{_SYMBOLS}]"
_SIGN = re.compile(SIGN)
_US_ADDRESS = re.compile(r"\b[A-Z]{2},? \d{5}(?:-\d{4})?$|\bUSA\b|United States")


def without_signs(text: str) -> str:
    """Return a text without its currencies."""
    return _SIGN.sub("", text)


def code_of(sign: str) -> str | None:
    """Return the ISO code that a sign or a code stands for, if it is only one."""
    codes = _SIGNS.get(sign, [])
    return codes[0] if len(codes) == 1 else sign.upper() if is_currency(sign.upper()) else None


def signs_of(code: str) -> list[str]:
    """Return the ways in which a currency may be printed."""
    return [sign for sign, codes in _SIGNS.items() if code in codes] or [code]


def currency_of(rows: Sequence[Row], total: Span | None) -> Value:
    """Return the ISO code of the currency beside the total, or else of the commonest one."""
    signs = [Span(row, *found.span()) for row in rows for found in _SIGN.finditer(row.text)]
    if not signs or total is None:
        return Value()
    counts = Counter(_SIGNS[sign.text][0] for sign in signs)
    beside = [sign for sign in signs if sign.row is total.row]
    if beside:
        best = min(beside, key=lambda s: min(abs(s.start - total.end), abs(total.start - s.end)))
    else:
        best = max(signs, key=lambda sign: (counts[_SIGNS[sign.text][0]], sign.confidence))
    codes = _SIGNS[best.text]
    if len(codes) == 1:
        has_rival = any(codes[0] not in _SIGNS[sign.text] for sign in signs)
        is_clear = bool(beside) or not has_rival or counts[codes[0]] > 2 * len(signs) / 3
        doubt = "" if is_clear else "the document has several currencies"
        return Value(codes[0], Citation.of(best), doubt)
    for sign in signs:
        if len(_SIGNS[sign.text]) == 1 and _SIGNS[sign.text][0] in codes:
            return Value(_SIGNS[sign.text][0], Citation.of(sign))
    in_america = any(_US_ADDRESS.search(cell.text) for row in rows for cell in row.cells)
    is_clear = codes[0] == "USD" and in_america
    doubt = "" if is_clear else f"{best.text} is the sign of several currencies"
    return Value(codes[0], Citation.of(best), doubt)
