"""Copies a window's pixels into shared memory in a thread.

SGLang does it on its event loop, which also streams every other window's text, and ten pages of
tiles are a third of a gigabyte.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from sglang.srt.managers import mm_utils
from sglang.srt.plugins.hook_registry import HookType

from pagestream_engine.sglang.hooks import Hook

_MANAGER = "sglang.srt.managers.tokenizer_manager"

# By request id: segments that are filled, and that SGLang has not yet taken charge of.
_copied: dict[str, list[Any]] = {}


async def _send(original: Callable[..., Any], manager: Any, request: Any) -> None:
    segments: list[Any] = []
    copy = asyncio.to_thread(mm_utils.wrap_shm_features, request, pending_handles=segments)
    copying = asyncio.create_task(copy)

    def free(_: object) -> None:
        for segment in segments:
            segment.close_and_unlink()

    try:
        await asyncio.shield(copying)
        _copied[request.rid] = segments
        await original(manager, request)
    finally:
        _copied.pop(request.rid, None)
        copying.add_done_callback(free)


def _wrap(original: Callable[..., Any], request: Any, *, pending_handles: Any = None) -> Any:
    if (segments := _copied.get(request.rid)) is None:
        return original(request, pending_handles=pending_handles)
    pending_handles.extend(segments)
    segments.clear()
    return request


HOOKS: list[Hook] = [
    (f"{_MANAGER}.TokenizerManager._send_one_request", _send, HookType.AROUND),
    (f"{_MANAGER}.wrap_shm_features", _wrap, HookType.AROUND),
]
