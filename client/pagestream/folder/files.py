"""Decides which of a folder's files are pages, and in what order."""

import logging
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from pagestream.errors import InputError
from pagestream.file_types import has_page_suffix
from pagestream.folder.whole import is_multi_page, is_whole
from pagestream.formats import FORMATS
from pagestream.sources import display_name

log = logging.getLogger("pagestream")

_UNFINISHED_NAME = re.compile(r"^[.~]|(~|\.(part|partial|filepart|te?mp|crdownload))$", re.I)
# Our own output may lie beside the scans. A binary one is named, since it may be somebody's input.
_TEXT_OUTPUTS = tuple(format.suffix for format in FORMATS.values() if not format.is_binary)
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")
# A folder that has this file holds the figures of an export.
FIGURES_MANIFEST = ".pagestream"


NaturalKey = tuple[Any, str]


@cache
def _natural_order() -> Callable[[str], Any]:
    # It is slow to import, and a command that is given no folder sorts nothing.
    from natsort import natsort_keygen, ns

    return natsort_keygen(alg=ns.PATH | ns.IGNORECASE)


def natural_key(name: str) -> NaturalKey:
    """Return a key that sorts as people do: 2 before 10, and `scan.pdf` before `scan (2).pdf`."""
    return _natural_order()(name), name


def listing(folder: Path) -> dict[str, os.stat_result]:
    """Return the status of a folder's files by name, except those named as hidden or unfinished."""
    found = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            try:
                if not _UNFINISHED_NAME.search(entry.name) and entry.is_file():
                    found[entry.name] = entry.stat()
            except FileNotFoundError:
                continue
    return found


def examine(path: Path) -> bool | None:
    """Return whether a file is whole, or None if neither its bytes nor its name are a page's."""
    try:
        with path.open("rb") as file:
            whole = is_whole(file)
    except OSError:
        # A share may refuse readers for as long as the writer has the file open.
        whole = None
    return False if whole is None and has_page_suffix(path.name) else whole


def is_page_name(name: str) -> bool:
    """Return whether a name is that of an image or a PDF, and is neither hidden nor unfinished."""
    return has_page_suffix(name) and not _UNFINISHED_NAME.search(name)


def is_document(path: Path) -> bool:
    """Return whether a file is a document by itself: a PDF, or a TIFF of several pages.

    Any other image is one sheet of a document.
    """
    try:
        with path.open("rb") as file:
            return path.suffix.lower() == ".pdf" or is_multi_page(file)
    except OSError:
        return path.suffix.lower() == ".pdf"


def pass_over(name: str) -> None:
    """Log that a file is not read, unless it is of a kind that is expected beside scans."""
    if not (name.lower().endswith(_TEXT_OUTPUTS) or name.lower() in _SYSTEM_FILES):
        log.warning("passing over %s, which is neither an image nor a PDF", display_name(name))


def page_files(folder: str | os.PathLike[str]) -> list[Path]:
    """List a folder's images and PDFs, in natural order. Subfolders are not searched."""
    folder = Path(folder)
    try:
        names = sorted(listing(folder), key=natural_key)
    except OSError as error:
        raise InputError(
            f"cannot read {folder}: {error.strerror}; check the path", "UNREADABLE_FILE"
        ) from error
    found = []
    for name in names:
        if examine(folder / name) is None:
            pass_over(name)
        else:
            found.append(folder / name)
    return found
