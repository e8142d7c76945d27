"""Provides Pagestream's SDK: the clients, their results and their errors.

```python
with pagestream.Client("localhost:50051") as client:
    for page in client.read(["scan.pdf"]):
        print(page.markdown)
```
"""

from pagestream.aio import AsyncClient, AsyncSession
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
    "Client",
    "ConflictError",
    "Delta",
    "Document",
    "DocumentChangedError",
    "EngineUsage",
    "FencedError",
    "Figure",
    "Hit",
    "IncompleteError",
    "InputError",
    "InputInfo",
    "Line",
    "OverloadedError",
    "Page",
    "PageImage",
    "PageInput",
    "PageStatus",
    "PagestreamError",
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
    "WaitTimeoutError",
    "Word",
]
