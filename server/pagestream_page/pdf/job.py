"""Defines the job of writing a searchable PDF."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pagestream.v1.document_pb2 import Page
from pagestream_page.inputs import InputFile

# The reason of the UnreadableError that refuses to write a PDF which would lose something.
WOULD_LOSE = "WOULD_LOSE"


@dataclass(frozen=True)
class PdfJob:
    """Says what searchable PDF to write. Its pages are in a file, since they may be many."""

    target: Path
    for_archive: bool
    # Write it even if it cannot keep a signature, a lock, an attachment or a note.
    allow_loss: bool = False
    # Keep a photo as it was sent, although it was cropped or flattened to be read.
    original_images: bool = False
    password: str = field(default="", repr=False)
    # The keys are the sequence numbers of the inputs.
    files: Mapping[int, InputFile] = field(default_factory=dict)

    def add(self, page: Page) -> None:
        """Add the next page."""
        with self.target.with_suffix(".pages").open("ab") as file:
            pickle.dump(page.SerializeToString(), file)

    def pages(self) -> Iterator[tuple[Page, InputFile | None]]:
        """Yield each page that was added, with its source file if that is still there."""
        with self.target.with_suffix(".pages").open("a+b") as file:
            file.seek(0)
            while file.peek(1):
                page = Page.FromString(pickle.load(file))
                yield page, self.files.get(page.input.sequence)
