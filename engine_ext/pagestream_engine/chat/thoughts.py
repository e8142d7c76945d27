"""Takes a model's thoughts out of its answer."""

from enum import Enum, auto

from pagestream_engine.chat.pieces import Piece, tokens_in

_OPEN = "<think>"
_CLOSE = "</think>"


class _Place(Enum):
    # What has come so far may be the start of an opening tag.
    START = auto()
    THOUGHTS = auto()
    # The space after the thoughts.
    GAP = auto()
    TEXT = auto()


class ThoughtFilter:
    """Passes on the pieces of one answer that are text, with their log probabilities.

    Thoughts are in a field of their own, or between tags at the start. With `is_opened`, the
    model's prompt ends with the opening tag. Any other tag is text, since a page may print it.
    """

    def __init__(self, is_opened: bool) -> None:
        self._is_opened = is_opened
        self._place = _Place.THOUGHTS if is_opened else _Place.START
        # The pieces that may yet prove to be text, and the end of the text, where a tag may begin.
        self._held: list[Piece] = []
        self._recent = ""
        # How many tokens were not passed on at once.
        self.withheld = 0
        # Whether the answer has something that is certainly a thought.
        self.has_thoughts = False
        self.has_closing_tag_in_text = False

    @property
    def has_text(self) -> bool:
        """Whether any text has been passed on."""
        return self._place is _Place.TEXT

    @property
    def has_begun(self) -> bool:
        """Whether the model has written anything."""
        return self.withheld > 0

    def may_have_passed_some(self, is_whole: bool) -> bool:
        """Return whether the text may begin with thoughts whose opening tag was in the prompt."""
        if self._is_opened or self.has_thoughts:
            return False
        return self.has_closing_tag_in_text or (self.has_text and not is_whole)

    def add(self, piece: Piece) -> list[Piece]:
        """Take the next piece, and return those that are now known to be text."""
        if piece.thought:
            self.withheld += tokens_in(piece.thought)
            self._end_thoughts()
            # The log probability is at least partly the thought's.
            piece = Piece(piece.text)
        recent = self._recent + piece.text
        self._recent = recent[1 - len(_CLOSE) :]
        if self._place is _Place.TEXT:
            self.has_closing_tag_in_text |= _CLOSE in recent
            return [piece]
        self.withheld += tokens_in(piece.text)
        if self._place is _Place.GAP:
            return self._after_gap(piece)
        if piece.text:
            self._held.append(piece)
        if self._place is _Place.START:
            start = recent.lstrip()
            if start.startswith(_OPEN):
                self._place, self.has_thoughts = _Place.THOUGHTS, True
            elif not _OPEN.startswith(start):
                self.has_closing_tag_in_text = _CLOSE in recent
                return self._release()
        if _CLOSE not in recent:
            return []
        self._end_thoughts()
        return self._after_gap(Piece(recent.partition(_CLOSE)[2]))

    def end(self, is_whole: bool) -> list[Piece]:
        """Return the last pieces of text. A whole answer that closed no thoughts began none."""
        if self._place is _Place.START or (is_whole and not self.has_thoughts):
            return self._release()
        return []

    def _end_thoughts(self) -> None:
        self.has_thoughts, self._held = True, []
        if self._place is not _Place.TEXT:
            self._place = _Place.GAP

    def _after_gap(self, piece: Piece) -> list[Piece]:
        if text := piece.text.lstrip():
            self._held = [piece._replace(text=text)]
        return self._release()

    def _release(self) -> list[Piece]:
        held, self._held = self._held, []
        if held:
            self._place = _Place.TEXT
        return held
