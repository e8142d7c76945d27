"""Formats sessions as `status` and `list` print them."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime

from pagestream import ranges
from pagestream.cli.output.tables import table
from pagestream.results import SessionInfo
from pagestream.results_json import jsonable
from pagestream.support import page_lists


def _time(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")


def _order(info: SessionInfo) -> Iterator[tuple[str, str]]:
    if info.waiting:
        yield "waiting", info.waiting
    if info.pages_to_reread:
        yield "waiting", f"{info.pages_to_reread} to be read again"
    if info.excluded or not page_lists.in_order(info.order):
        yield "order", page_lists.show(info.order) or "no pages"
        for run in info.order:
            if (place := ranges.positions(info.order, [run])) != [run]:
                yield "", f"{page_lists.named([run])} at {page_lists.show(place)}"
    if info.excluded:
        yield "excluded", page_lists.show(info.excluded)


def _files(info: SessionInfo, most: int) -> str:
    names = [each.name or f"input {n}" for n, each in enumerate(info.inputs[:most], 1)]
    more = info.next_sequence - 1 - len(names)
    return ", ".join(names) + (f" and {more} more" if more else "")


def _flagged(info: SessionInfo) -> str:
    shown = page_lists.show_some(info.flagged, info.pages_flagged, most=5)
    return f"{info.pages_flagged} ({shown})" if info.flagged else str(info.pages_flagged)


def _contents(info: SessionInfo) -> Iterator[tuple[str, str]]:
    if info.flagged:
        yield "flagged", page_lists.show_some(info.flagged, info.pages_flagged, len(info.flagged))
    if info.blank:
        yield "blank", page_lists.show_some(info.blank, info.pages_blank)
    if info.inputs:
        yield "files", _files(info, 20)


def session_report(info: SessionInfo, format: str | None) -> str:
    """Format one session for `status`, as JSON or as a table of its details."""
    if format in ("json", "jsonl"):
        return json.dumps(jsonable(info))
    read = f"{info.pages_done} of {info.page_count} read"
    return table(
        [
            ("session", info.id),
            *([("title", info.title)] if info.title else []),
            ("state", info.state),
            ("pages", f"{read}, {info.pages_flagged} flagged, {info.pages_blank} blank"),
            *_contents(info),
            *_order(info),
            ("model", f"{info.model}, mode {info.mode}, window {info.window or 'auto'}"),
            ("expires", _time(info.expires) if info.expires else "never"),
            *(("label", f"{key}={value}") for key, value in sorted(info.labels.items())),
        ]
    )


def sessions_report(sessions: Sequence[SessionInfo], format: str | None) -> str:
    """Format sessions for `list`, as JSON, JSON Lines or a table with a row for each."""
    if format == "json":
        return json.dumps({"sessions": [jsonable(info) for info in sessions]})
    if format == "jsonl":
        return "\n".join(session_report(info, format) for info in sessions)
    rows = [
        (
            s.id,
            s.state,
            f"{s.pages_done}/{s.page_count}",
            _flagged(s),
            _time(s.updated),
            s.title or _files(s, 2),
        )
        for s in sessions
    ]
    return table([("SESSION", "STATE", "PAGES", "FLAGGED", "UPDATED", "FILES"), *rows])
