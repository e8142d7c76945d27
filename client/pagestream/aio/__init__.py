"""Provides the SDK for asyncio. `pagestream.sync` wraps it for blocking code."""

from pagestream.aio.client import AsyncClient
from pagestream.aio.session import AsyncSession

__all__ = ["AsyncClient", "AsyncSession"]
