"""Gathers the pages and inputs of a searchable PDF, and has a worker write it."""

from collections.abc import AsyncIterable
from dataclasses import replace
from pathlib import Path

from pagestream.v1.document_pb2 import Page
from pagestream.v1.service_pb2 import ExportRequest
from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_page.pdf.job import WOULD_LOSE, PdfJob
from pagestream_server.errors import (
    InvalidRequestError,
    NoSecretError,
    WouldLoseError,
    store_error,
)
from pagestream_server.fair_queue import Requester
from pagestream_server.store.records import InputRecord
from pagestream_server.streams.scans import Scans
from pagestream_server.workers.jobs import Jobs


class SearchablePdf:
    """Writes one export's PDF into the folder of its scans."""

    def __init__(self, jobs: Jobs, who: Requester, scans: Scans, asked: ExportRequest) -> None:
        self._jobs, self._who, self._scans = jobs, who, scans
        self._asked = asked

    def _password(self, page: Page, source: InputRecord, before: str) -> str:
        """Return the copy's password, which must keep each page as safe as the page's own did."""
        password = self._scans.files.password(source)
        if password is None:
            raise NoSecretError(
                f"the password of {source.name} is under a key that is not in --secret-file, so "
                "its copy cannot be locked; have that key put back, or choose another format"
            )
        if password and before and password != before:
            raise InvalidRequestError(
                f"page {page.number} is from a PDF with another password than the pages before, "
                f"and a copy can have only one; export from position {page.position} by itself"
            )
        return password or before

    async def write(self, pages: AsyncIterable[Page], for_archive: bool) -> Path:
        """Write the pages under the password of any that had one, and return the file's path."""
        scans = self._scans
        files: dict[int, InputFile] = {}
        target = scans.files.make_folder() / "book.pdf"
        job = PdfJob(
            target, for_archive, self._asked.allow_loss, self._asked.original_images, files=files
        )
        password = ""
        sequences = {}
        async for page in pages:
            try:
                job.add(page)
            except OSError as error:
                raise store_error("scratch folder", error) from error
            sequences[page.number] = page.input.sequence
            source = await scans.source(page)
            if source is None or source.skip_detail is not None:
                continue
            # PDF/A forbids encryption.
            if not for_archive:
                password = self._password(page, source, password)
            await scans.files.fetch(source)
            try:
                files[source.sequence] = scans.files.open(source)
            except UnreadableError as error:
                await scans.note_missing(page.number, source.sequence, error)
        try:
            lacking = await self._jobs.write_pdf(
                self._who, replace(job, password=password), len(sequences)
            )
        except UnreadableError as error:
            if error.reason == WOULD_LOSE:
                raise WouldLoseError(
                    f"the {'PDF/A' if for_archive else 'PDF'} cannot keep {error.cause}; "
                    "keep the original too, and allow the loss"
                ) from None
            raise InvalidRequestError(
                f"the PDF cannot be written, since {error.cause}; export other pages or formats"
            ) from None
        for number, cause in lacking.items():
            await scans.note_missing(number, sequences[number], UnreadableError("", cause))
        return job.target
