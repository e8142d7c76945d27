"""Looks words up in a language's word list, which Tesseract stores as a directed acyclic graph."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# An edge is a character's id, then these flags, and then the index of the next node's first edge.
_LAST_OF_NODE, _ENDS_WORD, _FLAG_BITS = 1, 4, 3
# The nodes near the root have most of the edges, and are in every lookup.
_MOST_CACHED_NODES = 2000


class Dictionary:
    """Tells whether a word is in the list, without unpacking the graph."""

    def __init__(self, edges: NDArray[np.uint64], characters: Sequence[str]) -> None:
        self._edges = edges
        self._ids = {text: index for index, text in enumerate(characters)}
        self._id_bits = math.ceil(math.log2(len(characters) + 1))
        self._nodes: dict[int, dict[int, tuple[int, bool]]] = {}

    def _node(self, first: int) -> dict[int, tuple[int, bool]]:
        """Map each character that may follow to the next node, and whether a word ends there."""
        if first in self._nodes:
            return self._nodes[first]
        node: dict[int, tuple[int, bool]] = {}
        for index in range(first, len(self._edges)):
            rest, character = divmod(self._edges.item(index), 1 << self._id_bits)
            node[character] = rest >> _FLAG_BITS, bool(rest & _ENDS_WORD)
            if rest & _LAST_OF_NODE:
                break
        if len(self._nodes) < _MOST_CACHED_NODES:
            self._nodes[first] = node
        return node

    def __contains__(self, word: str) -> bool:
        node, ends_word = self._node(0), False
        for character in word:
            if (edge := node.get(self._ids.get(character, -1))) is None:
                return False
            following, ends_word = edge
            node = self._node(following) if following else {}
        return ends_word
