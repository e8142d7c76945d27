"""Implements the pipeline engine, which reads a page on each core."""

import asyncio
import logging
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor

import cv2
import numpy as np

from pagestream_engine import tracebacks
from pagestream_engine.cores import cores
from pagestream_engine.protocol import (
    Delta,
    EngineError,
    EngineInfo,
    EngineSettings,
    PageText,
    Usage,
    Window,
    WindowEnd,
    WindowEvent,
)
from pagestream_page.geometry import Word
from pagestream_page.ocr import reader
from pagestream_page.ocr.recognizer import Recognizer

log = logging.getLogger(__name__)

# The same as the local engine's, so that a session can go from one to the other.
_MODE, _WINDOW = "page", 10


class PipelineEngine:
    """Reads pages with a line recogniser, one window to a thread."""

    def __init__(self, recognizer: Recognizer, settings: EngineSettings) -> None:
        cv2.setNumThreads(0)
        self._recognizer = recognizer
        threads = settings.max_running or cores()
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="recognize")
        self._open = 0
        # While a page is read, another is being prepared or laid out.
        running = 2 * threads
        self.info = EngineInfo(
            name="pipeline",
            model=recognizer.name,
            device="cpu",
            revision=recognizer.revision,
            grammar=None,
            modes={_MODE: 0},
            page_cap=0,
            max_window=_WINDOW,
            auto_window=1,
            lookahead=False,
            carries=False,
            max_running=running,
            kv_slots=0,
            languages=recognizer.languages,
            language_advice=recognizer.language_advice,
            max_retries=len(recognizer.letter_heights) - 1,
        )

    async def warm_up(self) -> None:
        """Read a blank line, so that damaged language data fails the start, not the first page."""
        line = np.full((48, 48), 255, np.uint8)
        await asyncio.wrap_future(self._threads.submit(self._recognizer.read_line, line, ""))

    def _read_page(self, window: Window, offset: int, emit: Callable[[Delta], None]) -> PageText:
        written = []

        def on_line(words: list[Word]) -> None:
            written.append(" ".join(word.text for word in words) + "\n" * bool(words))
            emit(Delta(offset, written[-1]))

        found = reader.read_page(window.pages[offset], self._recognizer, window, on_line)
        return PageText(offset, "".join(written), False, 0, recognition=found)

    def _read(self, window: Window, emit: Callable[[WindowEvent], None]) -> None:
        """The same page would fail again, so it fails alone and the engine goes on."""
        shortfall = self.info.lacks(window.language)
        try:
            for offset in range(0 if shortfall else len(window.pages)):
                emit(self._read_page(window, offset, emit))
        except CancelledError:
            return
        except EngineError as error:
            shortfall = str(error)
        except Exception as error:
            log.exception("a page could not be read")
            shortfall = f"the recogniser raised {tracebacks.summary(error)}"
        emit(WindowEnd(shortfall=shortfall))

    async def read(self, window: Window) -> AsyncGenerator[WindowEvent, None]:
        """Yield each page's lines as deltas, then its `PageText`, and finally a `WindowEnd`.

        A page that cannot be read ends the window with a `shortfall`, and raises nothing.
        """
        loop, stopped = asyncio.get_running_loop(), threading.Event()
        events: asyncio.Queue[WindowEvent] = asyncio.Queue()

        def emit(event: WindowEvent) -> None:
            if stopped.is_set():
                raise CancelledError
            loop.call_soon_threadsafe(events.put_nowait, event)

        job = self._threads.submit(self._read, window, emit)
        self._open += 1
        try:
            while not isinstance(event := await events.get(), WindowEnd):
                yield event
            yield event
        finally:
            self._open -= 1
            stopped.set()
            job.cancel()

    async def usage(self) -> Usage:
        """Count a row for each open window. The slot counts are zero, as there is no KV cache."""
        rows = self.info.max_running
        return Usage(free_slots=0, total_slots=0, free_rows=rows - self._open, total_rows=rows)
