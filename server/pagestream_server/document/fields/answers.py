"""Finds each value of a model's answers in the document, and merges those for its parts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from pagestream.v1.document_pb2 import Page
from pagestream_page.geometry import Rect
from pagestream_server.document.fields import dates
from pagestream_server.document.fields.locating import Locator
from pagestream_server.document.fields.rows import fold
from pagestream_server.document.fields.schema import Shape
from pagestream_server.document.fields.sheet import Sheet
from pagestream_server.document.fields.values import Citation, Value

Tree: TypeAlias = "Value | list[Tree] | dict[str, Tree]"

_NOT_THERE = "it is not in the document's words"
# What small models write for a value that they did not find.
_NOTHING = {"", "null", "none", "n/a", "unknown", "not specified", "not provided"}
# A spreadsheet or a browser would change the digits of a larger number.
_LARGEST_EXACT = 10**15
_LONGEST_TEXT, _LONGEST_LIST = 2000, 1000


def _day(text: str, locator: Locator, hint: str) -> Value | None:
    """Return the day that a model's text means. Its print decides, if it could be two."""
    found = [(day, locator.date(day, hint)) for day in sorted(dates.parse(text))]
    values = [Value(day, *located, source="model") for day, located in found if located]
    if values:
        return min(values, key=lambda value: "more likely" in value.doubt)
    return Value(found[0][0], doubt=_NOT_THERE, source="model") if found else None


def _scalar(shape: Shape, value: Any, locator: Locator, hint: str) -> Value:
    if isinstance(value, str):
        value = value.encode(errors="replace").decode().strip()[:_LONGEST_TEXT]
        if value.lower() in _NOTHING and not locator.text(value):
            return Value()
        if shape.is_date and (day := _day(value, locator, hint)):
            return day
    if value is None or isinstance(value, list | dict):
        return Value()
    if isinstance(value, int) and abs(value) > _LARGEST_EXACT:
        value = str(value)[:_LONGEST_TEXT]
    located = locator.value(value, hint)
    if not located and isinstance(value, str) and len(days := dates.parse(value)) == 1:
        located = locator.date(days.pop(), hint)
    citation, doubt = located or (None, _NOT_THERE)
    fault = "it is no date" if shape.is_date else shape.fault_of(value)
    return Value(value, citation, (fault or doubt) if located else doubt, "model")


def _grounded(shape: Shape, answer: Any, locator: Locator, hint: str) -> Tree:
    hint = f"{hint} {shape.description}"
    if shape.items:
        listed = answer if isinstance(answer, list) else []
        trees = (_grounded(shape.items, each, locator, hint) for each in listed[:_LONGEST_LIST])
        return [tree for tree in trees if any(_leaves(tree))]
    if shape.properties:
        given = answer if isinstance(answer, dict) else {}
        return {
            name: _grounded(inner, given.get(name), locator, name.replace("_", " "))
            for name, inner in shape.properties.items()
        }
    return _scalar(shape, answer, locator, hint)


def _leaves(tree: Tree, path: str = "") -> Iterator[tuple[str, Value]]:
    if isinstance(tree, Value):
        if tree.value is not None:
            yield path, tree
        return
    for key, inner in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield from _leaves(inner, f"{path}/{key}" if path else str(key))


def _plain(tree: Tree) -> Any:
    if isinstance(tree, Value):
        return tree.value
    if isinstance(tree, dict):
        return {name: _plain(inner) for name, inner in tree.items()}
    return list(map(_plain, tree))


def _key(tree: Tree) -> str:
    return fold(repr(_plain(tree)))


def _merged(old: Tree, new: Tree) -> Tree:
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _merged(old[name], new[name]) for name in old}
    if isinstance(old, list) and isinstance(new, list):
        # Parts overlap, so one may repeat what the one before has given.
        known = set(map(_key, old))
        return [*old, *(tree for tree in new if _key(tree) not in known)][:_LONGEST_LIST]
    assert isinstance(old, Value)
    assert isinstance(new, Value)
    if old.citation and new.citation and _key(old) != _key(new):
        better, other = (new, old) if old.doubt and not new.doubt else (old, new)
        return better.doubted(f"another part of the document gave {str(other.value)[:80]}")
    return new if old.value is None or (new.citation and not old.citation) else old


def _field(tree: Tree) -> Value:
    if isinstance(tree, Value):
        return tree
    parts = dict(_leaves(tree))
    if not parts:
        return Value()
    doubt = next((f"{path}: {part.doubt}" for path, part in parts.items() if part.doubt), "")
    whole = Value(_plain(tree), doubt=doubt, source="model", parts=parts)
    cited = [part.citation for part in parts.values() if part.citation]
    if len(cited) < len(parts):
        return whole
    here = [citation for citation in cited if citation.page == cited[0].page]
    boxes = [citation.box for citation in here if citation.box]
    text = " ".join(citation.text for citation in here)
    return replace(
        whole, citation=Citation(text, here[0].page, Rect.around(boxes) if boxes else None)
    )


class Answers:
    """Gathers what a model has answered for the parts of one document."""

    def __init__(self, shape: Shape, order: dates.Order | None) -> None:
        self._shape, self._order = shape, order
        self._tree = self._ground({}, [])

    def _ground(self, answer: Any, pages: Sequence[Page]) -> Tree:
        sheet = Sheet(pages)
        return _grounded(self._shape, answer, Locator(sheet, dates.Dates(sheet, self._order)), "")

    def add(self, answer: Any, pages: Sequence[Page]) -> None:
        """Take the answer for a part, which has text of these pages."""
        self._tree = _merged(self._tree, self._ground(answer, pages))

    def fields(self) -> dict[str, Value]:
        """Return a value for each of the schema's properties."""
        assert isinstance(self._tree, dict)
        return {name: _field(tree) for name, tree in self._tree.items()}
