"""Provides Pagestream's SDK: the clients, their results and their errors.

```python
for document in pagestream.load("scans/"):
    print(document.markdown)

with pagestream.Client("localhost:50051") as client:
    for page in client.read(["scan.pdf"]):
        print(page.markdown)
```
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagestream.aio import AsyncClient, AsyncSession
    from pagestream.chunks import Chunk, PageBox, Passage
    from pagestream.entries import EntryHit, LibraryEntry, LibraryListing
    from pagestream.errors import (
        ConflictError,
        DocumentChangedError,
        FencedError,
        IncompleteError,
        InputError,
        OverloadedError,
        PagestreamError,
        QuotaExceededError,
        SessionClosedError,
        SessionNotFoundError,
        UnauthenticatedError,
        UnavailableError,
        WaitTimeoutError,
    )
    from pagestream.fields import Check, DocumentFields, Field, FilePages, Value
    from pagestream.loading.document import LoadedDocument
    from pagestream.loading.loader import load
    from pagestream.results import (
        Block,
        Box,
        Cell,
        Delta,
        Document,
        EngineUsage,
        Hit,
        InputInfo,
        Line,
        Match,
        Page,
        PageImage,
        PageInput,
        PageStatus,
        Receipt,
        ServerInfo,
        SessionInfo,
        SessionState,
        Word,
    )
    from pagestream.sources import Source
    from pagestream.sync import Client, Session
    from pagestream.transport.connection import Tls
    from pagestream.transport.downloads import Figure

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Block",
    "Box",
    "Cell",
    "Check",
    "Chunk",
    "Client",
    "ConflictError",
    "Delta",
    "Document",
    "DocumentChangedError",
    "DocumentFields",
    "EngineUsage",
    "EntryHit",
    "FencedError",
    "Field",
    "Figure",
    "FilePages",
    "Hit",
    "IncompleteError",
    "InputError",
    "InputInfo",
    "LibraryEntry",
    "LibraryListing",
    "Line",
    "LoadedDocument",
    "Match",
    "OverloadedError",
    "Page",
    "PageBox",
    "PageImage",
    "PageInput",
    "PageStatus",
    "PagestreamError",
    "Passage",
    "QuotaExceededError",
    "Receipt",
    "ServerInfo",
    "Session",
    "SessionClosedError",
    "SessionInfo",
    "SessionNotFoundError",
    "SessionState",
    "Source",
    "Tls",
    "UnauthenticatedError",
    "UnavailableError",
    "Value",
    "WaitTimeoutError",
    "Word",
    "load",
]

# The modules that define those names, with the quickest to import first. None is imported until a
# name is used, since a worker process that needs only the messages must not pay for gRPC.
_MODULES = (
    "results",
    "fields",
    "entries",
    "chunks",
    "errors",
    "sources",
    "transport.connection",
    "transport.downloads",
    "aio",
    "sync",
    "loading.loader",
)

# Type checkers must not see this, or they would accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import one of the SDK's names on its first use."""
        if name in __all__:
            for module in _MODULES:
                names = vars(import_module(f"{__name__}.{module}"))
                if name in names:
                    globals()[name] = names[name]
                    return names[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
