"""Finds the pages of a TIFF without decoding any, so that a bad one costs only itself."""

import os
import warnings
from typing import BinaryIO

from PIL import TiffImagePlugin as Tiff

from pagestream_page.inputs import UnreadableError

_NEW_SUBFILE_TYPE = 254
_THUMBNAIL_OR_MASK = 0b101


def _data_end(tags: Tiff.ImageFileDirectory_v2) -> int:
    offsets = tags.get(Tiff.STRIPOFFSETS) or tags.get(Tiff.TILEOFFSETS, ())
    sizes = tags.get(Tiff.STRIPBYTECOUNTS) or tags.get(Tiff.TILEBYTECOUNTS, ())
    return max(map(sum, zip(offsets, sizes, strict=False)), default=0)


def page_frames(file: BinaryIO) -> list[int]:
    """Return the number of each frame that is a page, and not a thumbnail or a mask."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(16)
    tags = Tiff.ImageFileDirectory_v2(header if b"+" in header[2:4] else header[:8])
    is_page: dict[int, bool] = {}
    with warnings.catch_warnings(record=True, action="always") as warned:
        while tags.next and tags.next not in is_page:
            file.seek(offset := tags.next)
            tags.load(file)
            # Pillow only warns when the list of pages runs past the end of the file.
            if any("Expecting to read" in str(warning.message) for warning in warned):
                raise UnreadableError("CORRUPT_INPUT", "the TIFF is cut off")
            warned.clear()
            is_page[offset] = not tags.get(_NEW_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK
    if _data_end(tags) > size:
        raise UnreadableError("CORRUPT_INPUT", "the TIFF is cut off")
    return [frame for frame, page in enumerate(is_page.values()) if page] or [0]
