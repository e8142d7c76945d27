"""Works out how much an engine can hold, and how much of it a window is likely to take."""

from collections import deque
from collections.abc import Collection
from statistics import fmean

from pagestream_engine.footprint import Size
from pagestream_engine.protocol import EngineInfo
from pagestream_server.fair_queue import Cost, FairQueue

# One for urgent windows, and one for a tenant that has none in the engine.
LANES = 2
# Until a page has been drawn: Letter at 300 dpi, which has twice the tiles of A4.
_USUAL_SIZE = 2550, 3300
# Until a session's pages have been read: a page that is full of print.
_USUAL_TEXT = 1000
_PAGES_REMEMBERED = 10
# What a tail holds beside a lookahead page.
_TAIL_SLOTS = 512


def queue_for(info: EngineInfo, memory: int) -> FairQueue:
    """Make the queue for an engine whose windows may fill so many bytes of shared `memory`."""
    if not info.kv_slots:
        # Its places only bound the work that is under way, so the lanes come on top.
        return FairQueue(Cost(places=info.max_running + LANES), LANES)
    lanes = LANES if info.max_running >= 3 * LANES else 0
    return FairQueue(Cost(info.kv_slots, memory, info.max_running), lanes)


def window_cost(
    info: EngineInfo, mode: str, pages: int, sizes: Collection[Size] = (), text: int = _USUAL_TEXT
) -> Cost:
    """Estimate what a window holds, if its pages have such sizes and so many `text` tokens each."""
    if not info.kv_slots:
        return Cost()
    if (footprint := info.footprint) is None:
        return Cost(info.window_slots(pages, mode))
    # SGLang pads each page of a window to the tiles of the largest.
    size = max(sizes or [_USUAL_SIZE], key=lambda size: footprint.image_tokens(size, mode))
    image = footprint.image_tokens(size, mode)
    memory = (pages + info.lookahead + info.carries_in(mode)) * footprint.image_bytes(size, mode)
    if info.carries_in(mode):
        # The tail that it starts from, and the one that it leaves.
        memory += 2 * (_TAIL_SLOTS + image * info.lookahead) * footprint.slot_bytes
    return Cost(info.window_slots(pages, mode, image, min(text, info.page_cap)), memory)


def single_page_cost(info: EngineInfo, sizes: Collection[Size]) -> Cost:
    """Return the most that a page holds when it is read alone, which may be in any mode."""
    return max(window_cost(info, mode, 1, sizes, info.page_cap) for mode in info.modes)


class TextForecast:
    """Predicts the tokens of a session's next pages from those of its last."""

    def __init__(self) -> None:
        self._recent = deque([_USUAL_TEXT], _PAGES_REMEMBERED)

    def add(self, tokens: int) -> None:
        """Take the count of a page that has been read."""
        self._recent.append(tokens)

    @property
    def tokens(self) -> int:
        """The tokens to allow for each page. A run of short pages says little about the next."""
        return max(round(fmean(self._recent)), _USUAL_TEXT // 2)
