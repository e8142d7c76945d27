"""Prompts Unlimited-OCR-2 as Baidu and SGLang's whole-document request do."""

from typing import Any, ClassVar

from pagestream_engine.footprint import VIEW_TOKENS
from pagestream_engine.protocol import EngineError, Window
from pagestream_engine.sglang.profiles.base import SLACK, Profile, Prompt

MAX_WINDOW = 10


class V2(Profile):
    """Describes Unlimited-OCR-2, whose tails SGLang itself retains and splices."""

    grammar = "unlimited-ocr-2"
    # With the page's marker. Gundam's is a page of 1 x 16 tiles.
    modes: ClassVar[dict[str, int]] = {"gundam": 2034, "base": VIEW_TOKENS + 1}
    max_tiles = 16
    # The window that Baidu serves.
    auto_window = 10
    lookahead = True
    queues_followers = True

    def __init__(self, config: dict[str, Any], page_cap: int, context: int) -> None:
        super().__init__(config, page_cap, context)
        self._page_token = config["sparse_attention_config"].get("page_token_id")
        if self._page_token is None:
            raise EngineError("the model's config.json lacks page_token_id")

    @classmethod
    def arguments(cls, config: dict[str, Any], device: str, page_cap: int) -> dict[str, Any]:
        """Return the arguments that enable SGLang's document windows, and size a CPU's KV pool."""
        # A window without a tail reads one page more. SGLang sizes its context from this.
        pages = MAX_WINDOW + 1
        given = {
            "uocr_doc_split": True,
            "enable_streaming_session": True,
            "uocr_max_page_tokens": page_cap,
            "uocr_doc_page_window": pages,
        }
        if device == "cuda":
            return given | {"cuda_graph_backend_decode": "full"}
        largest_window = (pages + 2) * max(cls.modes.values()) + pages * page_cap + 1024
        return given | {"attention_backend": "unlimited_ocr_v2", "max_total_tokens": largest_window}

    @property
    def max_window(self) -> int:
        """The most gundam pages that fit beside the previous and the next, up to `MAX_WINDOW`."""
        return min(self._images_that_fit("gundam", at_least=3) - 2, MAX_WINDOW)

    def prompt(self, window: Window, document: str, after: str | None) -> Prompt:
        """Build the multi-page prompt, with parameters for SGLang's page guard and tail reuse."""
        mode, params = self._settings(window)
        images = [path for path in (window.overlap, *window.pages, window.lookahead) if path]
        overlap = int(window.overlap is not None)
        # Without a tail, the model may write up to a page's worth before its first marker.
        written = len(window.pages) + overlap + int(window.tail_in is None)
        room = self.context - len(images) * self.modes[mode] - SLACK
        params |= {
            "uocr_doc_id": document,
            "uocr_doc_keep": window.tail_out is not None,
            "uocr_doc_reuse": window.tail_in is not None,
            "uocr_doc_overlap": overlap,
            "uocr_doc_page_base": window.index - overlap,
            "uocr_doc_lookahead": int(window.lookahead is not None),
            "page_token_id": self._page_token,
            "eos_token_id": self.eos_token,
            "max_page_tokens": self.page_cap,
        }
        if after:
            params["uocr_doc_after"] = after
        return Prompt(
            text="<PAGE><image>" * len(images) + "Multi page parsing.",
            images=images,
            mode=mode,
            marker=self._page_token,
            max_new_tokens=min(written * self.page_cap + SLACK, room),
            params=params,
            masks_surplus=not (window.tail_in or window.lookahead),
        )
