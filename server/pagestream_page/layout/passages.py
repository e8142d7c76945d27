"""Groups the words of a form into its labels, values and paragraphs."""

import math
from dataclasses import dataclass

from pagestream_page.decode.source import Field
from pagestream_page.geometry import Line, Rect, Word
from pagestream_page.layout import lists, markers
from pagestream_page.layout.lines import bounds, flatten, group_rows, group_runs
from pagestream_page.layout.markers import CHECK_BOXES
from pagestream_page.layout.regions import share_a_column

# A wider gap parts two phrases of a row, unless it follows a marker.
_PHRASE_GAP_EMS = 1.2
_MARKER_GAP_EMS = 3
# The rows of a paragraph are closer than this.
_LINE_GAP_EMS = 0.7
# A caption is this near to the field under it.
_CAPTION_GAP_EMS = 1.2
# A row with fewer words is a label, which does not run on into a capital.
_WRAPPED_WORDS = 4


@dataclass(eq=False)
class Passage:
    """Holds a label, a value or a paragraph: one phrase, and those that it runs on in."""

    rows: list[Line]
    # The field whose value it is, or ends with.
    field: Field | None = None
    # How far right its last row could have gone, and whether anything stands there.
    limit: float = 0
    is_hemmed_in: bool = False

    @property
    def words(self) -> list[Word]:
        """The words of all its rows."""
        return flatten(self.rows)

    @property
    def box(self) -> Rect:
        """The box around its words."""
        return bounds(self.words)


def is_check_box(word: Word) -> bool:
    """Return whether a word stands for a check box or a radio button."""
    return word.text in CHECK_BOXES


def _continues_phrase(phrase: Line, word: Word) -> bool:
    last = phrase[-1]
    gap = word.box.left - last.box.right
    if is_check_box(last) and is_check_box(word):
        return False
    is_marker = len(phrase) == 1 and markers.parse(last.text)
    # A check box has been put into the line of its label.
    is_labelled = last.line == word.line and (is_check_box(word) or is_check_box(last))
    return gap < word.size * (_MARKER_GAP_EMS if is_marker or is_labelled else _PHRASE_GAP_EMS)


def _is_under(last: Line, first: Word) -> bool:
    gap = first.box.top - bounds(last).bottom
    is_next = -first.size / 2 < gap < _LINE_GAP_EMS * first.size
    return is_next and share_a_column(bounds(last), first.box)


def _runs_on(above: Passage, below: Passage) -> bool:
    """Return whether a passage was wrapped, and goes on in the phrase below it."""
    last, row = above.rows[-1], below.rows[0]
    first, is_long = row[0], len(last) >= _WRAPPED_WORDS
    if not _is_under(last, first) or lists.begins_item(row):
        return False
    if is_check_box(first) or is_check_box(last[-1]):
        return False
    # Each of two labels has a blank or an answer after it.
    are_labels = above.is_hemmed_in and below.is_hemmed_in
    if first.text[0].islower():
        return is_long or not are_labels
    is_alike = math.isclose(last[-1].size, first.size, rel_tol=0.05) and last[-1].bold == first.bold
    return is_alike and is_long and not (are_labels or lists.had_room(last, row, above.limit))


def _printed(words: list[Word], fields: list[Field]) -> list[Passage]:
    """Return the labels and the paragraphs, from top to bottom."""
    right = max((word.box.right for word in words), default=0)
    boxes = [*(word.box for word in words), *(field.box for field in fields)]
    passages: list[Passage] = []
    for row in group_rows(words):
        phrases = group_runs(row, _continues_phrase)
        level = bounds(row)._replace(left=0, right=math.inf)
        beside = [box for box in boxes if box.overlap(level) > box.width * level.height / 4]
        earlier = list(reversed(passages))
        for phrase in phrases:
            end = phrase[-1].box.right
            obstacles = [box.left for box in beside if box.left > end - 1]
            passage = Passage([phrase], None, min(obstacles, default=right), bool(obstacles))
            if above := next((one for one in earlier if _runs_on(one, passage)), None):
                above.rows.append(phrase)
                above.limit, above.is_hemmed_in = passage.limit, passage.is_hemmed_in
            else:
                passages.append(passage)
    return passages


def _caption_of(field: Field, printed: list[Passage], fields: list[Field]) -> Passage | None:
    """Return the label above a field, if none stands before it in its row."""
    box, first = field.box, field.words[0]
    row = Rect(0, box.top, box.left, box.bottom)
    start = max((other.box.right for other in fields if other.box.overlap(row)), default=0)
    if any(passage.box.overlap(row._replace(left=start)) for passage in printed):
        return None
    reach = _CAPTION_GAP_EMS * first.size
    for passage in printed:
        is_above = box.top - reach < passage.box.bottom < first.box.centre[1]
        if is_above and abs(passage.box.left - box.left) < reach and not passage.field:
            return passage
    return None


def passages_of(words: list[Word], fields: list[Field]) -> list[Passage]:
    """Return the labels and the paragraphs among a form's words, and each field's value."""
    values = {word for field in fields for word in field.words}
    printed = _printed([word for word in words if word not in values], fields)
    passages, present = list(printed), set(words)
    for field in fields:
        if rows := group_rows(word for word in field.words if word in present):
            caption = _caption_of(field, printed, fields)
            if caption and len(caption.rows) == len(rows) == 1:
                caption.rows += rows
                caption.field = field
            else:
                passages.append(Passage(rows, field))
    return passages


def group_bands(passages: list[Passage]) -> list[list[Passage]]:
    """Group the passages that stand side by side. Each group runs from left to right."""

    def is_beside(band: list[Passage], passage: Passage) -> bool:
        # Labels follow each other down the side of a tall field.
        bottom = max(bounds(one.rows[0] if one.field else one.words).bottom for one in band)
        is_free = not any(share_a_column(one.box, passage.box) for one in band if len(one.rows) > 1)
        return is_free and bounds(passage.rows[0]).centre[1] < bottom + passage.rows[0][0].size / 4

    bands = group_runs(sorted(passages, key=lambda passage: passage.box.top), is_beside)
    return [sorted(band, key=lambda passage: passage.box.left) for band in bands]
