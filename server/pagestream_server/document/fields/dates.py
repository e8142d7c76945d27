"""Finds a document's dates, and chooses the day that it was issued and the day that it is due."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from typing import Literal

from babel.dates import get_date_format, get_month_names

from pagestream_server.document.fields.rows import Row, Span, fold
from pagestream_server.document.fields.sheet import Sheet, roles_of
from pagestream_server.document.fields.values import SURE, UNSURE, Citation, Value
from pagestream_server.document.fields.vocabulary import Role

Order = Literal["dmy", "mdy"]

_MONTH_LANGUAGES = "en", "de", "de_AT", "fr", "es", "it", "nl", "pt", "sv", "da", "ru"
_TIME = r"(?:[01]?\d|2[0-3]) ?[:h][0-5]\d"
_LONG_YEAR = r"(?:19|20)\d\d"
# A recogniser may leave no space between a year and the time.
_YEAR = rf"(?P<year>{_LONG_YEAR}(?!:)|\d\d)(?:(?!\d)|(?=\d\d:\d\d))"
# The 1 of "1er" is often read as a letter.
_DAY = r"(?P<day>\d\d?|\b[il](?=er ))(?:st|nd|rd|th|er|o|\xb0)?"
_NAME = r"(?P<name>[^\W\d]{3,12})\.?"
_START = r"(?<![\d/])(?<!\d[.,-])(?<![a-z]-)"
_END = r"(?![/-]\d|[.,]\d\d)"
_FORMS = [
    re.compile(_START + form + _END)
    for form in (
        rf"(?P<year>{_LONG_YEAR})(?P<mark>[-./])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?!\d)",
        rf"(?P<first>\d\d?) ?(?P<mark>[-./]) ?(?P<second>\d\d?) ?(?P=mark) ?{_YEAR}",
        rf"(?P<first>\d\d)(?P<mark>[.,])(?P<second>\d\d)[.,](?P<year>{_LONG_YEAR})(?!\d)",
        rf"{_DAY}\.?[ /-]?(?:of |de |day of )?{_NAME},?[ /-]?(?:del? )?'?{_YEAR}(?!:)",
        rf"(?<![a-z]){_NAME} ?{_DAY}(?:, ?| |(?=20\d\d))(?P<year>{_LONG_YEAR})(?!\d)",
        rf"(?P<year>{_LONG_YEAR}) ?\u5e74 ?(?P<month>\d\d?) ?\u6708 ?(?P<day>\d\d?) ?\u65e5",
    )
]
# Digits with no marks are a date only after its label or before a time.
_COMPACT_FORMS = [
    re.compile(r"(?<![\w-])(?P<year>20\d\d)(?P<month>\d\d)(?P<day>\d\d)(?![\w-])"),
    re.compile(r"(?<![\w-])(?P<first>\d\d)(?P<second>\d\d)(?P<year>20\d\d)(?![\w-])"),
]
_HAS_YEAR = re.compile(r"\d\d")
_TIME_AFTER = re.compile(rf"\W{{0,3}}(?:[a-z]{{1,5}}\W{{1,2}})?{_TIME}")
_TIME_BEFORE = re.compile(rf"{_TIME}(?::\d\d)?\W{{0,2}}(?:[a-z]{{2,3}}\W)?$")
# As in "Leipzig, den ", at the head of a letter.
_PLACE = re.compile(r"[^\W\d][^\d\t,]{1,30}, ?(?:[a-z]{1,3} )?")
_RANGE_AFTER = re.compile(r" ?(?:-|to|bis|au|al|a|t/m|tot) ?\d{1,4}[./-]\d")
_RANGE_BEFORE = re.compile(r"\d[./-]\d{1,4}\.? ?(?:-|to|bis|au|al|a|t/m|tot) ?$")
_NET_DAYS, _COUNT = re.compile(r"\bnet ?(\d\d)\b(?![.,]\d)"), re.compile(r"\b(\d{1,3}) ?$")
_US_ADDRESS = re.compile(r"\b[A-Z]{2},? \d{5}(?:-\d{4})?\b|\$ ?\d")
_PRICE_COLUMNS = {Role.QUANTITY, Role.PRICE, Role.AMOUNT, Role.TOTAL}
# As in POSIX, two digits from this one up are a year of the last century.
_FIRST_SHORT_YEAR = 69
# A date's label is within this many characters before it.
_LABEL_REACH = 45

# How much each kind of context says that a date is the document's own.
_ISSUED = 6.0
_AFTER_TITLE = 5.0
_LABELLED = 4.0
_TIMED_OR_PLACED = 3.0
_ALONE = 2.0
_IN_A_SENTENCE = 1.0
# A print that is hard to read loses this, so that a clear one of another day can win.
_ILLEGIBLE = 1.25
# Each further print of the same date adds this, up to twice.
_REPEATED = 0.5
# A date is doubtful if another scores within this of it.
_MARGIN = 1.0


@dataclass(frozen=True)
class PrintedDate:
    """Holds a date's print, and the day that it means in each order that it can be read in."""

    span: Span
    readings: dict[Order, date]
    # What parts its day from its month, if both are digits and the year is last.
    mark: str | None = None

    @property
    def is_ambiguous(self) -> bool:
        """Whether it could be two days."""
        return len(set(self.readings.values())) > 1


@cache
def _months() -> dict[str, int]:
    months = {"sept": 9, "mrz": 3, "maerz": 3, "setiembre": 9}
    for language in _MONTH_LANGUAGES:
        for width in "wide", "abbreviated":
            for month, name in get_month_names(width, locale=language).items():
                months.setdefault(fold(name).rstrip("."), month)
    return months


def _readings(found: re.Match[str]) -> dict[Order, date]:
    parts, year = found.groupdict(), int(found["year"])
    if year < 100:
        year += 1900 if year >= _FIRST_SHORT_YEAR else 2000
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        # A version or a section, such as 1.2.10, is no date.
        is_short = len(parts["year"]) == 2 and len(parts["first"] + parts["second"]) == 2
        if is_short and parts.get("mark") == ".":
            return {}
        days: dict[Order, tuple[int, int]] = {"dmy": (second, first), "mdy": (first, second)}
    else:
        month = _months().get(parts["name"], 0) if "name" in parts else int(parts["month"])
        day = int(parts["day"]) if parts["day"].isdecimal() else 1
        days = {"dmy": (month, day), "mdy": (month, day)}
    readings = {}
    for order, (month, day) in days.items():
        with suppress(ValueError):
            readings[order] = date(year, month, day)
    return readings


def _is_timed(span: Span) -> bool:
    text = span.row.folded
    return bool(_TIME_AFTER.match(text, span.end) or _TIME_BEFORE.search(text[: span.start]))


def _dates_in(sheet: Sheet, row: Row) -> list[PrintedDate]:
    dates: list[PrintedDate] = []
    for form in _FORMS + _COMPACT_FORMS:
        at = 0
        while found := form.search(row.folded, at):
            # What is no date, as "15 del 12" is not, may hold the start of one.
            at = found.start() + 1
            span, readings = Span(row, *found.span()), _readings(found)
            if not readings or any(span.overlaps(other.span) for other in dates):
                continue
            if form in _COMPACT_FORMS:
                is_labelled = sheet.roles(sheet.lead(span)) & {Role.DATE, Role.ISSUED, Role.DUE}
                if not (is_labelled or _is_timed(span)):
                    continue
            parts = found.groupdict()
            mark = parts.get("mark", "") if "first" in parts else None
            dates.append(PrintedDate(span, readings, mark))
    return sorted(dates, key=lambda printed: printed.span.start)


def parse(text: str) -> set[date]:
    """Return the days that a text, which is nothing but a date, could mean."""
    found = (form.fullmatch(fold(" ".join(text.split()))) for form in _FORMS)
    return {day for each in found if each for day in _readings(each).values()}


class Dates:
    """Holds a document's dates. `order` is for those that could be two days."""

    def __init__(self, sheet: Sheet, order: Order | None = None) -> None:
        self._sheet, self._asked_order = sheet, order
        rows = (row for row in sheet.rows if _HAS_YEAR.search(row.text))
        self.printed = [printed for row in rows for printed in _dates_in(sheet, row)]
        self._by_row = defaultdict(list)
        for printed in self.printed:
            self._by_row[printed.span.row.index].append(printed.span)

    def covers(self, span: Span) -> bool:
        """Return whether a span is, or is a part of, a date."""
        return any(span.overlaps(other) for other in self._by_row.get(span.row.index, ()))

    def _shown_orders(self) -> set[Order]:
        """Return the orders that the document's other dates show."""
        orders: set[Order] = set()
        named = {p.readings["dmy"] for p in self.printed if p.mark is None}
        for printed in self.printed:
            if printed.mark is not None and len(printed.readings) == 1:
                orders |= printed.readings.keys()
            elif printed.is_ambiguous:
                orders |= {order for order, day in printed.readings.items() if day in named}
        return orders

    def _orders_by_term(self) -> set[Order]:
        """Return the orders in which two of the dates are a stated number of days apart."""
        terms = {int(days) for row in self._sheet.rows for days in _NET_DAYS.findall(row.folded)}
        for label in self._sheet.with_role(Role.DAYS):
            terms.update(map(int, _COUNT.findall(label.span.row.text[: label.span.start])))
        due = [printed for printed in self.printed if self._is_due(printed)][:1]
        return {
            order
            for last in due
            for first in self.printed
            for order in first.readings.keys() & last.readings.keys()
            if (last.readings[order] - first.readings[order]).days in terms
        }

    @cached_property
    def _order(self) -> tuple[Order, bool]:
        """The order of day and month, and whether that is more than a guess."""
        if self._asked_order:
            return self._asked_order, True
        if len(orders := self._shown_orders()) == 1:
            return orders.pop(), True
        # English is written both ways.
        if self._sheet.language not in ("", "en"):
            pattern = get_date_format("short", self._sheet.language).pattern
            return ("dmy" if pattern.index("d") < pattern.index("M") else "mdy"), True
        if len(orders := self._orders_by_term()) == 1:
            return orders.pop(), True
        is_american = any(_US_ADDRESS.search(row.text) for row in self._sheet.rows)
        return ("mdy" if is_american else "dmy"), False

    def read(self, printed: PrintedDate) -> tuple[date, str]:
        """Return the day that a print means, and the doubt if it could as well be another."""
        if not printed.is_ambiguous:
            return next(iter(printed.readings.values())), ""
        order, is_known = self._order
        if not is_known and printed.mark in (".", ","):
            # Where the month comes first, dates are not written with dots.
            order, is_known = "dmy", True
        other = printed.readings["mdy" if order == "dmy" else "dmy"]
        doubt = "" if is_known else f"it could also be {other}; give the order of day and month"
        return printed.readings[order], doubt

    def _lead(self, span: Span) -> Span:
        lead = self._sheet.lead(span)
        earlier = [other.end for other in self._by_row[span.row.index] if other.end <= span.start]
        return Span(span.row, max(lead.start, span.start - _LABEL_REACH, *earlier), span.start)

    def _roles(self, span: Span) -> set[Role]:
        """Return the roles of a date's label, which is before it or else above it."""
        roles = self._sheet.roles(self._lead(span))
        own = {Role.ISSUED, Role.DATE, Role.DUE, Role.UNTIL, Role.OTHER_DATE}
        begins_cell = span.row.text[span.start - 1 : span.start] in ("", "\t")
        if not roles & own and begins_cell:
            heading = self._sheet.above(span)
            columns = roles_of(self._sheet.labels(heading.row)) if heading else set()
            if Role.DESCRIPTION in columns and columns & _PRICE_COLUMNS:
                # It is that of an item.
                return {Role.OTHER_DATE}
            if heading and not any(map(str.isdigit, heading.text)):
                return self._sheet.roles(heading) - {Role.UNTIL} or roles
        return roles

    def _is_due(self, printed: PrintedDate) -> bool:
        roles, row = self._roles(printed.span), printed.span.row
        if Role.ISSUED in roles or Role.UNTIL not in roles:
            return Role.DUE in roles and Role.ISSUED not in roles
        sentence = self._sheet.rows[max(row.index - 1, 0) : row.index + 2]
        around = roles_of(label for each in sentence for label in self._sheet.labels(each))
        is_about_paying = not around.isdisjoint({Role.PAY, Role.DUE, Role.PAYABLE})
        return Role.DUE in roles or (is_about_paying and Role.OTHER_DATE not in roles)

    def _weight(self, printed: PrintedDate) -> float:
        span, text = printed.span, printed.span.row.folded
        roles, lead = self._roles(span), self._lead(span)
        if Role.ISSUED in roles:
            return _ISSUED
        in_range = _RANGE_AFTER.match(text, span.end) or _RANGE_BEFORE.search(text[: span.start])
        if in_range or roles & {Role.DUE, Role.OTHER_DATE}:
            return 0
        cell = next(cell for cell in span.row.cells if cell.overlaps(span))
        is_prose = len(cell.text) - len(span.text) > _LABEL_REACH
        first = next(iter(self._sheet.labels_within(lead)), None)
        titles = {Role.INVOICE, Role.CREDIT_NOTE, Role.RECEIPT}
        if first and first.roles & titles and Role.UNTIL not in roles and not is_prose:
            # As in "Invoice 17 of", and not in "Invoice for the journey of".
            is_title = any(map(str.isdigit, lead.text)) or len(lead.text.split()) <= 3
            is_first = len(text[lead.start : first.span.start].split()) <= 1
            return _AFTER_TITLE if is_title and is_first else _ALONE
        if Role.DATE in roles and len(lead.text.split()) <= 3:
            # A little word such as "le" is a label only by itself.
            words = lead.text.split()
            if len(words) < 2 or not (words[-1].isalpha() and len(words[-1]) <= 2):
                return _LABELLED
        if _is_timed(span) or (_PLACE.fullmatch(lead.folded) and cell.end - span.end < 2):
            return _TIMED_OR_PLACED
        if Role.UNTIL in roles:
            return 0
        return _ALONE if len(cell.text.split()) <= len(span.text.split()) + 2 else _IN_A_SENTENCE

    def _value(self, printed: PrintedDate) -> Value:
        day, doubt = self.read(printed)
        prints = sum(day in other.readings.values() for other in self.printed)
        if printed.span.confidence < SURE and prints == 1:
            doubt = doubt or UNSURE
        return Value(day, Citation.of(printed.span), doubt)

    def _scored(self) -> Iterator[tuple[float, PrintedDate]]:
        by_day = defaultdict(list)
        first_page = self._sheet.rows[0].page if self._sheet.rows else 0
        for printed in self.printed:
            weight = self._weight(printed)
            # The later pages of a letter or a report are full of the dates of other things.
            if weight >= _LABELLED or (weight and printed.span.row.page == first_page):
                weight -= _ILLEGIBLE if printed.span.confidence < SURE else 0
                by_day[self.read(printed)[0]].append((weight, printed))
        for prints in by_day.values():
            weight, best = max(prints, key=lambda pair: (pair[0], pair[1].span.confidence))
            yield weight + _REPEATED * min(len(prints) - 1, 2), best

    def unambiguous_issue(self) -> date | None:
        """Return the document's own date, unless its day and month could be swapped."""
        _, best = max(self._scored(), key=lambda pair: pair[0], default=(0, None))
        day, doubt = self.read(best) if best else (None, "")
        return None if doubt else day

    def issued(self) -> Value:
        """Return the document's own date."""
        ranked = sorted(self._scored(), key=lambda pair: -pair[0])
        if not ranked:
            return Value()
        (score, best), *rivals = ranked
        value = self._value(best)
        if rivals and score - rivals[0][0] < _MARGIN:
            return value.doubted(f"the document also has {self.read(rivals[0][1])[0]}")
        if self._weight(best) < _ALONE and score < _ALONE:
            return value.doubted("it stands in a sentence, and may be the date of something else")
        return value

    def due(self) -> Value:
        """Return the day by which the document is to be paid."""
        found = [printed for printed in self.printed if self._is_due(printed)]
        labelled = [printed for printed in found if Role.DUE in self._roles(printed.span)]
        if not found:
            return Value()
        # An earlier day is that of a discount or of an instalment.
        return self._value(max(labelled or found, key=lambda printed: self.read(printed)[0]))
