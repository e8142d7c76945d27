"""Defines what `load` yields: all that was read from one file, with no need of a server."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pagestream.chunks import DEFAULT_MAX_CHARS, Chunk, Passage, chunks_of
from pagestream.fields import Check, DocumentFields, Field
from pagestream.results import Page


@dataclass(frozen=True, kw_only=True, eq=False)
class LoadedDocument:
    """Holds one file's text. Its pages are numbered as they are in the file, from 1."""

    path: Path
    markdown: str = field(repr=False)
    pages: list[Page] = field(repr=False)
    passages: list[Passage] = field(repr=False)
    _found: DocumentFields = field(repr=False)
    # Reads the file again for a schema's fields, since its session has been deleted.
    _find: Callable[[Mapping[str, Any] | str], dict[str, Field]] = field(repr=False)

    @property
    def flagged(self) -> list[Page]:
        """The pages that a person should look at."""
        return [page for page in self.pages if page.flagged]

    @property
    def checks(self) -> list[Check]:
        """The outcomes of comparing the fields that must agree, such as the items and the total."""
        return self._found.checks

    def fields(self, schema: Mapping[str, Any] | str | None = None) -> dict[str, Field]:
        """Return the fields by name. With a `schema`, the file is read again for those."""
        return self._found.fields if schema is None else self._find(schema)

    def chunks(self, max_chars: int = DEFAULT_MAX_CHARS) -> list[Chunk]:
        """Cut the document into chunks that follow its sections."""
        return chunks_of(self.passages, max_chars)

    def _repr_markdown_(self) -> str:
        """Jupyter shows this."""
        return self.markdown
