"""Turns one page's token ids into text as they arrive."""

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream


class PageDecoder:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._stream = DecodeStream(skip_special_tokens=False)
        self._ids: list[int] = []

    def add(self, token: int) -> str:
        """The text that this token completes: none while a character is half written."""
        self._ids.append(token)
        return self._stream.step(self._tokenizer, token) or ""

    def text(self, truncated: bool) -> str:
        text: str = self._tokenizer.decode(self._ids, skip_special_tokens=False)
        # A cap can fall inside a character.
        return text.rstrip("\ufffd") if truncated else text
