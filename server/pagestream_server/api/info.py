"""Describes the server to its clients."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from importlib import metadata

from pagestream.v1 import service_pb2 as pb
from pagestream_engine import catalog
from pagestream_engine.protocol import EngineError
from pagestream_server.api import engines
from pagestream_server.scheduler.backends import Backends
from pagestream_server.scheduler.dispatcher import Dispatcher
from pagestream_server.settings import MIB, Settings

_VERSION = metadata.version("pagestream")
_USAGE_SECONDS = 5


async def server_info(
    backends: Backends, dispatcher: Dispatcher, settings: Settings
) -> pb.GetServerInfoResponse:
    """Report the engine, the limits and the load. An engine that does not answer has no usage."""
    engine = (await engines.started(backends, "")).engine
    info = engine.info
    response = pb.GetServerInfoResponse(
        version=_VERSION,
        engine=info.name,
        engines=[name for name in backends.names if catalog.is_installed(name)],
        model=info.model,
        device=info.device,
        modes=info.modes,
        languages=info.languages,
        carries_context=info.carries,
        limits=pb.Limits(
            max_window=info.max_window,
            max_page_tokens=info.page_cap,
            max_input_bytes=settings.max_input_mib * MIB,
            max_page_pixels=settings.max_page_pixels,
            max_pages=settings.max_pages,
        ),
    )
    if settings.max_ttl:
        response.limits.max_ttl.FromTimedelta(timedelta(seconds=settings.max_ttl))
    response.limits.max_render_time.FromTimedelta(timedelta(seconds=settings.render_timeout))
    with suppress(EngineError, TimeoutError):
        usage = await asyncio.wait_for(engine.usage(), _USAGE_SECONDS)
        response.usage.free_kv_slots = usage.free_slots
        response.usage.total_kv_slots = usage.total_slots
        response.usage.free_rows = usage.free_rows
        response.usage.total_rows = usage.total_rows
    response.active_sessions = dispatcher.active
    return response
