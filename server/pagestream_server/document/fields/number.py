"""Finds the number of an invoice or a receipt, or the reference of a letter."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pagestream_server.document.fields.dates import Dates
from pagestream_server.document.fields.rows import Span
from pagestream_server.document.fields.sheet import Sheet
from pagestream_server.document.fields.values import SURE, UNSURE, Citation, Value
from pagestream_server.document.fields.vocabulary import Label, Role

_PART = r"[^\W_]+(?:(?:[-/._]| ?[-/] ?(?=\d))[^\W_]+)*"
# Its series may stand apart, as in "CS 10012".
_CODE = re.compile(rf"[\s:#.=\xb0\xba\uff1a-]*(?P<code>(?:[A-Z]{{1,4}} (?=\d))?{_PART})")
# What may stand between the words of a label, as in "numero de la factura".
_FILLER = re.compile(r"[\s.:\xb0/-]*(?:(?:de la|de|della|di|du|d'|of|der|van) ?)?")
_JOINED = re.compile(r"[-/]?\d")
_AMOUNT = re.compile(r"\d+[.,]\d\d\b|\d+ ?%")
_TITLES = {Role.INVOICE: 6.0, Role.CREDIT_NOTE: 6.5, Role.RECEIPT: 4.0, Role.DOCUMENT: 3.0}
# The weights of a word for "number" alone, and of a reference.
_BARE, _REFERENCE = 2.5, 2.0
# What is taken off without a word for "number", and inside a sentence.
_UNNUMBERED, _IN_A_SENTENCE = 1.0, 2.5
_LONGEST = 40
# A number with no other label is the document's within so many rows below its title.
_TITLE_REACH = 8


class _Candidate(NamedTuple):
    weight: float
    span: Span


def _adjoin(before: Label | None, after: Label | None) -> bool:
    if not (before and after):
        return False
    gap = before.span.row.folded[before.span.end : after.span.start]
    return "\t" not in gap and bool(_FILLER.fullmatch(gap))


def _heads(sheet: Sheet) -> Iterator[tuple[float, Span, bool]]:
    """Yield each label that a number may follow, with its weight and whether it says "number"."""
    for row in sheet.rows:
        labels = sheet.labels(row)
        for before, label, after in zip([None, *labels], labels, [*labels[1:], None], strict=False):
            start, end = label.span.start, label.span.end
            cell = next(cell for cell in row.cells if cell.overlaps(label.span))
            opening = row.folded[cell.start : start]
            if weight := max((_TITLES.get(role, 0) for role in label.roles), default=0):
                is_numbered = row.text[end:].lstrip().startswith("#")
                if after and _adjoin(label, after) and Role.NUMBER in after.roles:
                    is_numbered, end = True, after.span.end
                elif before and _adjoin(before, label) and Role.NUMBER in before.roles:
                    is_numbered, opening = True, row.folded[cell.start : before.span.start]
                if len(opening.split()) > 2 and not any(map(str.isdigit, opening)):
                    weight -= _IN_A_SENTENCE
                if is_numbered or Role.DOCUMENT not in label.roles:
                    yield (
                        weight - (0 if is_numbered else _UNNUMBERED),
                        Span(row, start, end),
                        is_numbered,
                    )
            elif not opening.strip("( ") and not _adjoin(label, after):
                if Role.REFERENCE in label.roles:
                    yield _REFERENCE, label.span, True
                elif Role.NUMBER in label.roles and Role.STREET not in sheet.roles(cell):
                    yield _BARE, label.span, True
            elif after and Role.REFERENCE in label.roles and Role.NUMBER in after.roles:
                yield _REFERENCE, Span(row, start, after.span.end), True


def _code_at(sheet: Sheet, dates: Dates, place: Span) -> Span | None:
    found = _CODE.match(place.row.text, place.start, place.end)
    if not found or not any(map(str.isdigit, found["code"])):
        return None
    span = Span(place.row, *found.span("code"))
    if _AMOUNT.match(span.row.text, span.start) or len(span.text) > _LONGEST or dates.covers(span):
        return None
    first = Span(span.row, span.start, span.start + len(span.text.split()[0]))
    is_a_label = first.text.isalpha() and sheet.roles(first) & {Role.DATE, Role.FOREIGN, Role.TAX}
    return None if is_a_label else span


def _candidates(sheet: Sheet, dates: Dates) -> Iterator[_Candidate]:
    span = None
    for weight, head, is_numbered in _heads(sheet):
        if span and span.overlaps(head):
            # As the first letters of INV-2024 are.
            continue
        row = head.row
        cell = next(cell for cell in row.cells if cell.start < head.end <= cell.end)
        start = head.end
        if not is_numbered and _JOINED.match(row.text, start):
            # With no space, its letters are those of a code: a number's, or a postcode's.
            start, weight = head.start, _BARE
        span = _code_at(sheet, dates, Span(row, start, len(row.text)))
        if span and not span.overlaps(cell):
            # The next cell may be another column's, such as the line of an address.
            other = next(other for other in row.cells if other.overlaps(span))
            is_alone = len(other.words) <= len(span.words) + (3 if is_numbered else 0)
            span = span if is_alone and Role.STREET not in sheet.roles(other) else None
        is_heading = not any(map(str.isalnum, row.text[head.end : cell.end]))
        if not span and (is_heading or len(cell.words) > 3) and (below := sheet.below(head)):
            word = next((c for c in _word_spans(below) if c.place.right > head.place.left), below)
            span = _code_at(sheet, dates, Span(below.row, word.start, below.end))
            is_whole = span and span.text == below.text.lstrip("# ")
            if not (is_whole or (is_numbered and len(cell.words) > 3 and weight > _BARE)):
                span = None
        if span:
            yield _Candidate(weight, span)


def _word_spans(cell: Span) -> Iterator[Span]:
    for found in re.finditer(r"\S+", cell.text):
        yield Span(cell.row, cell.start + found.start(), cell.start + found.end())


def number_of(sheet: Sheet, dates: Dates) -> Value:
    """Return the code after the strongest label. Of equal ones, the first counts."""
    found = sorted(_candidates(sheet, dates), key=lambda candidate: -candidate.weight)
    if not found:
        return Value()
    best = found[0]
    text = re.sub(r" ?([-/]) ?", r"\1", best.span.text)
    value = Value(text, Citation.of(best.span))
    prints = sum(row.text.count(best.span.text) for row in sheet.rows)
    if best.span.confidence < SURE and prints == 1:
        return value.doubted(UNSURE)
    for other in found[1:]:
        if other.weight == best.weight and other.span.text != best.span.text:
            return value.doubted(f"the document also has the number {other.span.text}")
    is_bill = any(sheet.with_role(Role.INVOICE, Role.RECEIPT, Role.CREDIT_NOTE))
    is_title_near = any(
        0 <= best.span.row.index - label.span.row.index <= _TITLE_REACH
        for label in sheet.with_role(*_TITLES)
    )
    is_vague = best.weight <= _BARE and not (best.weight == _BARE and is_title_near)
    if is_vague and (is_bill or best.weight != _REFERENCE):
        return value.doubted("it may be the number of something else")
    return value
