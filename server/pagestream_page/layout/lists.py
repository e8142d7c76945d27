"""Finds the items of lists, and how deeply each is nested."""

from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import replace

from pagestream.v1.document_pb2 import Block
from pagestream_page.geometry import Line, Rect, Region, Word
from pagestream_page.layout import markers
from pagestream_page.layout.lines import bounds, group_rows
from pagestream_page.layout.markers import BULLETS, CHECK_BOXES, DASHES, Marker
from pagestream_page.layout.regions import region_of, share_a_column

# What begins further to the right than this is indented.
_INDENT_EMS = 0.6
_MAX_INDENT_EMS = 8
# A tab can put an item's text this far from its marker.
_MARKER_GAP_EMS = 4
# A wider gap inside an item's text parts the cells of a table.
_CELL_GAP_EMS = 1.5
# A recogniser reads a hollow or a square bullet as one of these. Word's hollow one is an "o".
_LOOKALIKES = dict.fromkeys("o\xb0\xa9", "\N{WHITE BULLET}") | dict.fromkeys(
    '="', "\N{BLACK SMALL SQUARE}"
)
_RUNNING_TEXT = "text", "list-item"
# These stand beside a list, and do not end it.
_ASIDES = "header", "footer", "page_number", "page_footnote", "image", "image_caption"


def _marker_of(row: Line) -> Marker | None:
    # Before a figure, a dash is a minus.
    if len(row) < 2 or (row[0].text in DASHES and not any(map(str.isalpha, row[1].text))):
        return None
    return markers.parse(row[0].text)


def begins_item(row: Line) -> bool:
    """Return whether a row begins with a bullet, a number or a check box, and then has text."""
    return _marker_of(row) is not None


def had_room(above: Line, row: Line, right: float) -> bool:
    """Return whether a row's first word would have fitted above it, in a column up to `right`."""
    return right - above[-1].box.right > row[0].box.width + row[0].size


def _are_aligned(one: Word, other: Word) -> bool:
    """Numbers are aligned at either edge."""
    offsets = one.box.left - other.box.left, one.box.right - other.box.right
    return min(map(abs, offsets)) < _INDENT_EMS * one.size


def _has_sibling(word: Word, marker: Marker, marked: dict[Word, Marker]) -> bool:
    """Return whether a marker's neighbour in its list is in line with it or in another column."""
    return any(
        _are_aligned(word, other)
        or abs(word.box.left - other.box.left) > _MAX_INDENT_EMS * word.size
        for other, its in marked.items()
        if other != word and (marker.follows(its) or its.follows(marker))
    )


def _marked_words(regions: list[Region]) -> dict[Word, Marker]:
    rows = (row for region in regions for row in group_rows(region.words))
    return {row[0]: marker for row in rows if (marker := _marker_of(row))}


def _region_beside(marker: Word, regions: list[Region]) -> Region | None:
    _, middle = marker.box.centre
    for region in regions:
        for row in group_rows(region.words):
            box = row[0].box
            gap = box.left - marker.box.right
            if box.top < middle < box.bottom and 0 <= gap < _MARKER_GAP_EMS * marker.size:
                return region
    return None


def _with_markers_attached(regions: list[Region]) -> list[Region]:
    """Move the markers that were taken for a column of their own to the text that they mark."""
    loose = [
        region
        for region in regions
        if region.kind != "table" and all(markers.parse(word.text) for word in region.words)
    ]
    texts = [r for r in regions if r.kind in (*_RUNNING_TEXT, "section-header") and r not in loose]
    emptied = []
    for region in loose:
        hosts = {word: _region_beside(word, texts) for word in region.words}
        for word, host in hosts.items():
            if host:
                host.words.insert(0, word)
                host.box = Rect.around([host.box, word.box])
                region.words.remove(word)
        if hosts and not region.words:
            emptied.append(region)
    return [region for region in regions if region not in emptied]


def _restore_bullets(regions: list[Region]) -> None:
    """Mend the nested bullets that came as letters. They are further in than their item's text."""
    item: Line = []
    restored: list[Word] = []
    for region in regions:
        for row in group_rows(region.words):
            first = row[0]
            bullet = _LOOKALIKES.get(first.text) if len(row) > 1 else None
            if bullet and item and (not first.is_exact or first.text == "o"):
                indent = first.box.left - item[1].box.left
                is_nested = _INDENT_EMS / 2 * first.size < indent < _MAX_INDENT_EMS * first.size
                if is_nested or any(_are_aligned(first, other) for other in restored):
                    row[0] = replace(first, text=bullet)
                    region.words[region.words.index(first)] = row[0]
                    restored.append(first)
            if begins_item(row):
                item = row
            elif item and first.box.left < item[0].box.right:
                item = []


def _is_list_in_table(region: Region) -> bool:
    """Return whether a table without rules has nothing but markers and the text beside them."""
    if region.kind != "table" or region.rules:
        return False
    rows = group_rows(region.words)
    texts = [row[1:] if begins_item(row) else row for row in rows]
    gaps = (b.box.left - a.box.right for text in texts for a, b in pairwise(text))
    is_marked = len(rows) > 1 and begins_item(rows[0]) and any(map(begins_item, rows[1:]))
    has_words = all(any(map(str.isalpha, word.text)) for word in (text[0] for text in texts))
    return is_marked and has_words and max(gaps, default=0) < _CELL_GAP_EMS * rows[0][0].size


def _opens_item(row: Line, part: Region | None, whole: Region, marked: dict[Word, Marker]) -> bool:
    """Return whether a row begins an item. `part` has the rows of `whole` just above it."""
    first = row[0]
    if (marker := marked.get(first)) is None:
        return False
    if first.text in BULLETS or first.text in CHECK_BOXES:
        return True
    # A line of prose can begin with "2." or "(a)" by chance, so it takes two signs.
    has_sibling = _has_sibling(first, marker, marked)
    if part is None:
        return has_sibling or whole.kind == "list-item"
    is_apart = had_room(part.words, row, whole.box.right) or part.words[-1].text[-1] in ".:;"
    if part.kind == "list-item":
        # A capital with a stop may be an initial.
        return has_sibling or (is_apart and marker.may_be_first and not first.text.isupper())
    return has_sibling and is_apart


def _continues(part: Region, row: Line, whole: Region) -> bool:
    """Return whether a row that begins no item belongs with the rows above it."""
    if row[0].text[0].islower():
        return True
    if any(word.text in CHECK_BOXES for word in group_rows(part.words)[-1][1:]):
        return False
    if part.kind != "list-item" or not begins_item(part.words):
        return True
    hangs = row[0].box.left - part.box.left > _INDENT_EMS * row[0].size
    return hangs or not (whole.keeps_lines or had_room(part.words, row, whole.box.right))


def _parts(whole: Region, marked: dict[Word, Marker]) -> list[Region]:
    rows = group_rows(whole.words)
    has_check_box = any(word.text in CHECK_BOXES for word in whole.words)
    is_listing = all(word.monospaced and word.is_exact for word in whole.words)
    if is_listing or not (has_check_box or any(row[0] in marked for row in rows)):
        return [whole]
    parts: list[Region] = []
    for row in rows:
        part = parts[-1] if parts else None
        if _opens_item(row, part, whole, marked):
            parts.append(region_of("list-item", row))
        elif part and _continues(part, row, whole):
            part.words += row
            part.box = bounds(part.words)
        else:
            parts.append(region_of("text" if part else whole.kind, row))
            parts[-1].keeps_lines = whole.keeps_lines
    return parts


def with_items_apart(regions: list[Region]) -> list[Region]:
    """Give each item of a list, and each row of check boxes, a region of its own."""
    regions = _with_markers_attached(regions)
    for region in regions:
        is_option = region.words and group_rows(region.words)[0][0].text in CHECK_BOXES
        if _is_list_in_table(region) or (
            is_option and region.kind not in ("table", "picture", "code")
        ):
            region.kind = "list-item"
    running = [region for region in regions if region.kind in _RUNNING_TEXT]
    _restore_bullets(running)
    marked = _marked_words(running)
    return [
        part
        for region in regions
        for part in (_parts(region, marked) if region.kind in _RUNNING_TEXT else [region])
    ]


@dataclass
class _Item:
    block: Block
    box: Rect
    first: Word
    marker: Marker | None

    def moved(self, x: float) -> "_Item":
        first = replace(self.first, box=self.first.box.moved(x, 0))
        return _Item(self.block, self.box.moved(x, 0), first, self.marker)

    def follows(self, other: "_Item") -> bool:
        return bool(self.marker and other.marker and self.marker.follows(other.marker))

    def lies_right_of(self, left: float) -> bool:
        return self.box.left - left > _INDENT_EMS * self.first.size

    def is_flush_child_of(self, other: "_Item") -> bool:
        """Return whether it begins another count in line with an item, as "(a)" does under "1."."""
        if not (self.marker and self.marker.places and other.marker and other.marker.places):
            return False
        is_other_count = dict(self.marker.places).keys().isdisjoint(dict(other.marker.places))
        return is_other_count and self.marker.may_be_first and _are_aligned(self.first, other.first)


def _ancestors(item: _Item, branch: list[_Item]) -> list[_Item]:
    """Return the items that hold an item, given the one before it with those that hold that."""
    is_new_column = item.box.bottom < branch[-1].box.top
    is_counted = bool(item.marker and item.marker.places)
    for depth, other in reversed(list(enumerate(branch))):
        is_in_line = _are_aligned(item.first, other.first)
        # A count that is centred or in the next column has only its sequence to go by.
        is_near = is_counted and share_a_column(item.first.box, other.first.box)
        if item.follows(other) and (is_in_line or is_near or is_new_column):
            shift = item.box.left - other.box.left if is_new_column else 0
            return [ancestor.moved(shift) for ancestor in branch[:depth]]
    if is_new_column:
        return []
    if item.is_flush_child_of(branch[-1]):
        return branch
    # What stands beside an item, or far to the right of it, is in another column.
    reach = _MAX_INDENT_EMS * item.first.size
    is_beside = item.box.centre[1] < branch[-1].box.bottom
    is_apart = is_beside or item.box.left - branch[-1].box.left > reach
    outer = branch[:-1] if is_apart else branch
    return [other for other in outer if item.lies_right_of(other.box.left)]


def set_levels(blocks: list[tuple[Block, Region]]) -> None:
    """Give each item of a list its depth, from 1. The blocks are a page's, in reading order."""
    branch: list[_Item] = []
    # A page can begin deep inside a list, so these items may yet turn out to be nested.
    opening: list[_Item] = []
    is_opening = True
    for block, region in blocks:
        if block.label == "list":
            row = group_rows(region.words)[0]
            item = _Item(block, bounds(region.words), row[0], _marker_of(row))
            ancestors = _ancestors(item, branch) if branch else []
            if is_opening and branch and not ancestors and _is_outdented(item, branch[0]):
                for earlier in opening:
                    earlier.block.level += 1
            branch = [*ancestors, item]
            opening.append(item)
            block.level = len(branch)
        elif block.label not in _ASIDES:
            # A paragraph that is indented under an item is a part of it.
            branch = [item for item in branch if region.box.left > item.first.box.right]
            is_opening = is_opening and (bool(branch) or (not opening and block.label == "text"))


def _is_outdented(item: _Item, root: _Item) -> bool:
    """Return whether an item goes on with a list that holds the one before it."""
    goes_on = item.marker is None or not (item.marker.places and item.marker.may_be_first)
    is_left = root.lies_right_of(item.box.left) and share_a_column(item.box, root.box)
    return goes_on and is_left and not item.follows(root)
