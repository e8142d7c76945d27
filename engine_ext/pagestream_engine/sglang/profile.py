"""How Baidu and SGLang prompt Unlimited-OCR-2: the parameters of a window's request."""

from dataclasses import dataclass
from typing import Any

from pagestream_engine.protocol import EngineError, Window

PAGE_CAP = 8000
MAX_WINDOW = 10
NGRAM_SIZE = 35
NGRAM_WINDOW = 1024
# The most prompt tokens of a page, its marker included. Gundam's is a page of 1 x 16 tiles.
MODES = {"gundam": 2034, "base": 274}
# Markers, the stop token, and the text tail that SGLang splices into the output.
_SLACK = 256

# Keys of `custom_params` that our scheduler hooks read.
TAIL_IN = "pagestream_tail_in"
TAIL_OUT = "pagestream_tail_out"
FINGERPRINT = "pagestream_fingerprint"


def prompt(images: int) -> str:
    return "<PAGE><image>" * images + "Multi page parsing."


@dataclass(frozen=True)
class Profile:
    page_token: int
    eos_token: int
    page_cap: int
    # The longest request that the engine takes, prompt and output together.
    context: int

    @classmethod
    def of(cls, config: Any, page_cap: int, context: int) -> "Profile":
        page_token = config.sparse_attention_config.get("page_token_id")
        eos = getattr(config, "eos_token_id", None)
        if page_token is None or eos is None:
            raise EngineError("the model's config.json lacks page_token_id or eos_token_id")
        return cls(page_token, min(eos) if isinstance(eos, list) else eos, page_cap, context)

    @property
    def max_window(self) -> int:
        """A small KV pool shortens the context. It must hold the images and one page's text."""
        images = (self.context - self.page_cap - 2 * _SLACK) // max(MODES.values())
        if images < 3:
            raise EngineError(
                f"SGLang has room for {self.context} tokens, too few for one window; "
                "raise --kv-slots, free some GPU memory, or lower --page-cap"
            )
        return min(images - 2, MAX_WINDOW)

    def images(self, window: Window) -> list[str]:
        return [path for path in (window.overlap, *window.pages, window.lookahead) if path]

    def sampling(self, window: Window, document: str, after: str | None) -> dict[str, Any]:
        overlap = int(window.overlap is not None)
        # Without a tail, the model may write up to a page's worth before its first marker.
        written = len(window.pages) + overlap + int(window.tail_in is None)
        room = self.context - len(self.images(window)) * MODES[window.mode] - _SLACK
        params: dict[str, Any] = {
            "uocr_doc_id": document,
            "uocr_doc_keep": window.tail_out is not None,
            "uocr_doc_reuse": window.tail_in is not None,
            "uocr_doc_overlap": overlap,
            "uocr_doc_page_base": window.index - overlap,
            "uocr_doc_lookahead": int(window.lookahead is not None),
            "page_token_id": self.page_token,
            "eos_token_id": self.eos_token,
            "max_page_tokens": self.page_cap,
            "ngram_size": NGRAM_SIZE,
            "window_size": NGRAM_WINDOW,
            "ngram_output_only": True,
            TAIL_IN: window.tail_in,
            TAIL_OUT: window.tail_out,
        }
        if after:
            params["uocr_doc_after"] = after
        return {
            "temperature": 0,
            "skip_special_tokens": False,
            "max_new_tokens": min(written * self.page_cap + _SLACK, room),
            "custom_params": params,
        }
