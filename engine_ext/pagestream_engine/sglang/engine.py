"""Sends SGLang a request for each window, whose tail the scheduler splices."""

import asyncio
import tempfile
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any

import msgspec
from PIL import Image
from sglang.srt.managers.io_struct import GenerateReqInput, RpcReqInput
from sglang.srt.sampling.custom_logit_processor import UOCR_PAGE_GUARD_PROCESSOR

from pagestream_engine.footprint import Size
from pagestream_engine.protocol import (
    EngineError,
    EngineInfo,
    Usage,
    Window,
    WindowEnd,
    WindowEvent,
)
from pagestream_engine.sglang import tail_file
from pagestream_engine.sglang.attribution import PageSplitter
from pagestream_engine.sglang.model_inputs import WindowProcessor
from pagestream_engine.sglang.profiles.base import Profile, Prompt
from pagestream_engine.sglang.report import (
    IS_WRITING_RPC,
    REPORT,
    USAGE_RPC,
    WINDOW_PARAMS,
    Report,
    WindowParams,
)
from pagestream_engine.sglang.transcript import load_tokenizer
from pagestream_page.revision import revision_of

_TAIL_POLL_SECONDS = 0.005
_NO_TAIL = "the window before it left no tail"
_RETRACTED = WindowEnd(shortfall="SGLang ran out of KV memory for the window", retracted=True)
_A4, _LETTER = (2480, 3508), (2550, 3300)


@dataclass
class _Request:
    """A window in SGLang. Windows sent early share their predecessor's `document`.

    SGLang matches both ids by prefix, so each has a fixed length.
    """

    document: str
    rid: str = ""
    follower: "_Request | None" = None
    abandoned: bool = False
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        self.rid = f"{self.document}-{uuid.uuid4().hex}"


def _reported_tokens(chunk: dict[str, Any], confidence: bool) -> list[tuple[int, Report]]:
    ids = chunk["output_ids"]
    reports = [Report(*fields) for fields in chunk["meta_info"].get(REPORT, [])]
    sampled = (report for report in reports if report.intact and report.cause != "tail")
    unobserved = any(report.logprob is None for report in sampled)
    if len(reports) != len(ids) or (confidence and unobserved):
        raise EngineError("SGLang sent tokens without our plugin's report on them")
    return list(zip(ids, reports, strict=True))


class SGLangEngine:
    """Reads windows with a running SGLang engine, prompting the model as its profile says."""

    def __init__(self, sglang: Any, name: str, folder: Path, device: str, profile: Profile) -> None:
        self.sglang = sglang
        self._manager = manager = sglang.tokenizer_manager
        self._tokenizer_path = str(folder / "tokenizer.json")
        self._tokenizer = load_tokenizer(self._tokenizer_path)
        self._profile = profile
        self._model = f"{tail_file.model_digest(folder)} {manager.model_config.dtype}"
        self._in_flight: dict[str, _Request] = {}
        processor = WindowProcessor(
            manager.mm_processor, manager.model_config.dtype, profile.max_tiles
        )
        manager.mm_processor.process_mm_data_async = processor.process
        self.info = EngineInfo(
            name="sglang",
            model=name,
            device=device,
            revision=revision_of(folder.iterdir()),
            grammar=profile.grammar,
            modes=profile.modes,
            single_page_modes=profile.single_page_modes,
            page_cap=profile.page_cap,
            max_window=profile.max_window,
            auto_window=min(profile.max_window, profile.auto_window),
            lookahead=profile.lookahead,
            carries=True,
            needs_previous=profile.needs_previous,
            text_slots=profile.text_slots,
            max_running=sglang.server_args.max_running_requests,
            kv_slots=sglang._scheduler_init_result.scheduler_infos[0]["max_total_num_tokens"],
            footprint=profile.footprint,
        )

    async def warm_up(self) -> None:
        """Read a page, before any tail is restored.

        SGLang's v2 backend learns the routers' weights in its first forward pass. Until then it
        splices a tail without its block summaries, and the text differs with no sign of why.
        A GPU also compiles kernels for what it is given, so it gets a window in each mode.
        """
        await self.usage()
        await self._rehearse(next(iter(self.info.modes)), [(660, 1320)])
        for mode in self.info.modes if self.info.device != "cpu" else ():
            await self._rehearse(mode, [_LETTER, _A4, _A4] if self.info.carries_in(mode) else [_A4])

    async def _rehearse(self, mode: str, sizes: list[Size]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{width}x{height}" for width, height in sizes]
            for path, size in zip(paths, sizes, strict=True):
                Image.new("L", size, "white").save(path, "PPM")
            window = Window(id="", mode=mode, index=0, pages=paths)
            request = GenerateReqInput(
                text=self._profile.prompt(window, "", None).text,
                image_data=paths,
                images_config={"image_mode": mode},
                sampling_params={"temperature": 0, "max_new_tokens": 2},
            )
            async for _ in self._manager.generate_request(request):
                pass

    async def _call(self, method: str, **parameters: str) -> str:
        # `collective_rpc` drops the message of a reply that succeeded, so this goes beneath it.
        self._manager.auto_create_handle_loop()
        # Shielded, because the reply to an abandoned call would go to the next caller.
        (reply,) = await asyncio.shield(
            self._manager.rpc_communicator(RpcReqInput(method=method, parameters=parameters))
        )
        if not reply.success:
            raise EngineError(f"Pagestream's plugin is not working in SGLang: {reply.message}")
        return str(reply.message)

    async def usage(self) -> Usage:
        """Ask SGLang's scheduler for its slot and row counts.

        Raises `EngineError` if Pagestream's plugin is not working there.
        """
        return msgspec.json.decode(await self._call(USAGE_RPC), type=Usage)

    async def read(self, window: Window) -> AsyncGenerator[WindowEvent, None]:
        """Send a window to SGLang and yield its events. Closing the generator aborts the request.

        If it writes no tail, a window that was sent early to continue from it is aborted too.
        """
        predecessor = self._in_flight.get(window.after or "")
        request = _Request(predecessor.document if predecessor else uuid.uuid4().hex)
        self._in_flight[window.id] = request
        if predecessor and window.tail_in:
            predecessor.follower = request
        end = WindowEnd()
        try:
            async with aclosing(self._read(window, request, predecessor)) as events:
                async for event in events:
                    if isinstance(event, WindowEnd):
                        end = event
                    else:
                        yield event
        finally:
            del self._in_flight[window.id]
            self._abort(request)
            if request.follower and not end.tail_written:
                # It would wait for ever behind a window that was aborted or never ran.
                self._abort(request.follower)
            request.ended.set()
            if all(other.document != request.document for other in self._in_flight.values()):
                self._manager.release_uocr_doc(request.document)
        yield end

    def _abort(self, request: _Request) -> None:
        request.abandoned = True
        if request.rid in self._manager.rid_to_state:
            self._manager.abort_request(request.rid)

    def _window_params(self, window: Window, prompt: Prompt) -> WindowParams:
        return WindowParams(
            tokenizer=self._tokenizer_path,
            marker=prompt.marker,
            eos_token=self._profile.eos_token,
            page_cap=self._profile.page_cap,
            pages=len(window.pages),
            overlap=int(window.overlap is not None),
            observe=window.confidence or prompt.masks_surplus,
            tail_in=window.tail_in,
            tail_out=window.tail_out,
            fingerprint=f"{self._model} {prompt.mode}",
            next_page=window.index + len(window.pages),
            priority=window.priority,
        )

    async def _read(
        self, window: Window, request: _Request, predecessor: _Request | None
    ) -> AsyncGenerator[WindowEvent, None]:
        queued = predecessor if self._profile.queues_followers and window.tail_in else None
        prompt = self._profile.prompt(window, request.document, queued.rid if queued else None)
        window_params = self._window_params(window, prompt)
        if predecessor and not queued:
            # The two share one reservation, and this one may need the other's tail.
            await predecessor.ended.wait()
        if window.tail_in and not (queued or request.abandoned):
            try:
                await asyncio.to_thread(
                    tail_file.check, window.tail_in, window_params.fingerprint, window.index
                )
            except tail_file.BadTailError as error:
                yield WindowEnd(shortfall=str(error))
                return
        if request.abandoned:
            yield WindowEnd(shortfall=_NO_TAIL)
            return
        chunks = self._manager.generate_request(
            GenerateReqInput(
                rid=request.rid,
                text=prompt.text,
                image_data=prompt.images,
                images_config={"image_mode": prompt.mode},
                sampling_params={
                    "temperature": 0,
                    "skip_special_tokens": False,
                    "max_new_tokens": prompt.max_new_tokens,
                    "custom_params": prompt.params
                    | {WINDOW_PARAMS: msgspec.to_builtins(window_params)},
                },
                custom_logit_processor=UOCR_PAGE_GUARD_PROCESSOR,
                stream=True,
            )
        )
        pages = PageSplitter(window_params, self._tokenizer, window.confidence)
        shortfall, chunk = "", None
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    finish = chunk["meta_info"].get("finish_reason") or {}
                    if finish.get("status_code") == HTTPStatus.SERVICE_UNAVAILABLE:
                        yield _RETRACTED
                        return
                    if finish.get("type") == "abort":
                        if not request.abandoned:
                            raise EngineError(f"SGLang aborted a window: {finish.get('message')}")
                        shortfall = _NO_TAIL
                        break
                    tokens = _reported_tokens(chunk, window.confidence)
                    sound = [(token, report) for token, report in tokens if report.intact]
                    for event in pages.feed(sound):
                        yield event
                    if len(sound) < len(tokens):
                        yield _RETRACTED
                        return
                    if finish.get("type") == "length":
                        for event in pages.cut():
                            yield event
                        shortfall = "the window ran out of context"
        except ValueError as error:
            # Once there is text, the message could quote it.
            if chunk is not None:
                raise
            raise EngineError(f"SGLang refused a window: {error}") from error
        if shortfall or not pages.done:
            yield WindowEnd(shortfall=shortfall or "the model stopped before the last page")
            return
        written = await self._tail_is_written(window.tail_out)
        if window.tail_out and not pages.ends_well:
            Path(window.tail_out).unlink(missing_ok=True)
        yield WindowEnd(tail_written=written and pages.ends_well)

    async def _tail_is_written(self, path: str | None) -> bool:
        if path is None:
            return False
        while not Path(path).exists() and await self._call(IS_WRITING_RPC, path=path) == "true":
            await asyncio.sleep(_TAIL_POLL_SECONDS)
        return Path(path).exists()
