"""Implements the remote engine. It carries no tail, since the KV is on another server."""

import asyncio
import hashlib
import logging
import os
import re
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable, Sequence
from typing import Any, TypeVar

import cv2
from msgspec import json
from msgspec.structs import replace

from pagestream_engine.chat.errors import Endpoint, RefusedError
from pagestream_engine.chat.model import ChatModel
from pagestream_engine.chat.optional_fields import LOGPROBS
from pagestream_engine.chat.pieces import Model
from pagestream_engine.protocol import (
    Crop,
    Delta,
    EngineInfo,
    EngineSettings,
    PageText,
    TryLaterError,
    Usage,
    Window,
    WindowEnd,
    WindowEvent,
)
from pagestream_engine.remote import images, profiles
from pagestream_engine.remote.answer import Answer
from pagestream_page.geometry import Rect

log = logging.getLogger(__name__)

T = TypeVar("T")
Emit = Callable[[Delta], None]

_KEY = "PAGESTREAM_REMOTE_KEY"
_IN_FLIGHT = 16
_PAGE_CAP = 8000
_WINDOW = 10
# After so many tries, which take half a minute, a window's pages are sent one by one.
_TRIES_IN_ONE = 6
_HEARTBEAT_SECONDS = 0.5
_FIGURES = ("image", "figure", "chart")
_NO_TAGS = (
    "the model server drops the model's tags, as special tokens; start llama-server with --special"
)


async def _together(jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


def _named(name: str, models: Iterable[Model]) -> Model | None:
    return next((model for model in models if model.id in (name, f"{name}:latest")), None)


def _head(region: Crop) -> str:
    level = f"<LEVEL{region.level}>" if region.level else ""
    return f"<BLOCK>{region.label}{level}{[round(999 * edge) for edge in region.box]}<FORK>"


class RemoteEngine:
    """Reads each window with one request, or with one for each of its pages or regions."""

    def __init__(self, settings: EngineSettings) -> None:
        assert settings.remote_url is not None
        assert settings.model is not None
        cv2.setNumThreads(0)
        self._settings = settings
        self._profile_name = settings.profile or profiles.profile_name(settings.model)
        self._profile = profile = profiles.PROFILES[self._profile_name]
        self._endpoint = Endpoint(
            url=settings.remote_url,
            key=os.environ.get(_KEY, "").strip(),
            timeout=settings.remote_timeout,
            name="the model server",
            key_variable=_KEY,
            url_flag="--remote-url",
            model_flag="--model",
            cap_flag="--page-cap",
        )
        at_once = settings.max_running or _IN_FLIGHT
        self._chat = ChatModel(self._endpoint, at_once, profile.may_think)
        self.info = EngineInfo(
            name="remote",
            model=settings.model,
            device="remote",
            grammar=profile.grammar,
            modes=profile.modes,
            single_page_modes=profile.single_page_modes,
            page_cap=settings.page_cap or _PAGE_CAP,
            max_window=_WINDOW,
            auto_window=profile.auto_window,
            lookahead=False,
            carries=False,
            # The others are being prepared, or checked.
            max_running=at_once + at_once // 4 + 1,
            kv_slots=0,
        )

    async def warm_up(self) -> None:
        """Check the key and the model's name. A server that is down is waited for later."""
        try:
            await self._find()
        except TryLaterError as error:
            log.warning("%s; pages will wait for it", error)

    async def _find(self) -> Model:
        """Look the model up among those that the server lists, and note its revision."""
        name = self.info.model
        model = _named(name, await self._chat.models())
        if model is None:
            # It may have been added since the server was last asked.
            models = await self._chat.connect()
            model = _named(name, models)
        if model is None:
            listed = ", ".join(self._endpoint.quote(one.id) for one in models[:10]) or "none"
            raise RefusedError(f"the model server has no model {name}; it has {listed}")
        # Only Ollama's time is that of the weights. Others give that of the request.
        made = model.created if model.owned_by == "library" else None
        facts = self._settings.remote_url, self._profile_name, model.root, model.meta, made
        revision = hashlib.sha256(json.encode(facts)).hexdigest()[:16]
        if revision != self.info.revision:
            self.info = replace(self.info, revision=revision)
        return model

    async def _ask(
        self, window: Window, urls: Sequence[str], emit: Emit | None, label: str = ""
    ) -> list[PageText]:
        """Read some images with one request. Raises TryLaterError or RefusedError."""
        model = await self._find()
        ask = profiles.Ask(model.id, model.owned_by or "", window, len(urls), label)
        text, fields = self._profile.prompt(ask)
        content: list[Any] = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        content.append({"type": "text", "text": text})
        body = {"model": model.id, "messages": [{"role": "user", "content": content}], **fields}
        if cap := self._settings.page_cap:
            body["max_tokens"] = cap * len(urls)
        if window.confidence:
            body |= LOGPROBS
        answer = Answer(len(urls), self.info.counts_markers, self.info.page_cap, emit)
        # A window keeps its id when it is sent again, and its images tell its requests apart.
        cut_off_by = await self._chat.ask(hash((window.id, *urls)), body, answer.add)
        return answer.results(cut_off_by)

    async def _by_regions(self, window: Window, path: str, emit: Emit) -> PageText:
        """A page in which the layout found nothing is one region."""
        regions = window.regions or [Crop("text", Rect(0, 0, 1, 1))]
        read = [region for region in regions if region.label not in _FIGURES]
        boxes = [region.box for region in read]
        urls = await asyncio.to_thread(images.region_urls, path, boxes, self._profile.edge)
        asked = (self._ask(window, [u], None, r.label) for u, r in zip(urls, read, strict=True))
        answers = dict(zip(map(id, read), await _together(asked), strict=True))
        page = PageText(0, "", False, 0)
        for region in regions:
            [part] = answers.get(id(region), [PageText(0, "", False, 0)])
            before = page.text + _head(region)
            # The head is ours, and so is certain.
            logprobs = [(len(before), 0.0), *((len(before) + end, p) for end, p in part.logprobs)]
            page = replace(
                page,
                text=f"{before}{part.text}\n",
                truncated=page.truncated or part.truncated,
                cut_off_by=page.cut_off_by or part.cut_off_by,
                looped=page.looped or part.looped,
                logprobs=page.logprobs + logprobs * bool(part.logprobs),
            )
        emit(Delta(0, page.text))
        return page

    async def _page(self, window: Window, offset: int, emit: Emit | None) -> PageText:
        def tell(delta: Delta) -> None:
            if emit:
                emit(Delta(offset, delta.text))

        path = window.pages[offset]
        try:
            if self.info.reads_crops:
                page = await self._by_regions(window, path, tell)
            else:
                url = await asyncio.to_thread(images.page_url, path, self._profile.edge)
                [page] = await self._ask(window, [url], tell)
        except RefusedError as error:
            return PageText(offset, "", False, 0, error=str(error))
        if "<loc_" in page.text and not re.search(self._profile.markup, page.text):
            return PageText(offset, page.text, False, 0, error=_NO_TAGS)
        return replace(page, offset=offset)

    async def _together_in_one(self, window: Window, emit: Emit) -> list[PageText] | None:
        """None unless each page came out whole, since a skipped one would shift the others."""
        edge = self._profile.edge
        urls = await asyncio.to_thread(lambda: [images.page_url(p, edge) for p in window.pages])
        try:
            pages = await self._ask(window, urls, emit)
        except RefusedError as error:
            log.warning("%d pages will be read one by one, since %s", len(urls), error)
            return None
        is_whole = all(
            page.text.strip() and not (page.looped or page.surplus or page.truncated)
            for page in pages
        )
        return pages if is_whole and len(pages) == len(urls) else None

    async def _window(self, window: Window, emit: Emit | None) -> list[PageText]:
        in_one = self.info.counts_markers and window.mode not in self.info.single_page_modes
        if emit and in_one and len(window.pages) > 1 and window.deferred < _TRIES_IN_ONE:
            if pages := await self._together_in_one(window, emit):
                return pages
            emit = None
        return await _together(self._page(window, n, emit) for n in range(len(window.pages)))

    async def read(self, window: Window) -> AsyncGenerator[WindowEvent, None]:
        """Yield a window's text as it comes, and its pages once they are all read."""
        deltas: list[Delta] = []
        news = asyncio.Event()

        def emit(delta: Delta) -> None:
            if deltas and deltas[-1].offset == delta.offset:
                delta = Delta(delta.offset, deltas.pop().text + delta.text)
            deltas.append(delta)
            news.set()

        reading = asyncio.create_task(self._window(window, emit))
        reading.add_done_callback(lambda _: news.set())
        try:
            while deltas or not reading.done():
                # The client has its own limit on silence, so a wait is not taken for a hang.
                alarm = asyncio.get_running_loop().call_later(_HEARTBEAT_SECONDS, news.set)
                await news.wait()
                news.clear()
                alarm.cancel()
                written, deltas[:] = deltas[:], []
                for delta in written or [Delta(0, "")]:
                    yield delta
            for page in reading.result():
                yield page
            yield WindowEnd()
        finally:
            reading.cancel()

    async def usage(self) -> Usage:
        """Count a row for each request in flight. The slots are the other server's."""
        rows, taken = self._chat.slots.total, self._chat.slots.in_flight
        return Usage(free_slots=0, total_slots=0, free_rows=rows - taken, total_rows=rows)
