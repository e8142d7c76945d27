"""Tells blank separator sheets from the blank backs of printed sheets, where no scanner says.

A stack was scanned on one side (simplex) or on both (duplex). Each reading of it implies some
oddities, such as a separator that was fed twice, and the reading with the fewest is taken.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

# What each oddity weighs. Only their proportions matter.
# A blank sheet that separates nothing: it is doubled, or at an end of the stack.
_IDLE_SEPARATOR = 2
# A sheet with its print on the back alone.
_REVERSED_SHEET = 3
# A duplex scan with an odd number of pages.
_MISSING_SIDE = 8
# A stack with no separator at all, although it is to be split at them.
_NO_SEPARATOR = 1
# A page that looks like a first page, after a blank one that is taken for a back.
_UNSEPARATED_FIRST_PAGE = 2
# A page that counts itself as a later one, after a blank one that is taken for a separator.
_SEPARATED_LATER_PAGE = 5
# One reading is sure if the other is odder by this much, as by three doubled separators.
_SURE_MARGIN = 6


@dataclass(frozen=True)
class StackPage:
    """Holds what tells a page's side: its place in its file, and whether it is blank."""

    number: int
    # The input that it came from, and its index in that from 0.
    sequence: int
    file: str
    index: int
    is_inserted: bool
    is_blank: bool
    # What its text suggests: that it begins a document, or that it goes on with one.
    seems_first: bool
    seems_later: bool


@dataclass
class Separators:
    """Holds the numbers of the blank pages that separate, and doubts by the page they begin at."""

    numbers: set[int] = field(default_factory=set)
    doubts: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Stack:
    """Holds pages that were scanned in one go, by their place in the scan from 0."""

    name: str
    pages: dict[int, StackPage]

    @property
    def blanks(self) -> set[int]:
        return {page.number for page in self.pages.values() if page.is_blank}


def _stacks(pages: Sequence[StackPage]) -> Iterator[_Stack]:
    """Each file of several pages is a stack, and so is each run of files with one page."""
    long_files = {page.sequence for page in pages if page.index}
    files: dict[int, dict[int, StackPage]] = defaultdict(dict)

    def how_fed(page: StackPage) -> tuple[bool, bool]:
        return page.sequence not in long_files, page.is_inserted

    for (is_loose, _), run in groupby(sorted(pages, key=lambda page: page.number), how_fed):
        some = list(run)
        if is_loose:
            yield _Stack("these files", {page.number - some[0].number: page for page in some})
            continue
        for page in some:
            files[page.sequence][page.index] = page
    for by_index in files.values():
        yield _Stack(next(iter(by_index.values())).file or "this file", by_index)


def _blank_sheets(stack: _Stack) -> set[int]:
    """Return the numbers of the pages of sheets that are blank on both sides."""
    numbers = set()
    for place, front in stack.pages.items():
        back = stack.pages.get(place + 1)
        if place % 2 == 0 and front.is_blank and back and back.is_blank:
            numbers |= {front.number, back.number}
    return numbers


def _oddness(stack: _Stack, separators: set[int], is_duplex: bool) -> int:
    pages = [stack.pages[place] for place in sorted(stack.pages)]
    runs = [(key, len(list(run))) for key, run in groupby(p.number in separators for p in pages)]
    cuts = sum(is_separator for is_separator, _ in runs[1:-1])
    sheets = len(separators) // 2 if is_duplex else len(separators)
    oddness = _IDLE_SEPARATOR * (sheets - cuts)
    if not separators:
        oddness += _NO_SEPARATOR
    if is_duplex:
        fronts = [page for place, page in stack.pages.items() if place % 2 == 0]
        reversed_sheets = sum(p.is_blank and p.number not in separators for p in fronts)
        oddness += _REVERSED_SHEET * reversed_sheets
        if max(stack.pages) % 2 == 0:
            oddness += _MISSING_SIDE
    return oddness


def _starts(pages: Sequence[StackPage], separators: set[int]) -> set[int]:
    """Return the numbers of the printed pages that these separators part from the one before."""
    telling = [page for page in pages if page.number in separators or not page.is_blank]
    first_print = next((at for at, page in enumerate(telling) if not page.is_blank), 0)
    return {
        page.number
        for before, page in pairwise(telling[first_print:])
        if before.is_blank and not page.is_blank
    }


def _hint(page: StackPage) -> int:
    """Return how much a page's text says that the blank page before it is a back."""
    if page.seems_later:
        return _SEPARATED_LATER_PAGE
    return -_UNSEPARATED_FIRST_PAGE if page.seems_first else 0


def _doubt(stack: _Stack, is_duplex: bool) -> str:
    taken, other = ("backs", "simplex") if is_duplex else ("separators", "duplex")
    return (
        f"cannot tell whether the single blank pages of {stack.name} are separators or the backs "
        f"of sheets, and took them for {taken}; if that is wrong, split by blank:{other}"
    )


def find_separators(pages: Sequence[StackPage], is_duplex: bool | None = None) -> Separators:
    """Find the separators among pages in document order. `is_duplex` is None if it is unknown."""
    found = Separators()
    printed = [page for page in pages if not page.is_blank]
    places = {page.number: at for at, page in enumerate(pages)}
    by_number = {page.number: page for page in printed}
    for stack in _stacks(pages):
        simplex, duplex = stack.blanks, _blank_sheets(stack)
        if is_duplex is not None or simplex == duplex:
            found.numbers |= duplex if is_duplex else simplex
            continue
        # With a page to each side, since a blank page at a file's edge may part it from the next.
        own = [places[page.number] for page in stack.pages.values()]
        around = pages[max(min(own) - 1, 0) : max(own) + 2]
        disputed = _starts(around, simplex) - _starts(around, duplex)
        margin = _oddness(stack, simplex, False) - _oddness(stack, duplex, True)
        hints = sum(_hint(by_number[number]) for number in disputed)
        seems_duplex = margin + hints > 0
        found.numbers |= duplex if seems_duplex else simplex
        # Text can mislead, so it can raise a doubt, but never settle one.
        is_sure = abs(margin) >= _SURE_MARGIN and margin * hints >= 0
        if disputed and not is_sure:
            found.doubts[min(disputed)] = _doubt(stack, seems_duplex)
    return found
