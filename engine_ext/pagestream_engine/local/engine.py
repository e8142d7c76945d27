"""Implements the local engine, which decodes pages side by side.

Each page is alone in its context, as in training.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import transformers

from pagestream_engine.local.batch import Batch
from pagestream_engine.local.decoder import Decoder
from pagestream_engine.local.kernels import pick_dtype
from pagestream_engine.local.prompt import PromptEncoder
from pagestream_engine.local.reading import Outcome, Reading
from pagestream_engine.protocol import (
    Delta,
    EngineError,
    EngineInfo,
    EngineSettings,
    Usage,
    Window,
    WindowEnd,
    WindowEvent,
)
from pagestream_page.revision import revision_of

MODE = "page"
_WINDOW = 10


def load(name: str, folder: Path, device: str) -> tuple[Any, Any]:
    """Load Transformers' model and processor. Raises `EngineError` if the folder is damaged."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        processor = transformers.AutoProcessor.from_pretrained(folder)
        model: Any = transformers.AutoModelForImageTextToText.from_pretrained(
            folder, dtype=pick_dtype(device)
        )
    except Exception as error:
        # Transformers and safetensors each have errors of their own for a damaged folder.
        cause = str(error).partition("\n")[0]
        raise EngineError(f"cannot load {name} ({cause}); download it again") from error
    return model.to(device).eval(), processor


@dataclass
class _Open:
    """A window in the engine. One that is sent early is of its predecessor's `document`."""

    document: str
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class LocalEngine:
    """Reads pages with granite-docling, batching those of all windows in one thread."""

    def __init__(self, name: str, folder: Path, device: str, settings: EngineSettings) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="decode")
        self._is_stepping = False
        self._open: dict[str, _Open] = {}
        # Here too, or the caller's thread would keep OpenMP workers that slow this one's down.
        self._thread.submit(self._load, name, folder, device, settings).result()

    def _load(self, name: str, folder: Path, device: str, settings: EngineSettings) -> None:
        model, processor = load(name, folder, device)
        encoder = PromptEncoder(model, processor)
        context = model.config.text_config.max_position_embeddings
        room = context - encoder.most_tokens
        if settings.page_cap and settings.page_cap > room:
            raise EngineError(f"{name} can write {room} tokens for a page; lower --page-cap")
        rows = settings.max_running or _WINDOW
        if settings.kv_slots:
            rows = max(1, min(rows, settings.kv_slots // context))
        self.info = EngineInfo(
            name="local",
            model=name,
            device=device,
            revision=revision_of(folder.iterdir()),
            grammar="doctags",
            modes={MODE: encoder.most_tokens},
            page_cap=settings.page_cap or room,
            max_window=_WINDOW,
            auto_window=min(rows, _WINDOW),
            lookahead=False,
            carries=False,
            max_running=rows,
            kv_slots=rows * context,
        )
        self._tokenizer = processor.tokenizer.backend_tokenizer
        self._end_token = model.generation_config.eos_token_id
        self._batch = Batch(encoder, Decoder(model, rows), rows)

    async def warm_up(self) -> None:
        """Do nothing. No code is compiled ahead, so the first page costs little extra."""

    def _add(self, readings: list[Reading]) -> None:
        self._batch.add(readings)
        if not self._is_stepping:
            self._step()

    def _step(self) -> None:
        """Queues itself again, so that other calls get into the thread between two steps."""
        self._is_stepping = False
        if self._batch.advance():
            self._is_stepping = True
            self._thread.submit(self._step)

    def _reading(self, window: Window, offset: int, put: Callable[[Outcome], None]) -> Reading:
        loop = asyncio.get_running_loop()

        def tell(outcome: Outcome) -> None:
            loop.call_soon_threadsafe(put, outcome)

        document, page_cap = self._open[window.id].document, self.info.page_cap
        return Reading(window, offset, document, self._tokenizer, self._end_token, page_cap, tell)

    async def read(self, window: Window) -> AsyncGenerator[WindowEvent, None]:
        """Decode a window's pages side by side, and yield their events in page order."""
        before = self._open.get(window.after or "")
        self._open[window.id] = _Open(before.document if before else window.id)
        outboxes = [asyncio.Queue[Outcome]() for _ in window.pages]
        readings = [self._reading(window, n, box.put_nowait) for n, box in enumerate(outboxes)]
        self._thread.submit(self._add, readings)
        try:
            # A document's text goes out in page order, whichever page ends first.
            if before:
                await before.ended.wait()
            for offset, outbox in enumerate(outboxes):
                # What a page wrote while it waited goes as one delta, which no reader will drop.
                text = ""
                while isinstance(outcome := await outbox.get(), Delta):
                    text += outcome.text
                    if outbox.empty():
                        yield Delta(offset, text)
                        text = ""
                if isinstance(outcome, Exception):
                    raise outcome
                if text:
                    yield Delta(offset, text)
                yield outcome
        finally:
            for reading in readings:
                reading.abandoned = True
            self._open.pop(window.id).ended.set()
        yield WindowEnd()

    async def usage(self) -> Usage:
        """Count the free KV slots and rows, in the decoding thread between two steps."""
        held = await asyncio.wrap_future(
            self._thread.submit(lambda: [reading.kv_tokens for reading in self._batch.running])
        )
        return Usage(
            free_slots=self.info.kv_slots - sum(held),
            total_slots=self.info.kv_slots,
            free_rows=self.info.max_running - len(held),
            total_rows=self.info.max_running,
        )
