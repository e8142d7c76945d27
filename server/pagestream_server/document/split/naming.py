"""Finds a document's title and date on its first page."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache

from babel.dates import get_month_names

from pagestream.labels import FIGURES, MARGINS
from pagestream.v1.document_pb2 import Page
from pagestream_page.terms import terms, text_of

_LONGEST_TITLE = 80
_LANGUAGES = "en", "de", "fr", "es", "it", "nl", "pt", "sv", "da", "ru"
_YEAR, _DAY = r"(?P<year>(?:19|20)\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_NAME = r"(?P<month>[^\W\d]{3,12})\.?"
_DATES = [
    re.compile(rf"(?<![\w./-]){form}(?!\d|[/-]\d)")
    for form in (
        rf"{_YEAR}(?P<stop>[-./])(?P<month>\d\d?)(?P=stop)(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)(?P<stop>[-./]) ?(?P<month>\d\d?)(?P=stop) ?{_YEAR}",
        rf"{_DAY}\.?[ -](?:of |de )?{_NAME},?[ -](?:de )?{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
    )
] + [re.compile(rf"{_YEAR} ?\u5e74 ?(?P<month>\d\d?) ?\u6708 ?(?P<day>\d\d?) ?\u65e5")]
# A date after one of these is of something else.
_OTHER = re.compile(
    r"\b(?:due|by|until|expir\w*|birth|born|dob|fallig\w*|bis|geb\w*|echeance)\b(?: [a-z]+){0,2}$"
)


@cache
def _months() -> dict[str, int]:
    names = (get_month_names(w, locale=l) for w in ("wide", "abbreviated") for l in _LANGUAGES)  # noqa: E741
    return {"sept": 9} | {terms(name): month for some in names for month, name in some.items()}


def _dates(text: str) -> Iterator[tuple[int, str]]:
    for found in (found for form in _DATES for found in form.finditer(text)):
        day, name = int(found["day"]), found["month"]
        month = int(name) if name.isdecimal() else _months().get(terms(name), 0)
        is_ambiguous = False
        if found.end("year") == found.end() and found.groupdict().get("stop") in ("/", "-"):
            is_ambiguous = day != month and max(day, month) <= 12
            day, month = (month, day) if month > 12 else (day, month)
        if not _OTHER.search(terms(text[max(found.start() - 30, 0) : found.start()])):
            with suppress(ValueError):
                written = date(int(found["year"]), month, day).isoformat()
                yield found.start(), "" if is_ambiguous else written


def date_of(page: Page) -> str:
    """Return the page's first date that is no deadline or birthday. "" if it could be two days."""
    return min(_dates(text_of(page)), default=(0, ""))[1]


def title_of(page: Page) -> str:
    """Return the page's first heading, or else its first line of words."""
    blocks = [block for block in page.blocks if sum(map(str.isalpha, block.text)) > 1]
    blocks.sort(key=lambda b: (b.label != "title", b.label in MARGINS | FIGURES or bool(b.rows)))
    line = blocks[0].text.strip().partition("\n")[0] if blocks else ""
    return next(iter(textwrap.wrap(" ".join(line.split()), _LONGEST_TITLE)), "")
