"""Splits a window's token ids into pages, by the id of the page marker."""

from collections.abc import Iterable, Iterator

from tokenizers import Tokenizer

from pagestream_engine.page_text import PageDecoder
from pagestream_engine.protocol import Delta, PageText, Window
from pagestream_engine.sglang.profile import Profile


class PageSplitter:
    """The k-th marker opens page k, as SGLang's page guard counts them.

    Text before the first marker belongs to the first page. In a carried window that marker was
    spliced in with the tail, and is not among the ids.
    """

    def __init__(self, window: Window, profile: Profile, tokenizer: Tokenizer) -> None:
        self._profile, self._tokenizer = profile, tokenizer
        self._pages = len(window.pages)
        self._offset = -1 if window.overlap else 0
        self._opened = window.tail_in is not None
        self._decoder = PageDecoder(tokenizer)
        self._tokens = 0

    @property
    def pages_read(self) -> int:
        return max(self._offset, 0)

    @property
    def done(self) -> bool:
        return self._offset >= self._pages

    def feed(self, ids: Iterable[int], kv_tokens: int) -> Iterator[Delta | PageText]:
        text = ""
        for token in ids:
            if self.done:
                break
            if token == self._profile.page_token and not self._opened:
                self._opened, self._tokens = True, 0
            elif token in (self._profile.page_token, self._profile.eos_token):
                yield from self._delta(text)
                text = ""
                yield from self._end_page(self._tokens >= self._profile.page_cap, kv_tokens)
            else:
                self._tokens += 1
                text += self._decoder.add(token)
        yield from self._delta(text)

    def cut(self, kv_tokens: int) -> Iterator[PageText]:
        """The budget ran out. A later page is read again; the first would only run out again."""
        if self._offset == 0:
            yield from self._end_page(True, kv_tokens)

    def _delta(self, text: str) -> Iterator[Delta]:
        if text:
            yield Delta(self._offset, text) if self._offset >= 0 else Delta(0, "")

    def _end_page(self, truncated: bool, kv_tokens: int) -> Iterator[PageText]:
        if self._offset >= 0:
            yield PageText(self._offset, self._decoder.text(truncated), truncated, kv_tokens)
        self._offset += 1
        self._decoder, self._tokens = PageDecoder(self._tokenizer), 0
