"""Finds the print of a value that came from elsewhere: an e-invoice, a model or a person."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import accumulate

from pagestream_server.document.fields.amounts import numbers_in
from pagestream_server.document.fields.dates import Dates
from pagestream_server.document.fields.rows import Span, Word, fold, words_of
from pagestream_server.document.fields.sheet import Sheet
from pagestream_server.document.fields.values import SURE, UNSURE, Citation

# Case, accents, spaces and punctuation do not count, but a mark inside a number does. In a script
# without spaces each letter is a token.
_TOKEN = re.compile(
    r"\d+(?:[.,]\d+)*|[\u2e80-\u9fff\u0e00-\u0eff]|[^\W\d_\u2e80-\u9fff\u0e00-\u0eff]+"
)
# A common number, such as 1, is looked at in so many places.
_MOST_PLACES = 100
_HINT = re.compile(r"[^\W\d_]{4,}")

# A print, and why it may not be the value's.
Located = tuple[Citation, str]


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(fold(text))


class Locator:
    """Looks for values in a document. `hint` has words that may be printed beside one."""

    def __init__(self, sheet: Sheet, dates: Dates) -> None:
        self._sheet, self._dates = sheet, dates

    @cached_property
    def _stream(self) -> tuple[str, list[int], list[tuple[int, int, Word]]]:
        """All the tokens in reading order, where each begins, and the page and word of each."""
        words = [(page.number, word) for page in self._sheet.pages for word in words_of(page)]
        tokens, owners = [], []
        for index, (page, word) in enumerate(words):
            for token in _tokens(word.text):
                tokens.append(token)
                owners.append((index, page, word))
        return "".join(tokens), [0, *accumulate(map(len, tokens))], owners

    @cached_property
    def _numbers(self) -> dict[Decimal, list[Span]]:
        """Where each number is printed, without its sign."""
        spans = defaultdict(list)
        for number in (number for row in self._sheet.rows for number in numbers_in(row)):
            for size in map(abs, number.readings):
                is_as_printed = not number.is_mended or number.span.text == str(size)
                if is_as_printed and not self._dates.covers(number.span):
                    spans[size].append(number.span)
        return spans

    def text(self, value: str) -> Located | None:
        """Find a text as whole words. It may run over lines, and be broken by a hyphen."""
        letters, starts, owners = self._stream
        wanted = "".join(_tokens(value))
        at = letters.find(wanted) if wanted else -1
        while at >= 0:
            first, end = bisect_left(starts, at), bisect_left(starts, at + len(wanted))
            if starts[first] == at and starts[end] == at + len(wanted):
                page = owners[first][1]
                words = list({i: word for i, on, word in owners[first:end] if on == page}.values())
                printed = " ".join(word.text for word in words)
                is_sure = min(word.confidence for word in words) >= SURE
                return Citation.of_words(printed, page, words), "" if is_sure else UNSURE
            at = letters.find(wanted, at + 1)
        return self._sign(value.strip())

    def _sign(self, sign: str) -> Located | None:
        """Find what has no letter or digit, such as the sign of a currency."""
        for row in self._sheet.rows if sign and not _tokens(sign) else ():
            if (at := row.text.find(sign)) >= 0:
                return Citation.of(Span(row, at, at + len(sign))), ""
        return None

    def _nearest(self, spans: Iterable[Span], hint: str) -> Span | None:
        words = set(_HINT.findall(fold(hint)))
        return max(spans, key=lambda span: sum(w in span.row.folded for w in words), default=None)

    def number(self, value: Decimal, hint: str = "") -> Located | None:
        """Find a number in any spelling. Its sign may be told in words, so that does not count."""
        span = self._nearest(self._numbers.get(abs(value), [])[:_MOST_PLACES], hint)
        return (Citation.of(span), "" if span.confidence >= SURE else UNSURE) if span else None

    def date(self, value: date, hint: str = "") -> Located | None:
        """Find a day in any spelling."""
        found = {p.span: p for p in self._dates.printed if value in p.readings.values()}
        if not (span := self._nearest(found, hint)):
            return None
        day, doubt = self._dates.read(found[span])
        if day != value:
            doubt = f"its print more likely means {day}"
        return Citation.of(span), doubt or ("" if span.confidence >= SURE else UNSURE)

    def value(self, value: object, hint: str = "") -> Located | None:
        """Find a text, a number or a day. Nothing else has a print."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, date):
            return self.date(value, hint)
        if isinstance(value, Decimal | int | float) and not isinstance(value, bool):
            return self.number(Decimal(str(value)), hint)
        return None
