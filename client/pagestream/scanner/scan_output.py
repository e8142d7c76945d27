"""Turns the PNM files that scanimage writes into PNG files.

Its own PNG writer crashes on a sheet of unknown length, and cuts off one that ends early.
"""

import os
import re
import struct
import threading
import zlib
from pathlib import Path

RAW_SUFFIX, IMAGE_SUFFIX = ".pnm", ".png"
# The file that has the batch's dots per inch, which a PNM file cannot say.
RESOLUTION = "resolution"
_HEADER = re.compile(rb"P([456])\n(?:#.*\n)*(\d+) (\d+)\n")
_INVERTED = bytes(range(255, -1, -1))
_one_at_a_time = threading.Lock()


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def as_png(pnm: bytes, dpi: float) -> bytes:
    """Convert an image, which is as high as the bytes that came and not as its header says.

    What has no whole row is returned as it is, for the server to name its fault.
    """
    if not (header := _HEADER.match(pnm)):
        return pnm
    width, announced, data = int(header[2]), int(header[3]), pnm[header.end() :]
    depth, samples = 1, 3 if header[1] == b"6" else 1
    if header[1] == b"4":
        data = data.translate(_INVERTED)
    else:
        peak, _, data = data.partition(b"\n")
        depth = 16 if peak == b"65535" else 8
    row = stride = (width * samples * depth + 7) // 8
    if announced and len(data) % announced == 0 and row < len(data) // announced < 2 * row:
        # Some backends pad their rows.
        stride = len(data) // announced
    if not (starts := range(0, len(data) - row + 1, stride) if row else ()):
        return pnm
    shape = struct.pack(">IIBBxxx", width, len(starts), depth, 2 * (samples == 3))
    per_metre = round(dpi / 0.0254)
    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            _chunk(b"IHDR", shape),
            _chunk(b"pHYs", struct.pack(">IIB", per_metre, per_metre, 1)) if dpi else b"",
            _chunk(
                b"IDAT", zlib.compress(b"".join(b"\0" + data[at : at + row] for at in starts), 3)
            ),
            _chunk(b"IEND", b""),
        ]
    )


def convert(folder: Path) -> None:
    """Replace each PNM file in the folder with a PNG file, durably."""
    with _one_at_a_time:
        for raw in folder.glob(f"*{RAW_SUFFIX}"):
            draft = raw.with_suffix(f"{IMAGE_SUFFIX}.part")
            with draft.open("wb") as file:
                file.write(as_png(raw.read_bytes(), float((folder / RESOLUTION).read_text())))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(raw.with_suffix(IMAGE_SUFFIX))
            raw.unlink()
