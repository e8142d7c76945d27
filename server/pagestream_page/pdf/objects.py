"""Reads the objects of a PDF that may be malformed, without failing on them."""

from collections.abc import Callable, Iterator
from typing import Any

from pikepdf import Array, Dictionary, Page, Stream

# An object's number and generation.
Identity = tuple[int, int]


def entry(holder: Any, *keys: str) -> Any:
    """Follow keys through dictionaries and streams. Returns None where one is missing."""
    for key in keys:
        holder = holder.get(key) if isinstance(holder, Dictionary | Stream) else None
    return holder


def listed(holder: Any, *keys: str) -> list[Any]:
    """Return the dictionaries in the array that these keys lead to."""
    array = entry(holder, *keys)
    return [one for one in array if isinstance(one, Dictionary)] if isinstance(array, Array) else []


def annotations(page: Page) -> list[Any]:
    """Return a page's annotations, with its links and its form fields' widgets."""
    return listed(page.obj, "/Annots")


def remove(holder: Any, *keys: str) -> None:
    """Delete those of the keys that a dictionary has."""
    for key in keys:
        if entry(holder, key) is not None:
            del holder[key]


def keep_only(holder: Any, keys: set[str]) -> None:
    """Delete all of a dictionary's keys but these."""
    remove(holder, *(set(holder.keys()) - keys))


def reachable(root: Any, enters: Callable[[Any], bool] = lambda _: True) -> Iterator[Any]:
    """Yield each dictionary and stream that `root` leads to, through those that it `enters`."""
    seen: set[Identity] = set()
    waiting = [root]
    while waiting:
        one = waiting.pop()
        if not isinstance(one, Array | Dictionary | Stream) or one.objgen in seen:
            continue
        if one.is_indirect:
            seen.add(one.objgen)
        if isinstance(one, Array):
            waiting.extend(one)
        elif enters(one):
            yield one
            waiting.extend(value for _, value in one.items())
