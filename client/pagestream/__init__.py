"""Pagestream's SDK.

```python
with pagestream.Client("localhost:50051") as client:
    for page in client.read(["scan.pdf"]):
        print(page.markdown)
```
"""

from pagestream.aio import AsyncClient, AsyncSession
from pagestream.errors import (
    ConflictError,
    FencedError,
    InputError,
    OverloadedError,
    PagestreamError,
    SessionClosedError,
    SessionNotFoundError,
    UnavailableError,
)
from pagestream.results import (
    Block,
    Box,
    Cell,
    Delta,
    EngineUsage,
    Page,
    PageInput,
    Receipt,
    ServerInfo,
    SessionInfo,
)
from pagestream.sources import Source
from pagestream.sync import Client, Session

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Block",
    "Box",
    "Cell",
    "Client",
    "ConflictError",
    "Delta",
    "EngineUsage",
    "FencedError",
    "InputError",
    "OverloadedError",
    "Page",
    "PageInput",
    "PagestreamError",
    "Receipt",
    "ServerInfo",
    "Session",
    "SessionClosedError",
    "SessionInfo",
    "SessionNotFoundError",
    "Source",
    "UnavailableError",
]
