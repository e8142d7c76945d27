"""Keeps the titles that people give to a session and to its parts.

A part's title is stored with the pages that the part had. It goes to whichever document has the
first of those that is not left out, so it survives another split.
"""

from pagestream import ranges
from pagestream.ranges import Runs
from pagestream_server.sessions.order import PageOrder
from pagestream_server.store.records import SessionRecord


def _anchors(session: SessionRecord) -> dict[str, int]:
    """Return the number of the page that each stored title goes with now."""
    order, anchors = PageOrder.of(session).pages, {}
    for key, held in session.titles.items():
        if left := ranges.common([ranges.span(*run) for run in held["pages"]], order):
            anchors[key] = left[0].start
    return anchors


def by_position(session: SessionRecord) -> dict[int, str]:
    """Return the titles of a session's parts, by the position of a page that each goes with."""
    order = PageOrder.of(session).pages
    return {
        ranges.position(order, number): session.titles[key]["title"]
        for key, number in _anchors(session).items()
    }


def rename(session: SessionRecord, title: str) -> None:
    """Give a session a title, or with "" take it away."""
    session.title = title
    session.outdate_listing()


def rename_part(session: SessionRecord, pages: Runs, title: str) -> None:
    """Give a title to the part that has these pages, or with "" take all its titles away."""
    if title:
        key = str(pages[0].start)
        others = {other: held for other, held in session.titles.items() if other != key}
        # It comes last, since the later of two titles with one page counts.
        runs = [[run[0], run[-1]] for run in pages]
        session.titles = others | {key: {"title": title, "pages": runs}}
    else:
        own = {key for key, number in _anchors(session).items() if ranges.holds(pages, number)}
        session.titles = {key: held for key, held in session.titles.items() if key not in own}
    session.outdate_listing()


def drop_orphans(session: SessionRecord) -> None:
    """Forget the titles whose pages are all deleted."""
    deleted = PageOrder.of(session).deleted
    session.titles = {
        key: held
        for key, held in session.titles.items()
        if ranges.without([ranges.span(*run) for run in held["pages"]], deleted)
    }
