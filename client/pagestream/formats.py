"""Describes each export format, for the SDK, the commands, the gateway, the app and the server."""

from dataclasses import dataclass
from typing import Literal

from pagestream.v1 import service_pb2 as pb

# The names of the rows below, for type checkers.
Format = Literal[
    "pdf",
    "pdfa",
    "md",
    "txt",
    "xlsx",
    "csv",
    "html",
    "json",
    "jsonl",
    "docx",
    "chunks",
    "hocr",
    "alto",
]


@dataclass(frozen=True, kw_only=True)
class ExportFormat:
    """Describes one export format."""

    value: pb.ExportFormat.ValueType
    # What the app's Download menu calls it.
    label: str
    media_type: str
    # The suffix of the files that are written. It selects the first format that has it.
    suffix: str
    # Further suffixes that select it.
    other_suffixes: tuple[str, ...] = ()
    # It shows the scans, so a session that drops its inputs cannot give it.
    shows_scans: bool = False
    # It would garble a terminal.
    is_binary: bool = False
    # A part of it is of no use, so a command writes none of it to a pipe until all pages are read.
    is_all_or_nothing: bool = False
    # It holds only the tables, and one file can hold those of several documents.
    is_spreadsheet: bool = False
    # What goes between the exports of two ranges of pages, or None if they cannot be concatenated.
    separator: bytes | None = None


# In the order of the app's menu.
FORMATS: dict[Format, ExportFormat] = {
    "pdf": ExportFormat(
        value=pb.EXPORT_FORMAT_PDF,
        label="Searchable PDF",
        media_type="application/pdf",
        suffix=".pdf",
        shows_scans=True,
        is_binary=True,
        is_all_or_nothing=True,
    ),
    "pdfa": ExportFormat(
        value=pb.EXPORT_FORMAT_PDFA,
        label="PDF/A, for an archive",
        media_type="application/pdf",
        suffix=".pdf",
        shows_scans=True,
        is_binary=True,
        is_all_or_nothing=True,
    ),
    "md": ExportFormat(
        value=pb.EXPORT_FORMAT_MARKDOWN,
        label="Markdown",
        media_type="text/markdown",
        suffix=".md",
        other_suffixes=(".markdown",),
        separator=b"\n",
    ),
    "docx": ExportFormat(
        value=pb.EXPORT_FORMAT_DOCX,
        label="Word document",
        media_type="application/vnd.openxmlformats-officedocument.wordprocessingml.document",
        suffix=".docx",
        shows_scans=True,
        is_binary=True,
        is_all_or_nothing=True,
    ),
    "txt": ExportFormat(
        value=pb.EXPORT_FORMAT_TEXT,
        label="Plain text",
        media_type="text/plain",
        suffix=".txt",
        separator=b"\f",
    ),
    "xlsx": ExportFormat(
        value=pb.EXPORT_FORMAT_XLSX,
        label="Tables, as an Excel workbook",
        media_type="application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        suffix=".xlsx",
        is_binary=True,
        is_all_or_nothing=True,
        is_spreadsheet=True,
    ),
    "csv": ExportFormat(
        value=pb.EXPORT_FORMAT_CSV,
        label="Tables, as CSV",
        media_type="text/csv",
        suffix=".csv",
        is_spreadsheet=True,
    ),
    "html": ExportFormat(
        value=pb.EXPORT_FORMAT_HTML,
        label="Review page",
        media_type="text/html",
        suffix=".html",
        other_suffixes=(".htm",),
        shows_scans=True,
        is_all_or_nothing=True,
    ),
    "json": ExportFormat(
        value=pb.EXPORT_FORMAT_JSON,
        label="JSON",
        media_type="application/json",
        suffix=".json",
        is_all_or_nothing=True,
    ),
    "jsonl": ExportFormat(
        value=pb.EXPORT_FORMAT_JSONL,
        label="JSON Lines",
        media_type="application/jsonl",
        suffix=".jsonl",
        separator=b"",
    ),
    "chunks": ExportFormat(
        value=pb.EXPORT_FORMAT_CHUNKS,
        label="Chunks, as JSON Lines",
        media_type="application/jsonl",
        suffix=".jsonl",
        separator=b"",
    ),
    "hocr": ExportFormat(
        value=pb.EXPORT_FORMAT_HOCR,
        label="hOCR",
        media_type="text/vnd.hocr+html",
        suffix=".hocr",
        is_all_or_nothing=True,
    ),
    "alto": ExportFormat(
        value=pb.EXPORT_FORMAT_ALTO,
        label="ALTO",
        media_type="application/xml",
        suffix=".xml",
        other_suffixes=(".alto",),
        is_all_or_nothing=True,
    ),
}
# Each format's own suffix, once.
SUFFIXES = tuple(dict.fromkeys(format.suffix for format in FORMATS.values()))


def format_of(suffix: str) -> Format | None:
    """Return the format that a suffix such as `.md` selects, in upper or lower case."""
    for name, format in FORMATS.items():
        if suffix.lower() in (format.suffix, *format.other_suffixes):
            return name
    return None


def needs_scans(value: pb.ExportFormat.ValueType) -> bool:
    """Return whether an export in the protocol's format `value` is made from the scans."""
    # The tar has no row, since it only carries Markdown and its figures to `export_with_figures`.
    if value == pb.EXPORT_FORMAT_MARKDOWN_TAR:
        return True
    return any(format.shows_scans for format in FORMATS.values() if format.value == value)
