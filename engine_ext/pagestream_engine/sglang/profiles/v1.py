"""Prompts Unlimited-OCR as Baidu's `infer` and `infer_multi` do."""

from typing import Any, ClassVar

import torch

from pagestream_engine.footprint import VIEW_TOKENS
from pagestream_engine.protocol import EngineError, Window
from pagestream_engine.sglang.profiles.base import SLACK, Profile, Prompt, setting

CONTEXT = 32768
# The longest pass for which Baidu's error rate is still low.
MAX_WINDOW = 20
MARKER = "<PAGE>"
_ONE_PAGE_NGRAM_WINDOW = 128
# SGLang frees the slots that have slid out once there are this many.
EVICTION_INTERVAL = 128
# The instruction, and the steps that SGLang has in flight.
_INSTRUCTION = 32


def _sliding_window(config: dict[str, Any]) -> int:
    # SGLang reads it here alone, and without it would attend to everything.
    window = config.get("sliding_window_size")
    if not isinstance(window, int) or window < 1:
        raise EngineError(
            "the model's config.json has no sliding_window_size, so SGLang would not compute "
            "R-SWA; use the config.json of baidu/Unlimited-OCR"
        )
    return window


def _require_flash_attention_3() -> None:
    major, minor = torch.cuda.get_device_capability()
    if torch.version.hip or major not in (8, 9):
        raise EngineError(
            "SGLang has Unlimited-OCR's R-SWA only in FlashAttention 3, which needs an NVIDIA GPU "
            f"of compute capability 8 or 9, and this one has {major}.{minor}; "
            "use such a GPU, --device cpu, or --model baidu/Unlimited-OCR-2"
        )


class V1(Profile):
    """Describes Unlimited-OCR, whose tails hold only the end of a window's text."""

    grammar = "unlimited-ocr"
    # Gundam's is a page of 1 x 32 tiles.
    modes: ClassVar[dict[str, int]] = {"gundam": 3793, "base": VIEW_TOKENS}
    max_tiles = 32
    auto_window = 1
    single_page_modes = ("gundam",)
    needs_previous = True

    def __init__(self, config: dict[str, Any], page_cap: int, context: int) -> None:
        super().__init__(config, page_cap, context)
        self.text_slots = _INSTRUCTION + _sliding_window(config) + EVICTION_INTERVAL

    @classmethod
    def arguments(cls, config: dict[str, Any], device: str, page_cap: int) -> dict[str, Any]:
        """Return the arguments that make SGLang compute R-SWA on this device.

        Raises `EngineError` if the config, the page cap or the GPU does not allow it.
        """
        _sliding_window(config)
        context = min(setting(config, "max_position_embeddings") or CONTEXT, CONTEXT)
        if page_cap > (most := context - max(cls.modes.values()) - 3 * SLACK):
            raise EngineError(
                f"a page cap of {page_cap} does not fit Unlimited-OCR's context of {context} "
                f"tokens; lower --page-cap to {most} or less"
            )
        given = {"page_size": 1, "disable_radix_cache": True, "context_length": context}
        if device == "cuda":
            _require_flash_attention_3()
            return given | {"attention_backend": "fa3"}
        # Our CPU plugin gives this backend R-SWA. SGLang takes no request longer than its pool.
        return given | {"attention_backend": "torch_native", "max_total_tokens": context}

    @property
    def max_window(self) -> int:
        """The most base-mode pages that fit beside the page before, up to `MAX_WINDOW`."""
        self._images_that_fit("gundam", at_least=1)
        return min(self._images_that_fit("base", at_least=2) - 1, MAX_WINDOW)

    def prompt(self, window: Window, document: str, after: str | None) -> Prompt:
        """Build the single-page prompt in gundam mode or for a lone page, else the multi-page one.

        Raises `EngineError` for a tail without the page before, or for a gundam window that has
        several images or is to write a tail.
        """
        if window.tail_in and not window.previous:
            raise EngineError("a window of Unlimited-OCR needs the page before, beside its tail")
        mode, params = self._settings(window)
        before = window.previous if window.tail_in else window.overlap
        images = [path for path in (before, *window.pages) if path]
        if mode in self.single_page_modes and (len(images) > 1 or window.tail_out):
            raise EngineError(
                f"Unlimited-OCR takes one page at a time in {mode} mode; "
                "use base mode for a window of several"
            )
        # Not by the number of images, so that a page's text does not depend on what comes after.
        one_page = mode in self.single_page_modes or window.alone
        if one_page and window.retry < 2:
            params["window_size"] = _ONE_PAGE_NGRAM_WINDOW
        # Each page has a marker of several tokens, and the last may be followed by another.
        written = len(images) * (self.page_cap + len(MARKER)) + SLACK
        room = self.context - len(images) * self.modes[mode] - _INSTRUCTION
        return Prompt(
            text="<image>" * len(images)
            + ("document parsing." if one_page else "Multi page parsing."),
            images=images,
            mode=mode,
            marker=None if one_page else MARKER,
            max_new_tokens=min(written, room),
            params=params,
        )
