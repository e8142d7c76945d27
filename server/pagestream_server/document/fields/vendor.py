"""Finds who issued a document: the name that its letterhead, addresses and footer agree on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import log2
from statistics import fmean, median

from rapidfuzz import fuzz

from pagestream_server.document.fields.currency import without_signs
from pagestream_server.document.fields.entries import Entries
from pagestream_server.document.fields.rows import Row, Span
from pagestream_server.document.fields.sheet import Sheet
from pagestream_server.document.fields.values import SURE, UNSURE, Citation, Value
from pagestream_server.document.fields.vocabulary import Label, Role

# What parts a name from its address, on one line.
_PARTS = re.compile(
    r"(?:(?! [-\u2013\u2014|] |[\u2022\u25cf\xb7|:]|, (?![A-Z][\w.]{1,5}(?:$|,| de ))).)+"
)
_DOMAIN = re.compile(r"(?:@|www\.|//)(?:www\.)?([a-z0-9-]{3,})\.[a-z]{2}")
_POSTCODE = re.compile(
    r"\b\d{4,5}(?: ?[A-Z]{2})?,? [A-Z][^\W\d]{2}|\b[A-Z]{2},? \d{5}\b|\d[A-Z]{2}$"
)
# "Co. No." and "Denver, CO 80205" name no company.
_AFTER_NO_FORM = re.compile(r"\d| \d{5}$|\W*(?:no|number|reg\w*)\b", re.IGNORECASE)
_CODE_BEFORE = re.compile(r"(?:[^\s\d]*+\d){3}\S*+\s+|[^\w(]+")
_CODE_AFTER = re.compile(r" \(?\S{0,8}\d{5}|[\s*=,-]++$")
_LETTER_SPACED = re.compile(r"(?:\w\w? ){2,}\w\w?")
_NO_NAME = {
    *(Role.INVOICE, Role.CREDIT_NOTE, Role.RECEIPT, Role.ISSUED, Role.DUE, Role.CONTACT),
    *(Role.GREETING, Role.SALUTATION, Role.CLOSING),
}
# The head of a page, where its sender is named, has at most so many rows.
_HEAD_ROWS = 24
# A name's address and contacts are within so many lines below it.
_BLOCK_LINES = 6
_MOST_WORDS = 8
# A gap inside a name is at most so many times the height of its letters.
_WIDEST_GAP = 4
# Two prints are of one name if the shorter is so similar to a part of the longer, out of 100.
_SAME = 85

# What speaks for a name.
_LABELLED_SELLER = 6.0
_LEGAL_FORM = 3.0
_IN_A_DOMAIN = 2.5
_FIRST = 2.0
_BEFORE_AN_ADDRESS = 1.5
# A sender prints its address on one line, above the window of an envelope or in the footer.
_ON_ONE_LINE = 2.0
_TRADE = 1.0
_HAS_CONTACTS = 1.5
_REPEATED = 1.0
_SIGNS = 2.0
# For each doubling of the size of its letters, up to one and a half.
_LARGE = 1.5
# And against it.
_LABELLED_BUYER = 8.0
_SECOND_PARTY = 2.5
_IN_AN_ADDRESS = 1.5
_IN_THE_BODY = 2.0
_ILLEGIBLE = 2.0
# It is all in lower case, as a note in the margin is, or in brackets.
_ASIDE = 1.5
# What scores less than this is not given at all.
_LEAST = 1.0
# A name is doubtful with a lower score than this, or if another party's is within the margin.
_CONVINCING, _MARGIN = 5.0, 1.5


@dataclass(frozen=True)
class _Name:
    spans: tuple[Span, ...]
    cell: Span
    has_legal_form: bool
    # Its letters without the legal form, by which it is compared.
    key: str

    @property
    def text(self) -> str:
        text = " ".join(span.text for span in self.spans)
        return text.replace(" ", "") if _LETTER_SPACED.fullmatch(text) else text

    @property
    def confidence(self) -> float:
        """The mean for its letters, since a name with one wrong letter is still of use."""
        words = [word for span in self.spans for word in span.words]
        return fmean([word.confidence for word in words], [len(word.text) for word in words])


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def are_alike(one: str, other: str) -> bool:
    """Return whether two names, as their folded letters, are the same or one is in the other."""
    shorter = min(len(one), len(other))
    if shorter < 4:
        return shorter > 1 and (one.startswith(other) or other.startswith(one))
    return fuzz.partial_ratio(one, other) >= _SAME


class _Finder:
    def __init__(self, sheet: Sheet, entries: Entries) -> None:
        self._sheet = sheet
        first_page = [row for row in sheet.rows if row.page == sheet.rows[0].page]
        self._text_height = median(row.cells[0].height for row in first_page)
        body = (row.index for row in first_page[3:] if self._begins_body(row, entries))
        self._head_end = min(next(body, len(first_page)), _HEAD_ROWS)
        last_page = [row for row in sheet.rows if row.page == sheet.rows[-1].page]
        rows = dict.fromkeys([*first_page, *last_page])
        self.names = [name for row in rows for name in self._names(row)]

    def _begins_body(self, row: Row, entries: Entries) -> bool:
        is_salutation = any(Role.SALUTATION in label.roles for label in self._sheet.labels(row)[:1])
        return is_salutation or entries.is_item_heading(row)

    def _legal_form(self, part: Span) -> list[Label]:
        """Return the labels of the legal form that ends a name."""
        forms: list[Label] = []
        for label in self._sheet.labels_within(part):
            text, before = label.span.text, part.row.text[part.start : label.span.start]
            after = part.row.text[label.span.end : part.end]
            is_short = len(_letters(text)) <= 3
            is_a_word = text.islower() and "." not in text and is_short and _letters(text) != "mbh"
            if Role.LEGAL not in label.roles or is_a_word or before.rstrip()[-1:].isdigit():
                continue
            if forms and len(_letters(part.row.text[forms[-1].span.end : label.span.start])) > 2:
                break
            stands_apart = before.endswith(" ") or forms or not is_short or text.lower() == "mbh"
            if stands_apart and not _AFTER_NO_FORM.match(after):
                forms.append(label)
        return forms

    def _name(self, cell: Span, part: Span) -> _Name | None:
        row, forms = part.row, self._legal_form(part)
        start, end = part.start, part.end
        if forms:
            end = forms[-1].span.end + (row.text[forms[-1].span.end :][:1] in (".", ")"))
        # A code, such as the number of a branch or of the company, is no part of a name.
        while code := _CODE_BEFORE.match(row.text[start:end]):
            start += code.end()
        if not forms and (code := _CODE_AFTER.search(row.text[start:end])):
            end = start + code.start()
        if start >= end:
            return None
        span = self._with_start(Span(row, start, end)) if forms else Span(row, start, end)
        forms = self._legal_form(span) if forms else []
        spans, key = [span], row.folded[span.start : forms[0].span.start if forms else end]
        labels = self._sheet.labels_within(span)
        trade = [label.span.folded for label in labels if Role.TRADE in label.roles]
        is_nameless = bool(forms) and len(_letters(re.sub(r"\(.*\)|^co\b", "", key))) < 2
        if is_nameless or trade == [key.strip()]:
            # It is the second line of a name.
            above = self._sheet.above(span)
            if above and not self._sheet.roles(above) & _NO_NAME and not self._is_address(above):
                spans.insert(0, self._with_start(above))
                key = spans[0].folded + key
            elif is_nameless:
                return None
        name = _Name(tuple(spans), cell, bool(forms), _letters(key))
        return name if self._could_be_a_name(name) else None

    def _with_start(self, span: Span) -> Span:
        """Add the first words of a name that a till has printed with wide gaps."""
        first = span
        for cell in reversed([cell for cell in span.row.cells if cell.end < span.start]):
            is_near = first.place.left - cell.place.right < _WIDEST_GAP * cell.height
            is_words = cell.text.replace(" ", "").isalpha() or cell.text.endswith((".", ")"))
            if not (is_near and is_words) or self._sheet.roles(cell) & {Role.SELLER, Role.BUYER}:
                break
            first = cell
        return Span(span.row, first.start, span.end)

    def _could_be_a_name(self, name: _Name) -> bool:
        text, first = without_signs(name.text), name.spans[0]
        letters, digits = sum(map(str.isalpha, text)), sum(map(str.isdigit, text))
        if letters < 2 or len(name.key) < 2 or len(text.split()) > _MOST_WORDS:
            return False
        if (
            re.search(r"@\S+\.|www\.|//|\d[.,]\d\d", text)
            or first.row.text[first.end :][:2].strip() == ":"
        ):
            return False
        roles = self._sheet.roles(first)
        if {Role.TAX, Role.NUMBER} <= roles:
            return False
        if name.has_legal_form:
            return not roles & {Role.GREETING, Role.INVOICE}
        labelled = sum(
            len(_letters(label.span.text))
            for label in self._sheet.labels_within(first)
            if label.roles.isdisjoint({Role.TRADE, Role.STREET})
        )
        is_a_value = first.row.text[: first.start].rstrip().endswith(":") and not self._label(name)
        # A house's number may follow a comma.
        numbered = Span(first.row, first.start, min(first.end + 3, name.cell.end))
        if is_a_value or roles & _NO_NAME or self._is_address(numbered):
            return False
        return letters > 2 * digits and labelled < 0.6 * letters and letters > 2

    def _names(self, row: Row) -> Iterator[_Name]:
        is_in_head = row.index < self._head_end
        if not (is_in_head or self._is_signature(row) or self._has(row, Role.LEGAL, Role.CONTACT)):
            return
        for cell in row.cells:
            for at, found in enumerate(_PARTS.finditer(cell.text)):
                part = Span(row, cell.start + found.start(), cell.start + found.end())
                name = self._name(cell, part)
                is_first = at == 0 or row.text[: part.start].endswith(":")
                if name and (name.has_legal_form or is_first):
                    yield name

    def _has(self, row: Row, *roles: Role) -> bool:
        return any(not label.roles.isdisjoint(roles) for label in self._sheet.labels(row))

    def _is_signature(self, row: Row) -> bool:
        before = self._sheet.rows[max(row.index - 3, 0) : row.index]
        return any(self._has(other, Role.CLOSING) for other in before)

    def _is_address(self, span: Span) -> bool:
        has_digits = any(map(str.isdigit, span.text))
        is_street = Role.STREET in self._sheet.roles(span) and (
            has_digits or span.text.endswith(",")
        )
        return is_street or bool(_POSTCODE.search(span.text))

    def _label(self, name: _Name) -> Role | None:
        """Return SELLER or BUYER, if a heading before or above a name says which it is."""
        first = name.spans[0]
        heading: Span | None = self._sheet.lead(first)
        line = Span(first.row, first.start, first.end)
        opening = next(iter(self._sheet.labels_within(first)), None)
        if opening and opening.span.start == first.start and Role.BUYER in opening.roles:
            return Role.BUYER
        for _ in range(4):
            if heading and (labels := self._sheet.labels_within(heading)):
                covered = sum(len(_letters(label.span.text)) for label in labels)
                is_heading = covered >= 0.6 * len(_letters(heading.text))
                is_beside = heading.row is first.row and not heading.overlaps(name.cell)
                # A heading of the column to the left has its own lines below it.
                if is_heading and not (is_beside and self._heads_a_column(heading, first)):
                    for role in Role.BUYER, Role.SELLER:
                        if role in labels[0].roles and Role.NUMBER not in labels[-1].roles:
                            return role
            heading = self._sheet.above(line)
            if heading is None or self._is_address(heading):
                return None
            line = heading
        return None

    def _heads_a_column(self, heading: Span, name: Span) -> bool:
        return name.place.left - heading.place.right > 8 * name.height

    def _block(self, name: _Name) -> list[Span]:
        """Return the rest of a name's cell, and the lines below it."""
        last = name.spans[-1]
        lines = [Span(last.row, last.end, name.cell.end)] if last.end < name.cell.end else []
        line: Span | None = name.cell
        while line and len(lines) < _BLOCK_LINES and (line := self._sheet.below(line)):
            lines.append(line)
        return lines

    @cached_property
    def _domains(self) -> set[str]:
        found = (domain for row in self._sheet.rows for domain in _DOMAIN.findall(row.folded))
        return set(map(_letters, found))

    @cached_property
    def _first_address(self) -> int:
        head = self._sheet.rows[: self._head_end]
        rows = (row.index for row in head if any(map(self._is_address, row.cells)))
        return next(rows, self._head_end)

    @cached_property
    def _head_names(self) -> list[_Name]:
        return [name for name in self.names if name.cell.row.index < self._head_end]

    def _standing(self, name: _Name) -> float:
        """Score a name by where it stands and how it looks."""
        row, block = name.cell.row, self._block(name)
        score = 0.0
        if any(map(self._is_address, block[:3])):
            score += _BEFORE_AN_ADDRESS
        if block and block[0].row is row and Role.STREET in self._sheet.roles(block[0]):
            score += _ON_ONE_LINE
        if any(Role.CONTACT in self._sheet.roles(line) or "@" in line.text for line in block):
            score += _HAS_CONTACTS
        if self._is_signature(row):
            score += _SIGNS
        if row.index >= self._head_end:
            return score - _IN_THE_BODY
        above = self._sheet.above(name.spans[0])
        if above and self._is_address(above) and not name.has_legal_form:
            score -= _IN_AN_ADDRESS
        if name.spans[0].row.index > self._first_address:
            score -= _SECOND_PARTY
        size = min(max(log2(name.spans[0].height / self._text_height or 1), 0), 1.5)
        return score + _LARGE * size + _FIRST / (1 + self._head_names.index(name) / 2)

    def score(self, name: _Name) -> float:
        score, label = self._standing(name), self._label(name)
        others = [other for other in self.names if other.cell.row is not name.cell.row]
        alike = [other for other in others if are_alike(name.key, other.key)]
        if label is Role.SELLER:
            score += _LABELLED_SELLER
        elif label or any(o.key == name.key and self._label(o) is Role.BUYER for o in alike):
            score -= _LABELLED_BUYER
        if any(other.has_legal_form for other in [name, *alike]):
            score += _LEGAL_FORM
        elif any(Role.TRADE in self._sheet.roles(span) for span in name.spans):
            score += _TRADE
        if any(are_alike(name.key, domain) for domain in self._domains):
            score += _IN_A_DOMAIN
        if alike:
            score += _REPEATED
        is_in_body = name.cell.row.index >= self._head_end
        if is_in_body and Role.BANK in self._sheet.roles(name.cell) and not alike:
            score -= _LABELLED_BUYER
        if name.confidence < SURE and not alike:
            score -= _ILLEGIBLE
        return score - _ASIDE if name.text.islower() or name.text.startswith("(") else score

    def is_one_party(self, one: _Name, other: _Name) -> bool:
        """Return whether two names are alike, or are a brand and its owner in one letterhead."""
        rows = one.cell.row.index, other.cell.row.index
        upper, lower = (one, other) if rows[0] < rows[1] else (other, one)
        is_one_head = max(rows) < self._first_address and lower.cell in self._block(upper)[:3]
        return is_one_head or are_alike(one.key, other.key)


def vendor_of(sheet: Sheet, entries: Entries) -> Value:
    """Return the name of the seller, or of a letter's sender."""
    if not sheet.rows:
        return Value()
    finder = _Finder(sheet, entries)
    ranked = sorted(((finder.score(name), name) for name in finder.names), key=lambda p: -p[0])
    if not ranked or ranked[0][0] < _LEAST:
        return Value()
    score, best = ranked[0]
    rival = next(((s, name) for s, name in ranked if not finder.is_one_party(best, name)), None)
    # A ledger wants the firm behind a brand, and plain type is read better than a logo.
    firms = [name for _, name in ranked if name.has_legal_form and finder.is_one_party(best, name)]
    if not firms and best.confidence < SURE:
        legible = (pair for pair in ranked if pair[1].has_legal_form and pair[0] >= _LEAST)
        score, best = next(legible, (score, best))
    elif firms:
        first = min(firms, key=lambda name: name.cell.row.index)
        best = next(name for name in firms if are_alike(first.key, name.key))
    value = Value(best.text, Citation.of(*best.spans))
    if best.confidence < SURE:
        return value.doubted(UNSURE)
    if rival and score - rival[0] < _MARGIN:
        return value.doubted(f"it could also be {rival[1].text}")
    is_convincing = score >= _CONVINCING and not best.text.islower()
    return value if is_convincing else value.doubted("little shows that it is the sender")
