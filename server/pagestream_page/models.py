"""Finds the recognisers' files in folders. It loads none of them, so a server can ask too."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# The languages, by Tesseract's codes, whose letters PP-OCR knows.
PPOCR_LANGUAGES = frozenset(
    "afr aze bos cat ces chi_sim chi_tra cym dan deu eng est eus fin fra gle glg hrv hun ind isl "  # noqa: SIM905
    "ita jpn lat lav lit ltz mlt mri msa nld nor oci pol por que ron slk slv spa sqi swa swe tur "
    "uzb".split()
)
_SYSTEM_PREFIXES = "/usr", "/usr/local", "/opt/homebrew"
_UNDER_A_PREFIX = "share/tessdata", "share/tesseract/tessdata", "share/tesseract-ocr/*/tessdata"
# These tell a page's orientation and find its formulas.
_NOT_LANGUAGES = "osd", "equ"


class ModelError(Exception):
    """Says that a recogniser's files are missing or cannot be used, and what to do about it."""


@dataclass(frozen=True)
class PpOcrFiles:
    """Names PP-OCR's models: one that finds lines, and those that read them, the cheapest first."""

    detector: Path
    recognizers: tuple[Path, ...]


@dataclass(frozen=True)
class Models:
    """Names the files that pages are read with. At least one kind is there."""

    # By language.
    tesseract: dict[str, Path] = field(default_factory=dict)
    ppocr: PpOcrFiles | None = None

    @property
    def name(self) -> str:
        """The kinds of model, joined by `+`."""
        kinds = {"tesseract": self.tesseract, "ppocr": self.ppocr}
        return "+".join(kind for kind, files in kinds.items() if files)

    @property
    def languages(self) -> tuple[str, ...]:
        """Tesseract's codes of the languages that can be read."""
        return tuple(sorted({*self.tesseract, *(PPOCR_LANGUAGES if self.ppocr else ())}))

    @property
    def files(self) -> list[Path]:
        """Every file that a reading may depend on."""
        ppocr = (self.ppocr.detector, *self.ppocr.recognizers) if self.ppocr else ()
        return [*self.tesseract.values(), *ppocr]


def package_of(language: str) -> str:
    """Return the name of Debian's package of a language's data."""
    return f"tesseract-ocr-{language.lower().replace('_', '-')}"


def system_folders() -> list[Path]:
    """List the folders where Debian, conda and others put Tesseract's data, in order of rank."""
    program = shutil.which("tesseract")
    prefixes = [sys.prefix, os.environ.get("CONDA_PREFIX"), program and Path(program).parents[1]]
    folders = [
        folder
        for prefix in filter(None, [*prefixes, *_SYSTEM_PREFIXES])
        for pattern in _UNDER_A_PREFIX
        for folder in sorted(Path(prefix).glob(pattern), reverse=True)
    ]
    named = os.environ.get("TESSDATA_PREFIX")
    return [Path(named), *folders] if named else folders


def tesseract_files(folders: Iterable[Path]) -> dict[str, Path]:
    """Map each language's code to its file in the first of the folders that has one."""
    files: dict[str, Path] = {}
    for folder in folders:
        for file in sorted(folder.glob("*.traineddata")):
            if file.stem not in _NOT_LANGUAGES:
                files.setdefault(file.stem, file.absolute())
    return files


def ppocr_models(folders: Sequence[Path], kind: str) -> list[Path]:
    """List the models with `det` or `rec` in their names or subfolders, the smallest first."""
    files = {
        file.absolute()
        for folder in folders
        for file in (*folder.glob("*.onnx"), *folder.glob("*/*.onnx"))
        if kind in str(file.relative_to(folder)) and file.is_file()
    }
    return sorted(files, key=lambda file: (file.stat().st_size, file))


def ppocr_files(folders: Sequence[Path]) -> PpOcrFiles | None:
    """Find PP-OCR in the folders, or return None unless they hold both of its kinds of model."""
    detectors, recognizers = ppocr_models(folders, "det"), ppocr_models(folders, "rec")
    if not (detectors and recognizers):
        return None
    # One of a middle size would read again what the largest reads anyway.
    return PpOcrFiles(detectors[-1], tuple(dict.fromkeys([recognizers[0], recognizers[-1]])))
