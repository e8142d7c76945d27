"""Lists the types of file that can hold pages. The client and the server both use this table."""

import re
from typing import NamedTuple


class FileType(NamedTuple):
    """Describes a type of file by the pattern of its first bytes, and by its usual suffixes."""

    signature: bytes
    suffixes: str
    # The others are still scans to a user, so they are refused by name and never passed over.
    is_supported: bool = True


# The first that matches counts: a HEIC file can also be a HEIF one.
FILE_TYPES = {
    "PNG": FileType(rb"\x89PNG\r\n\x1a\n", "png"),
    "JPEG": FileType(rb"\xff\xd8\xff", "jpg jpeg"),
    "TIFF": FileType(rb"II[*+]\0|MM\0[*+]", "tif tiff"),
    "WebP": FileType(rb"RIFF....WEBP", "webp"),
    "BMP": FileType(rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bmp"),
    "PNM": FileType(rb"P[1-6]\s+[#\d]", "pbm pgm ppm pnm"),
    "JPEG 2000": FileType(rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51", "jp2 j2k"),
    "HEIC": FileType(rb"....ftyp(....){0,8}?he(i[cxms]|v[cx])", "heic heif"),
    "GIF": FileType(rb"GIF8[79]a", "gif", is_supported=False),
    "HEIF": FileType(rb"....ftyp(m[is]f1|avif)", "avif", is_supported=False),
    # Readers of PDFs let anything come before the header, so writers do put things there.
    "PDF": FileType(rb".{0,1019}?%PDF-", "pdf"),
}
SUPPORTED = [name for name, kind in FILE_TYPES.items() if kind.is_supported]
PAGE_SUFFIXES = tuple(
    f".{suffix}" for kind in FILE_TYPES.values() for suffix in kind.suffixes.split()
)


def sniff(head: bytes) -> str | None:
    """Name the type of a file from its first bytes, or return None if it is unknown."""
    matches = (name for name, kind in FILE_TYPES.items() if re.match(kind.signature, head, re.S))
    return next(matches, None)


def has_page_suffix(name: str) -> bool:
    """Return whether a file's name is that of an image or a PDF."""
    return name.lower().endswith(PAGE_SUFFIXES)
