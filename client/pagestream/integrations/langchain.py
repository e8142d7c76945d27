"""Provides a document loader for LangChain."""

from collections.abc import Iterator
from contextlib import closing
from typing import Unpack

from pagestream.chunks import DEFAULT_MAX_CHARS, check_size
from pagestream.integrations.extras import needs_extra
from pagestream.loading.finding import Paths, as_paths
from pagestream.loading.loader import LoadOptions, load

with needs_extra("langchain"):
    from langchain_core.document_loaders import BaseLoader
    from langchain_core.documents import Document


class PagestreamLoader(BaseLoader):
    """Loads files and folders as a `Document` for each chunk. It takes the options of `load`."""

    def __init__(
        self, path: Paths, *, max_chars: int = DEFAULT_MAX_CHARS, **options: Unpack[LoadOptions]
    ) -> None:
        check_size(max_chars)
        self.paths, self.max_chars, self._options = as_paths(path), max_chars, options

    def lazy_load(self) -> Iterator[Document]:
        """Yield the chunks of one file after another, while the next files are being read."""
        with closing(load(self.paths, **self._options)) as documents:
            for document in documents:
                for chunk in document.chunks(self.max_chars):
                    metadata = {
                        "source": str(document.path),
                        "pages": chunk.pages,
                        "headings": chunk.headings,
                        "flagged": chunk.flagged,
                    }
                    yield Document(page_content=chunk.text, metadata=metadata)
