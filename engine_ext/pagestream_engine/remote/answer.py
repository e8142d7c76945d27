"""Collects a streamed answer, and shares it out among its pages."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from pagestream_engine.chat.pieces import Piece, tokens_in
from pagestream_engine.loops import LoopWatch
from pagestream_engine.protocol import Delta, PageText

_MARKER = "<PAGE>"
# llama.cpp's --special, which DocTags need, also prints the token that ends an answer.
_END = re.compile(r"(?:<\|(?:end_of_text|endoftext|im_end|eot_id)\|>|<end_of_utterance>|</s>)\s*\Z")


class _Page:
    def __init__(self) -> None:
        self.text, self.tokens, self.watch = "", 0, LoopWatch()
        self.logprobs: list[tuple[int, float]] = []


class Answer:
    """Takes the pieces of one answer. With `markers`, each page of it begins with one.

    Text goes to `emit` as it comes. A page is cut off after `cap` tokens.
    """

    def __init__(
        self, pages: int, markers: bool, cap: int, emit: Callable[[Delta], None] | None
    ) -> None:
        self._count, self._markers, self._cap, self._emit = pages, markers, cap, emit
        self._pages = [_Page()]
        self._has_marker = self._truncated = False
        # What may be the start of a marker, and the log probability of tokens with no text yet.
        self._held, self._unspent = "", 0.0

    def add(self, piece: Piece) -> bool:
        """Take the next piece. Returns whether more is wanted."""
        text, self._held = self._held + piece.text, ""
        if self._markers:
            *ended, text = text.split(_MARKER)
            for rest in ended:
                self._write(rest, None)
                if self._has_marker or (self._count > 1 and self._pages[0].text.strip()):
                    self._pages.append(_Page())
                self._has_marker = True
            if (at := text.rfind("<")) >= 0 and _MARKER.startswith(text[at:]):
                text, self._held = text[:at], text[at:]
        self._write(text, piece.logprob)
        page = self._pages[-1]
        page.tokens += tokens_in(piece.text)
        self._truncated = page.tokens > self._cap
        is_lost = len(self._pages) > self._count + 1
        return not (self._truncated or is_lost or page.watch.onset is not None)

    def _write(self, text: str, logprob: float | None) -> None:
        page, offset = self._pages[-1], len(self._pages) - 1
        self._unspent += logprob or 0
        if not text:
            return
        page.text += text
        page.watch.add(text)
        if logprob is not None:
            page.logprobs.append((len(page.text), self._unspent))
            self._unspent = 0
        if self._emit and offset < self._count:
            self._emit(Delta(offset, text))

    def results(self, cut_off_by: str) -> list[PageText]:
        """Return a text for each page that the model began, with any surplus on the last.

        `cut_off_by` says why the server did not finish the answer, if it did not.
        """
        self._write(self._held, None)
        own, surplus = self._pages[: self._count], self._pages[self._count :]
        more = "".join(page.text for page in surplus)
        more = _END.sub("", more).strip() and more
        looped = self._pages[-1].watch.onset is not None
        texts = [
            PageText(offset, page.text, False, 0, logprobs=page.logprobs)
            for offset, page in enumerate(own)
        ]
        text = _END.sub("", texts[-1].text + more)
        last = replace(
            texts[-1],
            text=text,
            truncated=self._truncated or bool(cut_off_by),
            cut_off_by=cut_off_by,
            looped=looped,
            surplus=bool(more),
        )
        return [*texts[:-1], last]
