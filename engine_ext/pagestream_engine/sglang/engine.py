"""Drives SGLang's window contract: a request for each window, whose tail the scheduler splices."""

import asyncio
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from PIL import Image
from sglang.srt.managers.io_struct import GenerateReqInput, RpcReqInput
from sglang.srt.sampling.custom_logit_processor import UOCR_PAGE_GUARD_PROCESSOR
from tokenizers import Tokenizer

from pagestream_engine.protocol import (
    EngineError,
    EngineInfo,
    Usage,
    Window,
    WindowEnd,
    WindowEvent,
)
from pagestream_engine.sglang import profile, tail_file
from pagestream_engine.sglang.attribution import PageSplitter
from pagestream_engine.sglang.report import IS_WRITING_RPC, REPORT, USAGE_RPC, Report

_TAIL_POLL_SECONDS = 0.005
_NO_TAIL = "the window before it left no tail"


@dataclass
class _Request:
    """A window in SGLang. Windows sent early share their predecessor's `document`.

    SGLang matches both ids by prefix, so each has a fixed length.
    """

    document: str
    rid: str = ""
    follower: "_Request | None" = None
    abandoned: bool = False

    def __post_init__(self) -> None:
        self.rid = f"{self.document}-{uuid.uuid4().hex}"


def _load(path: str) -> Image.Image:
    # SGLang would open a string as a path or a URL, so it gets decoded images only.
    with Image.open(path) as image:
        return image.convert("RGB")


class SGLangEngine:
    def __init__(self, sglang: Any, name: str, folder: Path, device: str, page_cap: int) -> None:
        self.sglang = sglang
        self._manager = manager = sglang.tokenizer_manager
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._profile = profile.Profile.of(
            manager.model_config.hf_config, page_cap, manager.max_req_input_len
        )
        self._model = f"{tail_file.model_digest(folder)} {manager.model_config.dtype}"
        self._in_flight: dict[str, _Request] = {}
        self.info = EngineInfo(
            name="sglang",
            model=name,
            device=device,
            grammar="unlimited-ocr-2",
            modes=profile.MODES,
            page_cap=page_cap,
            max_window=self._profile.max_window,
            auto_window=self._profile.max_window,
            lookahead=True,
            carries=True,
            max_running=sglang.server_args.max_running_requests,
            kv_slots=sglang._scheduler_init_result.scheduler_infos[0]["max_total_num_tokens"],
        )

    async def warm_up(self) -> None:
        """Read a page, before any tail is restored.

        SGLang's backend learns the routers' weights in its first forward pass. Until then it
        splices a tail without its block summaries, and the text differs with no sign of why.
        """
        await self.usage()
        request = GenerateReqInput(
            text=profile.prompt(1),
            image_data=[Image.new("RGB", (660, 1320), "white")],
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
        return msgspec.json.decode(await self._call(USAGE_RPC), type=Usage)

    async def read(self, window: Window) -> AsyncGenerator[WindowEvent, None]:
        predecessor = self._in_flight.get(window.after or "")
        request = _Request(predecessor.document if predecessor else uuid.uuid4().hex)
        self._in_flight[window.id] = request
        if predecessor:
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
            if all(other.document != request.document for other in self._in_flight.values()):
                self._manager.release_uocr_doc(request.document)
        yield end

    def _abort(self, request: _Request) -> None:
        request.abandoned = True
        if request.rid in self._manager.rid_to_state:
            self._manager.abort_request(request.rid)

    async def _read(
        self, window: Window, request: _Request, predecessor: _Request | None
    ) -> AsyncGenerator[WindowEvent, None]:
        fingerprint = f"{self._model} {window.mode}"
        if window.tail_in and not predecessor:
            try:
                await asyncio.to_thread(tail_file.check, window.tail_in, fingerprint, window.index)
            except tail_file.BadTailError as error:
                yield WindowEnd(shortfall=str(error))
                return
        sampling = self._profile.sampling(
            window, request.document, predecessor.rid if predecessor else None
        )
        sampling["custom_params"][profile.FINGERPRINT] = fingerprint
        images = [await asyncio.to_thread(_load, path) for path in self._profile.images(window)]
        if request.abandoned:
            yield WindowEnd(shortfall=_NO_TAIL)
            return
        chunks = self._manager.generate_request(
            GenerateReqInput(
                rid=request.rid,
                text=profile.prompt(len(images)),
                image_data=images,
                images_config={"image_mode": window.mode},
                sampling_params=sampling,
                custom_logit_processor=UOCR_PAGE_GUARD_PROCESSOR,
                stream=True,
            )
        )
        del images
        pages = PageSplitter(window, self._profile, self._tokenizer)
        shortfall = ""
        kv_tokens = 0
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    ids, reports = chunk["output_ids"], chunk["meta_info"].get(REPORT, [])
                    finish = chunk["meta_info"].get("finish_reason") or {}
                    if finish.get("type") == "abort":
                        if not request.abandoned:
                            raise EngineError(f"SGLang aborted a window: {finish.get('message')}")
                        shortfall = _NO_TAIL
                        break
                    if len(reports) < len(ids):
                        raise EngineError("SGLang sent tokens without our plugin's report on them")
                    if ids:
                        kv_tokens, carried = Report(*reports[-1])
                        if window.tail_in and not carried:
                            shortfall = "SGLang dropped the tail for lack of KV memory"
                            break
                    for event in pages.feed(ids, kv_tokens):
                        yield event
                    if finish.get("type") == "length":
                        for event in pages.cut(kv_tokens):
                            yield event
                        shortfall = "the window ran out of context"
        except ValueError as error:
            raise EngineError(f"SGLang refused a window: {error}") from error
        if shortfall or not pages.done:
            yield WindowEnd(shortfall=shortfall or "the model stopped before the last page")
        else:
            yield WindowEnd(tail_written=await self._tail_is_written(window.tail_out))

    async def _tail_is_written(self, path: str | None) -> bool:
        if path is None:
            return False
        while not Path(path).exists() and await self._call(IS_WRITING_RPC, path=path) == "true":
            await asyncio.sleep(_TAIL_POLL_SECONDS)
        return Path(path).exists()
