"""Parses a `.traineddata` file: its network, its characters and its word list.

The format is that of Tesseract 4 and 5. All numbers are little-endian.
"""

import mmap
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pagestream_page.models import ModelError
from pagestream_page.ocr.tesseract.dictionary import Dictionary

# The places of components in the file's table of contents.
_NETWORK, _PUNCTUATION, _WORDS, _CHARACTERS, _RECODER = 17, 18, 19, 21, 22
# Flags of a matrix, of a layer and of the whole model.
_IS_INT8, _HAS_ADAM_STATE = 1, 4
_HAS_LEARNING_RATES = 64
_CONTAINERS = ("Series", "RTLReversed", "XYTranspose")
_DENSE = ("Tanh", "Softmax")
# Every list of characters has these markers, which only Tesseract 3 used.
_NOT_TEXT = ("Joined", "|Broken|0|1")


@dataclass(frozen=True)
class Layer:
    """Holds one layer of a network, or a container of layers, under Tesseract's name for it."""

    kind: str
    # An input's height, or the reach or stride of a window as (x, y).
    shape: tuple[int, ...] = ()
    # Each has a row for each output, with the bias as its last column.
    matrices: list[NDArray[np.float32]] = field(default_factory=list)
    children: list["Layer"] = field(default_factory=list)


class _Cursor:
    """Reads values one after another from a component."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._at = data, 0

    def numbers(self, codes: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{codes}", self._data, self._at)
        self._at += struct.calcsize(f"<{codes}")
        return values

    def count(self) -> int:
        return int(self.numbers("I")[0])

    def array(self, dtype: DTypeLike, length: int) -> NDArray[Any]:
        values = np.frombuffer(self._data, dtype, length, self._at)
        self._at += values.nbytes
        return values

    def text(self) -> str:
        return self.array(np.uint8, self.count()).tobytes().decode()

    def grid(self, dtype: DTypeLike) -> NDArray[Any]:
        rows, columns = self.numbers("II")
        # The first value is only what an empty grid would be filled with.
        return self.array(dtype, 1 + rows * columns)[1:].reshape(rows, columns)


def _matrix(cursor: _Cursor, is_training: bool) -> NDArray[np.float32]:
    (flags,) = cursor.numbers("B")
    if flags & _IS_INT8:
        weights = cursor.grid(np.int8)
        scales = cursor.array("<f8", cursor.count())[: len(weights), None]
        return np.asarray(weights * scales, np.float32)
    weights = cursor.grid("<f8")
    if is_training:
        for _ in range(2 if flags & _HAS_ADAM_STATE else 1):
            cursor.grid("<f8")
    return weights.astype(np.float32)


def _layer(cursor: _Cursor) -> Layer:
    cursor.numbers("b")
    kind = cursor.text()
    training, _, flags, *_ = cursor.numbers("bbiiii")
    cursor.text()
    if kind in _CONTAINERS:
        children = [_layer(cursor) for _ in range(cursor.count())]
        if flags & _HAS_LEARNING_RATES:
            cursor.array("<f4", cursor.count())
        return Layer(kind, children=children)
    if kind == "Input":
        _, height, *_ = cursor.numbers("5i")
        return Layer(kind, (height,))
    if kind in ("Convolve", "Maxpool"):
        return Layer(kind, cursor.numbers("ii"))
    if kind in ("LSTM", "SummLSTM"):
        cursor.count()
        return Layer(kind, matrices=[_matrix(cursor, training == 1) for _ in range(4)])
    if kind in _DENSE:
        return Layer(kind, matrices=[_matrix(cursor, training == 1)])
    raise UnusableError(f"its network has a layer of the unknown kind {kind[:20]!r}")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in the block into a ModelError that names the file."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        # Damaged data can raise nearly anything, and ONNX Runtime's errors share no class.
        cause = str(error).partition("\n")[0] if type(error) is UnusableError else "it is damaged"
        if isinstance(error, OSError):
            cause = str(error.strerror).lower()
        raise ModelError(f"cannot load {path}, since {cause}; install it again") from None


class UnusableError(ValueError):
    """Says in words why a file cannot be used."""


class TrainedData:
    """Gives the parts of one language's file, each as it is first used. Raises ModelError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with blaming(path), path.open("rb") as file:
            # Mapped, so that workers share it, and the parts that are not used cost nothing.
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            cursor = _Cursor(data)
            offsets = cursor.array("<i8", cursor.count()).tolist()
            starts = {index: start for index, start in enumerate(offsets) if start >= 0}
            if max(starts.values()) >= len(data):
                raise UnusableError("it is cut off")
            ends = [*starts.values(), len(data)][1:]
            self._components = {
                index: data[start:end]
                for (index, start), end in zip(starts.items(), ends, strict=True)
            }
            if not {_NETWORK, _CHARACTERS} <= self._components.keys():
                raise UnusableError("it has no LSTM model, as files for Tesseract 3 have not")

    @cached_property
    def _character_table(self) -> list[list[str]]:
        with blaming(self.path):
            count, *lines = str(self._components[_CHARACTERS], "utf-8").split("\n")
            return [line.split(" ", 4) for line in lines[: int(count)]]

    @cached_property
    def characters(self) -> list[str]:
        """The text of each character, by its id. The first is the space."""
        texts = (fields[0] for fields in self._character_table[1:])
        return [" ", *("" if text in _NOT_TEXT else text for text in texts)]

    @cached_property
    def letters(self) -> frozenset[str]:
        """The code points that its characters are made of."""
        return frozenset("".join(self.characters))

    @cached_property
    def script(self) -> str:
        """The script of most of its letters, such as Latin or Han."""
        scripts = Counter(
            fields[3] for fields in self._character_table[1:] if fields[0][:1].isalpha()
        )
        return max(scripts, key=scripts.__getitem__, default="Common")

    @cached_property
    def words(self) -> Dictionary:
        """Its word list, which is empty if the file has none."""
        return self._dictionary(_WORDS)

    @cached_property
    def punctuation(self) -> Dictionary:
        """The ways in which a word may be punctuated, with a space in place of the word."""
        return self._dictionary(_PUNCTUATION)

    def _dictionary(self, component: int) -> Dictionary:
        if component not in self._components:
            return Dictionary(np.zeros(0, np.uint64), self.characters)
        with blaming(self.path):
            cursor = _Cursor(self._components[component])
            _, _, edge_count = cursor.numbers("hiI")
            return Dictionary(cursor.array("<u8", edge_count), self.characters)

    def network(self) -> tuple[Layer, int]:
        """Return the network, and which of its outputs is CTC's blank."""
        cursor = _Cursor(self._components[_NETWORK])
        root = _layer(cursor)
        cursor.text()
        *_, blank = cursor.numbers("4i")
        return root, blank

    def codes(self) -> list[tuple[int, ...]]:
        """Return the run of outputs that stands for each character, by its id.

        That is one output in an alphabet, and several for Han, Hangul and the Indic scripts.
        """
        if _RECODER not in self._components:
            return [(index,) for index in range(len(self.characters))]
        cursor = _Cursor(self._components[_RECODER])
        return [cursor.numbers(f"{cursor.numbers('bI')[1]}i") for _ in range(cursor.count())]
