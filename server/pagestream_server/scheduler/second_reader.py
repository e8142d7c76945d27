"""Lends the pipeline engine to the sessions of a model, within a budget of CPU time."""

import logging
import time
from dataclasses import replace
from pathlib import Path

from pagestream_engine.cores import cores
from pagestream_engine.protocol import EngineError
from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_page.models import ModelError
from pagestream_page.options import Extent, RenderOptions
from pagestream_page.results import Reading
from pagestream_server.fair_queue import Cost, Requester
from pagestream_server.pipeline.engine import NAME, Pipeline
from pagestream_server.scheduler.backends import Backends

log = logging.getLogger(__name__)

# Of all the cores' time. So it costs under a fifth of the pages, even if the model shares them.
_SHARE = 1 / 7
# It saves up for so many seconds, since a batch of pages can end together.
_SAVED_SECONDS = 180
# In seconds: what a page is taken to cost, until some have been read.
_FIRST_GUESS = 2.0
# The model's image is upright already, and is known not to be blank.
_AS_IT_LIES = RenderOptions(rotation=0, turn_scans=False)


class SecondReader:
    """Reads a model's images with the recognisers, and counts the seconds that this may take."""

    def __init__(self, backends: Backends, pipeline: Pipeline, is_wanted: bool) -> None:
        self.is_wanted = is_wanted
        self._backends, self._pipeline, self._cores = backends, pipeline, cores()
        self._credit, self._counted_at, self._usual = 0.0, time.monotonic(), _FIRST_GUESS
        self._reading = 0
        self._has_warned = False

    @property
    def is_idle(self) -> bool:
        """Whether it has a core that reads nothing."""
        return self._reading < self._cores

    def afford(self) -> bool:
        """Set the time for a whole page aside, if the budget has any left."""
        now, rate = time.monotonic(), _SHARE * self._cores
        self._credit = min(self._credit + rate * (now - self._counted_at), rate * _SAVED_SECONDS)
        self._counted_at = now
        if self._credit <= 0:
            return False
        self._credit -= self._usual
        return True

    async def read(self, who: Requester, image: str, language: str, extent: Extent) -> Reading:
        """Read an image that was rendered for a model. Raises EngineError if that fails."""
        self._reading += 1
        try:
            backend = await self._backends.get(NAME)
            options = replace(self._pipeline.options(_AS_IT_LIES, language), extent=extent)
            async with backend.admission.holding(who, Cost()):
                started, sharing = time.monotonic(), max(self._reading / self._cores, 1)
                reading = await self._pipeline.jobs.read(who, InputFile(Path(image)), 0, options)
        except ModelError as error:
            raise EngineError(str(error)) from None
        except UnreadableError as error:
            raise EngineError(f"the recognisers cannot read a page, since {error.cause}") from None
        finally:
            self._reading -= 1
        if extent != "sample":
            self._usual += ((time.monotonic() - started) / sharing - self._usual) / 4
        return reading

    def warn(self, error: Exception) -> None:
        """Log, once, why pages go unchecked. Each page's result says that it did."""
        if not self._has_warned:
            log.warning("pages are not checked by a second reader, since %s", error)
        self._has_warned = True
