"""Streams what happens in a session, as server-sent events."""

from collections.abc import AsyncIterable
from contextlib import aclosing
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic_core import to_json
from rapidfuzz.distance import Prefix

from pagestream import Delta, Page, PagestreamError, SessionInfo
from pagestream.results_json import jsonable
from pagestream.web import answers, problems
from pagestream.web.gateway import Session
from pagestream.web.live_text import readable

router = APIRouter(tags=["sessions"])
_IDS = 1 << 63
# What an event's data can be.
_Data = answers.SessionInfo | answers.TextChange | answers.Page | answers.Problem


class LiveText:
    """Turns the model's deltas into changes of readable text."""

    def __init__(self) -> None:
        # By page: the attempt, the model's text, and what has been sent of it.
        self._pages: dict[int, tuple[int, str, str]] = {}

    def change(self, delta: Delta) -> answers.TextChange | None:
        """Return the text that replaces the page's own from `offset`, if anything does."""
        attempt, raw, sent = self._pages.get(delta.page, (0, "", ""))
        if attempt != delta.attempt:
            raw = ""
        # After a gap, the text begins inside some markup.
        raw += delta.text if raw or not delta.offset else delta.text.partition("\n")[2]
        text = readable(raw)
        self._pages[delta.page] = delta.attempt, raw, text
        if text == sent:
            return None
        offset = Prefix.similarity(sent, text)
        return answers.TextChange(page=delta.page, offset=offset, text=text[offset:])

    def end(self, number: int) -> None:
        """Forget a page that has its result."""
        self._pages.pop(number, None)


def _json(result: Page | SessionInfo) -> str:
    """Write an event's data. Given as `data`, FastAPI would walk it twice more."""
    return to_json(jsonable(result)).decode()


async def _cursor(
    session: Session,
    after: Annotated[int, Query(ge=0, lt=_IDS)] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, lt=_IDS)] = None,
) -> int:
    """Checked before the stream begins. 204 tells a browser not to connect again."""
    info = await session.status()
    if info.state in ("complete", "cancelled") and (last_event_id or -1) >= info.last_event_id:
        raise HTTPException(204)
    return after if last_event_id is None else last_event_id


@router.get(
    "/sessions/{id}/events", response_class=EventSourceResponse, responses={200: {"model": _Data}}
)
async def events(
    session: Session, after: Annotated[int, Depends(_cursor)], text: bool = True
) -> AsyncIterable[ServerSentEvent]:
    """Stream `session`, `text` and `page` events, and last `end` or `failure`."""
    live = LiveText()
    try:
        async with aclosing(session.events(after=after, deltas=text)) as stream:
            async for event in stream:
                if isinstance(event, Delta):
                    if change := live.change(event):
                        yield ServerSentEvent(event="text", data=change)
                elif isinstance(event, Page):
                    live.end(event.number)
                    after = event.event_id
                    yield ServerSentEvent(event="page", raw_data=_json(event), id=str(after))
                else:
                    last = event
                    yield ServerSentEvent(event="session", raw_data=_json(event))
        after = max(after, last.last_event_id)
        yield ServerSentEvent(event="end", raw_data=_json(last), id=str(after))
    except PagestreamError as error:
        yield ServerSentEvent(event="failure", data=problems.body(str(error), error.reason))
