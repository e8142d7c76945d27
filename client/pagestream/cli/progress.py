"""Keeps count of a job's pages through later revisions, insertions and exclusions. No I/O."""

from collections import defaultdict

from pagestream import ranges, reasons
from pagestream.ranges import Runs
from pagestream.results import Page, SessionInfo
from pagestream.support import page_lists


def describe(page: Page) -> str:
    """Describe a page's status, naming it by the number that `replace` and `retry` take."""
    place = "" if page.position in (0, page.number) else f" (at position {page.position})"
    detail = f": {page.detail}" if page.flagged else ""
    return f"page {page.number}{place} is {page.status}{detail}"


def describe_blank(pages: Runs, total: int) -> str:
    """Return a sentence that counts and lists the blank pages, or "" if there are none."""
    if not total:
        return ""
    counted = "1 page is" if total == 1 else f"{total} pages are"
    return (
        f"{counted} blank ({page_lists.show_some(pages, total)}); `retry --pages` reads one anyway"
    )


def _describe_unchecked(numbers: list[int], reason: str, detail: str) -> str:
    counted = "1 page was" if len(numbers) == 1 else f"{len(numbers)} pages were"
    shown = page_lists.show_some(ranges.from_numbers(numbers), len(numbers))
    cause = detail.removeprefix(reasons.NOT_CHECKED)
    advice = "; --verify waits for every check" if reason == reasons.BUSY else ""
    return f"{counted} not checked ({shown}), since {cause}{advice}"


class Progress:
    """Tracks the pages with these numbers, or the whole document, from the state `before` on."""

    def __init__(self, before: SessionInfo, pages: Runs | None) -> None:
        self.pages = pages
        self.born_digital = 0
        # The revision of each page that is flagged.
        self._flagged: dict[int, int] = {}
        self._seen: set[int] = set()
        self._blank: set[int] = set()
        # The reason and the detail of each page that is not flagged, and was not checked.
        self._unchecked: dict[int, tuple[str, str]] = {}
        self._read = before.pages_done
        self._info: SessionInfo | None = None

    def see(self, info: SessionInfo) -> None:
        """Take note of the session's latest state."""
        self._info = info

    def covers(self, page: Page) -> bool:
        """Return whether a page is one of those tracked, and is not excluded."""
        return page.position > 0 and (self.pages is None or ranges.holds(self.pages, page.number))

    def add(self, page: Page) -> bool:
        """Record a result. Returns whether to report it: the page is flagged, or no longer is."""
        self._read = max(self._read, page.number)
        if not self.covers(page):
            return False
        if page.number not in self._seen:
            self._seen.add(page.number)
            self.born_digital += page.born_digital and page.source == "model"
        (self._blank.add if page.status == "blank" else self._blank.discard)(page.number)
        self._unchecked.pop(page.number, None)
        if page.reason in reasons.UNCHECKED and not page.flagged:
            self._unchecked[page.number] = page.reason, page.detail
        known = self._flagged.pop(page.number, None)
        if page.flagged:
            self._flagged[page.number] = page.revision
            return known != page.revision
        return known is not None

    @property
    def _wanted(self) -> Runs:
        order = self._info.order if self._info else []
        return order if self.pages is None else ranges.common(order, self.pages)

    @property
    def flagged(self) -> list[int]:
        """The numbers of the tracked pages that are known to be flagged, in ascending order."""
        return sorted(number for number in self._flagged if ranges.holds(self._wanted, number))

    @property
    def blank(self) -> str:
        """A sentence that counts the blank pages, if there are any."""
        if self.pages is None and self._info:
            return describe_blank(self._info.blank, self._info.pages_blank)
        return describe_blank(ranges.from_numbers(sorted(self._blank)), len(self._blank))

    @property
    def unchecked(self) -> list[str]:
        """A sentence for each reason why pages went unchecked, which lists those pages."""
        by_reason = defaultdict(list)
        for number, (reason, _) in sorted(self._unchecked.items()):
            if ranges.holds(self._wanted, number):
                by_reason[reason].append(number)
        return [
            _describe_unchecked(numbers, *self._unchecked[numbers[0]])
            for numbers in by_reason.values()
        ]

    @property
    def counts(self) -> tuple[int, int]:
        """How many of the tracked pages are read, and how many there are."""
        if self._info is None:
            return 0, 0
        read = ranges.common(self._wanted, [range(1, self._info.pages_done + 1)])
        return max(ranges.count(read) - self._info.pages_to_reread, 0), ranges.count(self._wanted)

    @property
    def is_done(self) -> bool:
        """Whether the tracked pages are all read.

        This is never true for a whole document, which is done when its events end.
        """
        if self.pages is None or self._info is None or self._info.pages_to_reread:
            return False
        return all(run[-1] <= self._read for run in self._wanted)

    @property
    def knows_every_flag(self) -> bool:
        """Whether every flagged page has been seen.

        Otherwise the results must be listed, since some came before or after the events seen.
        """
        assert self._info is not None
        if not self._info.pages_flagged:
            return not self.flagged
        return len(self.flagged) == self._info.pages_flagged or (
            self.pages is not None and len(self._seen) == ranges.count(self._wanted)
        )
