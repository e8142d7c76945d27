"""Provides a parser for paperless-ngx 3, which finds it by the entry point `paperless_ngx.parsers`.

Pillow and pikepdf come with paperless-ngx.
"""

import io
import logging
import tempfile
from contextlib import ExitStack, suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Self

import pikepdf
from documents.parsers import ParseError
from PIL import Image

from pagestream.errors import PagestreamError
from pagestream.support.connecting import connected
from pagestream.support.temporary import ORPHAN_SECONDS
from pagestream.sync import Client, Session

# paperless-ngx writes its own loggers to the log that its users see.
log = logging.getLogger("paperless.parsing.pagestream")

_PDF = "application/pdf"
_SUFFIXES = {
    _PDF: ".pdf",
    "image/jpeg": ".jpg",
    "image/png": ".png",
    "image/tiff": ".tif",
    "image/bmp": ".bmp",
    "image/webp": ".webp",
}
# The highest score wins, and the parsers that come with paperless-ngx give 10.
_SCORE = 15
_THUMBNAIL_EDGE = 700
# A page that fails for one of these reasons has no text to find.
_NOTHING_TO_READ = "empty", "black"


def _is_locked(path: Path) -> bool:
    try:
        pikepdf.open(path).close()
    except (pikepdf.PdfError, pikepdf.PasswordError, OSError) as error:
        return isinstance(error, pikepdf.PasswordError)
    return False


class PagestreamParser:
    """Gives paperless-ngx a file's text, a PDF/A with that text, and a thumbnail."""

    name = "Pagestream"
    version = version("pagestream")
    author = "The Pagestream authors"
    url = ""
    can_produce_archive = True
    requires_pdf_rendition = False

    @classmethod
    def supported_mime_types(cls) -> dict[str, str]:
        """Map each type that is read to its suffix."""
        return dict(_SUFFIXES)

    @classmethod
    def score(cls, mime_type: str, filename: str, path: Path | None = None) -> int | None:
        """Outbid the built-in parser, except for a locked PDF, which that one stores unread."""
        if mime_type == _PDF and path and _is_locked(path):
            log.info("%s needs a password, so Pagestream leaves it to another parser", filename)
            return None
        return _SCORE if mime_type in _SUFFIXES else None

    def __init__(self, logging_group: object = None) -> None:
        self._stack = ExitStack()
        self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self._client: Client | None = None
        self._sessions: dict[Path, Session] = {}
        self._text: str | None = None
        self._archive: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A server that cannot be reached deletes the sessions itself, when their time is up.
        with suppress(PagestreamError):
            self._stack.close()

    def configure(self, context: object) -> None:
        """Do nothing, since the context is only about mail."""

    def _session(self, path: Path) -> Session:
        """Send the file once, whichever method needs it first."""
        if path not in self._sessions:
            self._client = self._client or self._stack.enter_context(connected())
            session = self._client.open(ttl=ORPHAN_SECONDS)
            self._stack.callback(session.delete)
            session.push(path)
            session.finish()
            self._sessions[path] = session
        return self._sessions[path]

    def parse(self, document_path: Path, mime_type: str, *, produce_archive: bool = True) -> None:
        """Read the file. Raises ParseError if it or any of its pages cannot be read."""
        try:
            session, texts = self._session(document_path), []
            for page in session.results():
                if page.status == "failed" and page.reason not in _NOTHING_TO_READ:
                    raise ParseError(f"Pagestream could not read page {page.number}: {page.detail}")
                if page.flagged:
                    place = f"{document_path.name}: page {page.number}"
                    log.warning("%s is %s: %s", place, page.status, page.detail)
                texts += [block.text for block in page.blocks if block.text]
            self._text = "\n\n".join(texts)
            if produce_archive:
                with (archive := self._folder / "archive.pdf").open("wb") as file:
                    # paperless-ngx keeps the original too, with its signatures and attachments.
                    file.writelines(session.export("pdfa", allow_loss=True))
                self._archive = archive
        except PagestreamError as error:
            raise ParseError(f"Pagestream: {error}") from error

    def get_text(self) -> str | None:
        """Return the text that `parse` found."""
        return self._text

    def get_date(self) -> datetime | None:
        """Leave the date to paperless-ngx, which has its user's settings for that."""
        return None

    def get_archive_path(self) -> Path | None:
        """Return the PDF/A that `parse` wrote."""
        return self._archive

    def get_thumbnail(self, document_path: Path, mime_type: str) -> Path:
        """Draw the first page, upright, as a WebP file."""
        try:
            session = self._session(document_path)
            next(session.pages(until=1))
            drawn = session.image(1, _THUMBNAIL_EDGE)
        except PagestreamError as error:
            raise ParseError(f"Pagestream: {error}") from error
        with Image.open(io.BytesIO(drawn.data)) as image:
            image.convert("RGB").save(path := self._folder / "thumbnail.webp")
        return path

    def get_page_count(self, document_path: Path, mime_type: str) -> int | None:
        """Count the pages, or return None if the file cannot be opened."""
        try:
            return self._session(document_path).status().page_count
        except PagestreamError as error:
            log.warning("the pages of %s cannot be counted: %s", document_path.name, error)
            return None

    def extract_metadata(self, document_path: Path, mime_type: str) -> list[dict[str, str]]:
        """List a PDF's XMP metadata. It never raises, as paperless-ngx asks."""
        if mime_type != _PDF:
            return []
        entries = []
        try:
            with pikepdf.open(document_path) as pdf:
                metadata = pdf.open_metadata()
                for name, value in metadata.items():
                    namespace, _, key = name.removeprefix("{").rpartition("}")
                    prefix = metadata.REVERSE_NS.get(namespace, "")
                    text = (
                        " ".join(map(str, value)) if isinstance(value, list | set) else str(value)
                    )
                    entries.append(
                        {"namespace": namespace, "prefix": prefix, "key": key, "value": text}
                    )
        except Exception as error:
            log.warning("the metadata of %s cannot be read: %s", document_path.name, error)
        return entries
