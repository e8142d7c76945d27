"""Defines what the rules find: values with their print, and checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from pagestream_page.geometry import Rect
from pagestream_server.document.fields.rows import Span, Word

# A word that its reader is less sure of than this needs something else to confirm it. On real
# receipts, about half of such words are misread, and one in twenty of the others.
SURE = 0.75
# A total that nothing confirms must be read more clearly than that.
VERY_SURE = 0.9
UNSURE = "its print is hard to read"

Source = Literal["page", "sum", "e-invoice", "model", "correction"]


class Citation(NamedTuple):
    """Says where a value is printed, and as what."""

    text: str
    page: int
    box: Rect | None

    @classmethod
    def of_words(cls, text: str, page: int, words: Sequence[Word]) -> "Citation":
        """Cite some words of one page."""
        boxes = [word.box for word in words if word.box]
        return cls(text, page, Rect.around(boxes) if boxes else None)

    @classmethod
    def of(cls, *spans: Span) -> "Citation":
        """Cite those of some spans that are on the first one's page."""
        here = [span for span in spans if span.row.page == spans[0].row.page]
        words = [word for span in here for word in span.words]
        return cls.of_words(" ".join(span.text for span in here), here[0].row.page, words)


@dataclass(frozen=True)
class Value:
    """Holds a field's value. One that was not found is None."""

    value: str | date | Decimal | int | float | list[Any] | dict[str, Any] | None = None
    citation: Citation | None = None
    # Why it may be wrong, for people. Empty if nothing speaks against it.
    doubt: str = ""
    source: Source = "page"
    # The values inside a list or an object, by paths such as "0/amount".
    parts: Mapping[str, "Value"] = field(default_factory=dict)

    def doubted(self, doubt: str) -> "Value":
        """Return a copy that is doubtful. An earlier reason stays."""
        return replace(self, doubt=self.doubt or doubt)


class Check(NamedTuple):
    """Holds the outcome of comparing some values that must agree."""

    name: str
    passed: bool
    detail: str
    # The fields that it speaks for or against.
    fields: tuple[str, ...] = ()


@dataclass
class Findings:
    """Holds all that was found of a document."""

    fields: dict[str, Value] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    # "invoice", "credit_note", "receipt" or "letter". Empty for anything else.
    kind: str = ""
    # What was not looked at, for people.
    notes: list[str] = field(default_factory=list)

    def add(self, *checks: Check) -> None:
        """Record checks. The values that fail one become doubtful."""
        self.checks += checks
        for check in checks:
            for name in () if check.passed else check.fields:
                if name in self.fields and self.fields[name].value is not None:
                    self.fields[name] = self.fields[name].doubted(check.detail)
