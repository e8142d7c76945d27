"""Rewrites a model of integers with floats, as `tessdata_best` stores its models.

No package has one of those. That Tesseract's own library reads the result shows the format.
"""

import struct
from unittest import mock

import numpy as np

from pagestream_page.ocr.tesseract import traineddata

_NETWORK, _DOUBLES, _INTEGER_MODE = 17, 128, 1


def write(source, target):
    data = traineddata.TrainedData(source)
    old, new, done, parse = bytes(data._components[_NETWORK]), bytearray(), 0, traineddata._matrix

    def as_floats(cursor, is_training):
        nonlocal done
        start, matrix = cursor._at, parse(cursor, is_training)
        new.extend(old[done:start] + struct.pack("<BIId", _DOUBLES, *matrix.shape, 0))
        new.extend(matrix.astype("<f8").tobytes())
        done = cursor._at
        return matrix

    with mock.patch.object(traineddata, "_matrix", as_floats):
        data.network()
    # Four integers and three floats end it, and the first has the flags.
    new.extend(old[done:])
    new[-28] &= ~_INTEGER_MODE
    components = data._components | {_NETWORK: bytes(new)}
    offsets, at = np.full(24, -1, "<i8"), 4 + 24 * 8
    for index, component in components.items():
        offsets[index], at = at, at + len(component)
    target.write_bytes(struct.pack("<i", 24) + offsets.tobytes() + b"".join(components.values()))
