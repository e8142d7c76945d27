"""Presents the page library and the worker pool to the scheduler as an engine."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import fields

from pagestream_engine.protocol import EngineError, EngineInfo, Usage
from pagestream_page.models import ModelError, Models
from pagestream_page.options import ReadOptions, RenderOptions
from pagestream_page.revision import revision_of
from pagestream_server.pipeline import models
from pagestream_server.settings import PipelineSettings
from pagestream_server.workers.jobs import Jobs

log = logging.getLogger(__name__)

NAME = "pipeline"
# As a language: find each page's among those that are installed.
AUTO = "auto"
# These are the local engine's too, so that a session can go from one to the other.
_MODE = "page"
_MAX_WINDOW = 10
# While a worker reads a page, the next one's file is fetched and the last one's result is stored.
_PAGES_FOR_A_WORKER = 2


class Pipeline:
    """Knows the recognisers' files. It has no process of its own, and so never dies."""

    alive = True
    info: EngineInfo
    _models: Models

    def __init__(self, jobs: Jobs, settings: PipelineSettings) -> None:
        self.jobs, self._settings = jobs, settings

    async def start(self) -> None:
        """Find the recognisers, and have a worker load them. Raises EngineError if that fails."""
        settings = self._settings
        try:
            self._models = await models.find(settings.recognizer, settings.folders)
            log.info("engine %s, recognizer %s, on cpu: %s", NAME, self._models.name, settings.why)
            await self.jobs.load(self._models)
        except ModelError as error:
            raise EngineError(str(error)) from None
        advice = (
            "install Debian's {package} or conda-forge's tesseract there, and restart the server"
        )
        if settings.recognizer == "ppocr":
            advice = "install {package} there, and start it without --recognizer ppocr"
        self.info = EngineInfo(
            name=NAME,
            model=self._models.name,
            device="cpu",
            revision=f"{revision_of(self._models.files)} {settings.language}",
            grammar=None,
            modes={_MODE: 0},
            page_cap=0,
            max_window=_MAX_WINDOW,
            auto_window=1,
            lookahead=False,
            carries=False,
            max_running=_PAGES_FOR_A_WORKER * self.jobs.pool.size,
            kv_slots=0,
            languages=self._models.languages,
            language_advice=advice,
        )
        if lacking := self.info.lacks(settings.language):
            raise EngineError(f"{lacking}, or change --language")

    def options(
        self, render: RenderOptions, language: str, confidence: bool = False
    ) -> ReadOptions:
        """Say how to read a page of a session. Its `language` is "" for the server's own."""
        codes = (language or self._settings.language).split("+")
        return ReadOptions(
            **{field.name: getattr(render, field.name) for field in fields(render)},
            models=self._models,
            languages=tuple(code for code in codes if code != AUTO),
            confidence=confidence,
        )

    async def usage(self) -> Usage:
        """Count a row for each job. The slot counts are zero, as there is no KV cache."""
        rows = self.info.max_running
        free = max(rows - self.jobs.pool.jobs, 0)
        return Usage(free_slots=0, total_slots=0, free_rows=free, total_rows=rows)

    async def wait_until_alive(self) -> None:
        """Return at once."""

    async def supervise(self, on_health: Callable[[bool], Awaitable[None]]) -> None:
        """Wait for ever, since the pool replaces its own workers."""
        await asyncio.Event().wait()

    async def close(self) -> None:
        """Do nothing, since the workers are not its own."""
