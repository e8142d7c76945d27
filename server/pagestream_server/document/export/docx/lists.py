"""Makes a word processor count a list's items, so that they show the numbers that were printed."""

import re
from typing import Any, NamedTuple

from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.oxml.numbering import CT_Num

from pagestream_page.layout import markers

# Word has no more levels than these.
_LEVELS = 9
_INDENT_TWIPS = 420
# By the count that a sequence begins with.
_FORMATS = {
    "1": "decimal",
    "a": "lowerLetter",
    "A": "upperLetter",
    "i": "lowerRoman",
    "I": "upperRoman",
}
_FIRST_COUNT = re.compile(r"[1aAiI](?=[.)]?$)")
_BULLET = "\N{BULLET}"
_LEVEL = (
    '<w:lvl {namespace} w:ilvl="{depth}"><w:start w:val="{start}"/><w:numFmt w:val="{format}"/>'
    '<w:lvlText w:val="{pattern}"/><w:pPr><w:ind w:left="{left}" w:hanging="{hanging}"/></w:pPr>'
    "</w:lvl>"
)


class _Item(NamedTuple):
    list_id: int
    # Named by its first marker, as in "a)". Empty for bullets.
    sequence: str
    value: int


def _level(depth: int, sequence: str, start: int) -> Any:
    count = _FIRST_COUNT.search(sequence)
    text = _LEVEL.format(
        namespace=nsdecls("w"),
        depth=depth,
        start=start,
        format=_FORMATS[count[0]] if count else "bullet",
        pattern=_FIRST_COUNT.sub(f"%{depth + 1}", sequence) if count else _BULLET,
        left=_INDENT_TWIPS * (depth + 1),
        hanging=_INDENT_TWIPS,
    )
    return parse_xml(text)


class Lists:
    """Defines a list in a document's numbering part for each run of items that count on."""

    def __init__(self, numbering: Any) -> None:
        self._numbering = numbering
        self._first_instance = numbering.num_lst[0]
        # One count serves for the ids of both the definitions and their instances.
        self._last_id = len(numbering)
        self._definitions: dict[int, Any] = {}
        # The sequence and the first count of each level that is in use, by list and depth.
        self._levels: dict[tuple[int, int], tuple[str, int]] = {}
        # By depth. A paragraph between two items does not end their list.
        self._last: dict[int, _Item] = {}

    def _new_list(self) -> int:
        self._last_id = list_id = self._last_id + 1
        definition = parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="{list_id}"/>')
        definition.extend(_level(depth, "", 1) for depth in range(_LEVELS))
        self._definitions[list_id] = definition
        self._first_instance.addprevious(definition)
        self._numbering.append(CT_Num.new(list_id, list_id))
        return list_id

    def _begin(self, depth: int, sequence: str, start: int) -> _Item:
        """Begin counting: within the list of the item above, unless that counts in another way."""
        above = None if depth in self._last else self._last.get(depth - 1)
        level = sequence, start
        fits = above and self._levels.get((above.list_id, depth), level) == level
        list_id = above.list_id if above and fits else self._new_list()
        self._levels[list_id, depth] = level
        self._definitions[list_id][depth] = _level(depth, sequence, start)
        return _Item(list_id, sequence, start)

    def _item(self, marker: markers.Marker | None, depth: int) -> _Item:
        last = self._last.get(depth)
        if not (marker and marker.places):
            return last if last and not last.sequence else self._begin(depth, "", 1)
        if last and (last.sequence, last.value + 1) in marker.places:
            return last._replace(value=last.value + 1)
        # A list that begins with "i)" is more likely at its first item than at its ninth.
        return self._begin(depth, *min(marker.places, key=lambda place: place[1]))

    def number(self, paragraph: Any, text: str, level: int) -> str:
        """Make a paragraph element an item, and return its text without the printed marker."""
        depth = min(max(level, 1), _LEVELS) - 1
        marker = markers.leading(text)
        item = self._item(marker, depth)
        self._last = {at: last for at, last in self._last.items() if at < depth} | {depth: item}
        numbered = paragraph.get_or_add_pPr().get_or_add_numPr()
        numbered.get_or_add_ilvl().val = depth
        numbered.get_or_add_numId().val = item.list_id
        if marker is None or marker.text in markers.CHECK_BOXES:
            return text
        return text.removeprefix(marker.text).lstrip()
