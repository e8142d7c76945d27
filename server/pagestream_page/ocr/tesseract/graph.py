"""Builds an ONNX model node by node.

The `onnx` package takes longer to import than a page takes to read, so this writes the few
messages that are needed itself. The numbers of their fields are those of onnx.proto.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# A value in the graph, by its name, or a constant. "" leaves an optional input out.
Input = str | NDArray[Any]

_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}
_INT, _STRING, _INTS = 2, 3, 7
_IR_VERSION = 8
_OPSETS = {"": 17, "com.microsoft": 1}


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _message(fields: dict[int, Any]) -> bytes:
    """Encode a protobuf message from its fields by number. A list is a repeated field."""
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += [_varint(number << 3), _varint(value)]
            else:
                data = value.encode() if isinstance(value, str) else value
                parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _attribute(name: str, value: int | str | list[int]) -> bytes:
    field, kind = {int: (3, _INT), str: (4, _STRING), list: (8, _INTS)}[type(value)]
    return _message({1: name, field: value, 20: kind})


def _floats(name: str) -> bytes:
    """Describe a value as a tensor of floats, of any shape."""
    return _message({1: name, 2: _message({1: _message({1: _TYPES["float32"]})})})


class Graph:
    """Collects the nodes of a model that has one input, named `INPUT`."""

    INPUT = "input"

    def __init__(self) -> None:
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def _name(self, value: Input) -> str:
        if isinstance(value, str):
            return value
        name = f"constant{len(self._constants)}"
        tensor = {1: list(value.shape), 2: _TYPES[value.dtype.name], 8: name, 9: value.tobytes()}
        self._constants.append(_message(tensor))
        return name

    def add(self, operator: str, *inputs: Input, output: int = 0, **attributes: Any) -> str:
        """Add a node, and return the name of the output with that index. The others are left out.

        An operator outside the standard has its domain in front, as in `com.microsoft.Gelu`.
        """
        domain, _, kind = operator.rpartition(".")
        name = f"value{len(self._nodes)}"
        node = {
            1: [self._name(value) for value in inputs],
            2: [""] * output + [name],
            4: kind,
            5: [_attribute(*item) for item in attributes.items()],
            7: domain,
        }
        self._nodes.append(_message(node))
        return name

    def reshape(self, value: str, *shape: int) -> str:
        """Add a Reshape, in which 0 keeps a size and -1 stands for the rest."""
        return self.add("Reshape", value, np.array(shape, np.int64))

    def serialized(self, output: str) -> bytes:
        """Return the model that computes this value."""
        graph: dict[int, Any] = {1: self._nodes, 2: "network", 5: self._constants}
        graph |= {11: _floats(self.INPUT), 12: _floats(output)}
        opsets = [_message({1: domain, 2: version}) for domain, version in _OPSETS.items()]
        return _message({1: _IR_VERSION, 7: _message(graph), 8: opsets})
