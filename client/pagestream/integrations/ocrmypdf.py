"""Provides an OCR engine for OCRmyPDF: `ocrmypdf --plugin pagestream.integrations.ocrmypdf`."""

import atexit
import logging
import threading
from collections.abc import Iterator, Set
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from pagestream.errors import PagestreamError
from pagestream.integrations.extras import needs_extra
from pagestream.results import Page
from pagestream.support.connecting import OwnServer, named_server
from pagestream.support.temporary import ORPHAN_SECONDS
from pagestream.sync import Client, Session

with needs_extra("ocrmypdf"):
    from ocrmypdf import OcrEngine, OcrOptions, OrientationConfidence, hookimpl
    from ocrmypdf.exceptions import BadArgsError, ExitCode, ExitCodeException

# OCRmyPDF shows what its own loggers are told, with the page's number.
log = logging.getLogger("ocrmypdf.pagestream")

# The top of OCRmyPDF's scale of confidence, which its threshold for turning a page is just below.
_SURE = 15.0
# A page that fails for one of these reasons has no text to find.
_NOTHING_TO_READ = "empty", "black"


class ReadingError(ExitCodeException):
    """Ends OCRmyPDF with a message, and without a traceback."""

    exit_code = ExitCode.child_process_error


class _Server:
    """Holds the one client that all pages share, and the server of its own if none is named."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._own: OwnServer | None = None
        self._client: Client | None = None

    def start(self) -> None:
        """Start the server without waiting, so that it loads while OCRmyPDF examines the PDF."""
        with self._lock:
            if not (self._own or named_server()):
                self._own = OwnServer("pipeline")
                atexit.register(self._own.close)

    def client(self) -> Client:
        self.start()
        with self._lock:
            if self._client is None:
                self._client = self._own.connect() if self._own else Client(named_server())
            return self._client


_server = _Server()


@contextmanager
def _as_exit_code() -> Iterator[None]:
    try:
        yield
    except PagestreamError as error:
        raise ReadingError(f"Pagestream: {error}") from error


@contextmanager
def _read(image: Path, options: OcrOptions) -> Iterator[tuple[Session, Page]]:
    """Yield an image's session and its result, and then delete the session."""
    # English alone is also what OCRmyPDF says when no language is given.
    language = None if list(options.languages) == ["eng"] else ",".join(options.languages)
    with _as_exit_code():
        # Only this engine gives each word a box.
        session = _server.client().open(engine="pipeline", language=language, ttl=ORPHAN_SECONDS)
        try:
            session.push(image)
            session.finish()
            *_, page = session.pages()
            yield session, page
        finally:
            session.delete()


class PagestreamEngine(OcrEngine):
    """Reads OCRmyPDF's page images on a Pagestream server."""

    @staticmethod
    def version() -> str:
        return version("pagestream")

    @staticmethod
    def creator_tag(options: OcrOptions) -> str:
        return str(PagestreamEngine())

    def __str__(self) -> str:
        return f"Pagestream {self.version()}"

    @staticmethod
    def languages(options: OcrOptions) -> Set[str]:
        """Name none, so as not to wait for the server. It refuses a language that it lacks."""
        return set()

    @staticmethod
    def get_orientation(input_file: Path, options: OcrOptions) -> OrientationConfidence:
        """OCRmyPDF asks how far clockwise the page lies, and not how far to turn it."""
        with _read(input_file, options) as (_, page):
            return OrientationConfidence(-page.rotation % 360, _SURE if page.blocks else 0)

    @staticmethod
    def get_deskew(input_file: Path, options: OcrOptions) -> float:
        """OCRmyPDF turns the page counter-clockwise by this angle."""
        with _read(input_file, options) as (_, page):
            return -page.skew

    @staticmethod
    def generate_hocr(
        input_file: Path, output_hocr: Path, output_text: Path, options: OcrOptions
    ) -> None:
        with _read(input_file, options) as (session, page):
            if page.status == "failed" and page.reason not in _NOTHING_TO_READ:
                raise ReadingError(f"Pagestream could not read a page: {page.detail}")
            if page.flagged:
                log.warning("Pagestream flags this page as %s: %s", page.status, page.detail)
            output_hocr.write_bytes(b"".join(session.export("hocr")))
        output_text.write_text("".join(f"{b.text}\n" for b in page.blocks if b.text), "utf-8")

    @staticmethod
    def generate_pdf(
        input_file: Path, output_pdf: Path, output_text: Path, options: OcrOptions
    ) -> None:
        """Only the sandwich renderer calls this."""
        raise BadArgsError("Pagestream has no sandwich renderer; leave --pdf-renderer out")


def _is_chosen(options: OcrOptions | None) -> bool:
    return options is None or options.ocr_engine == "auto"


@hookimpl
def check_options(options: OcrOptions) -> None:
    """Start the server, and have the pages wait for it on threads, since gRPC cannot be forked."""
    if _is_chosen(options):
        options.use_threads = True
        with _as_exit_code():
            _server.start()


@hookimpl
def get_ocr_engine(options: OcrOptions | None) -> OcrEngine | None:
    """Take Tesseract's place, unless --ocr-engine names an engine."""
    return PagestreamEngine() if _is_chosen(options) else None
