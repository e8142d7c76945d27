"""Provides a reader for LlamaIndex."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, Unpack

from pagestream.chunks import DEFAULT_MAX_CHARS, check_size
from pagestream.integrations.extras import needs_extra
from pagestream.loading.finding import Paths
from pagestream.loading.loader import LoadOptions, load

with needs_extra("llama-index"):
    from llama_index.core.readers.base import BaseReader
    from llama_index.core.schema import Document

# LlamaIndex puts metadata before the text. These say nothing of what a chunk is about.
_NOT_EMBEDDED = "source", "pages", "page_label", "flagged"


class PagestreamReader(BaseReader):
    """Reads files and folders as a `Document` for each chunk. It takes the options of `load`."""

    def __init__(
        self, *, max_chars: int = DEFAULT_MAX_CHARS, **options: Unpack[LoadOptions]
    ) -> None:
        check_size(max_chars)
        self.max_chars, self._options = max_chars, options

    def lazy_load_data(
        self, file: Paths, extra_info: Mapping[str, Any] | None = None, fs: object = None
    ) -> Iterator[Document]:
        """Yield the chunks of one file after another, with `extra_info` added to their metadata."""
        if fs is not None:
            raise ValueError("PagestreamReader reads only local files; download them first")
        with closing(load(file, **self._options)) as documents:
            for document in documents:
                for chunk in document.chunks(self.max_chars):
                    metadata = {
                        "source": str(document.path),
                        "pages": chunk.pages,
                        "page_label": str(chunk.pages[0]),
                        "headings": chunk.headings,
                        "flagged": chunk.flagged,
                    }
                    yield Document(
                        text=chunk.text,
                        metadata=metadata | dict(extra_info or {}),
                        excluded_embed_metadata_keys=list(_NOT_EMBEDDED),
                    )
