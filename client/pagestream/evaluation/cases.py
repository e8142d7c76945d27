"""Finds the documents of an evaluation, and the ground truth of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pagestream.errors import PagestreamError
from pagestream.folder.files import page_files
from pagestream.sources import check_readable


@dataclass(frozen=True)
class Case:
    """Describes a document to score: its files, and its ground truth if it has any."""

    name: str
    files: Sequence[Path]
    truth_folder: Path
    truth: Path | None


def read_text(path: Path) -> str:
    """Read a UTF-8 file, without any byte order mark. Raises PagestreamError if that fails."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise PagestreamError(f"{path} is not UTF-8 text; convert it") from None
    except OSError as error:
        raise PagestreamError(f"cannot read {path}: {error.strerror}; check the path") from None


def _case(path: Path, truths: Path | None, needs_truth: bool) -> Case:
    if path.is_dir():
        # So that `.` has a name.
        path = path.resolve() if path.name in ("", "..") else path
        name, files = path.name, page_files(path)
        if not files:
            raise PagestreamError(f"{path} holds no image or PDF; give each document's own folder")
    else:
        check_readable(path)
        name, files = path.stem, [path]
    folder = truths or path.parent
    choices = [folder / f"{name}{suffix}" for suffix in (".md", ".txt")]
    truth = next(filter(Path.is_file, choices), None)
    if truth:
        # Now, and not after hours of reading.
        read_text(truth)
    elif needs_truth:
        raise PagestreamError(
            f"{path} has no ground truth; put it in {choices[0]} or {choices[1].name}, "
            "or name its folder with --truth. To only write the readings, give --markdown-dir alone"
        )
    return Case(name, files, folder, truth)


def find_cases(paths: Sequence[Path], truths: Path | None, needs_truth: bool) -> list[Case]:
    """Return a case for each path, which is one document: a file, or a folder of its pages.

    Raises PagestreamError if two have the same name, or if ground truth is needed and missing.
    """
    cases = [_case(path, truths, needs_truth) for path in paths]
    name, count = Counter(case.name for case in cases).most_common(1)[0]
    if count > 1:
        raise PagestreamError(f"{count} documents are named {name}; rename them, or give only one")
    return cases
