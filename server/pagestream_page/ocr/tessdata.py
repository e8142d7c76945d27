"""Finds Tesseract's language data where Debian, conda and others put it."""

import os
import shutil
import sys
from pathlib import Path

_SYSTEM = "/usr", "/usr/local", "/opt/homebrew"
_UNDER_A_PREFIX = "share/tessdata", "share/tesseract/tessdata", "share/tesseract-ocr/*/tessdata"
# These tell a page's orientation and find its formulas.
_NO_LANGUAGES = "osd", "equ"


def _usual_folders() -> list[Path]:
    program = shutil.which("tesseract")
    prefixes = [sys.prefix, os.environ.get("CONDA_PREFIX"), program and Path(program).parents[1]]
    folders = [
        folder
        for prefix in filter(None, [*prefixes, *_SYSTEM])
        for pattern in _UNDER_A_PREFIX
        for folder in sorted(Path(prefix).glob(pattern), reverse=True)
    ]
    named = os.environ.get("TESSDATA_PREFIX")
    return [Path(named), *folders] if named else folders


def find(folder: Path | None = None) -> dict[str, Path]:
    """Map each language's code to its file in `folder`, or else in all the usual folders."""
    files: dict[str, Path] = {}
    for place in [folder] if folder else _usual_folders():
        for file in sorted(place.glob("*.traineddata")):
            if file.stem not in _NO_LANGUAGES:
                files.setdefault(file.stem, file.absolute())
    return files
