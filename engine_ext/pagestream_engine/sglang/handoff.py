"""Puts a window's tensors into shared memory, one at a time and in a thread.

SGLang does it on its event loop, which also streams every other window's text. It also holds all
the tensors beforehand, and those of ten pages can take a third of a gigabyte.
"""

import asyncio
from collections.abc import Callable, Iterable
from multiprocessing import resource_tracker
from typing import Any

import torch
from sglang.srt.managers import mm_utils
from sglang.srt.plugins.hook_registry import HookType
from sglang.srt.utils.stale_shm_cleanup import make_shm_name

from pagestream_engine.child import SHARED_MEMORY
from pagestream_engine.sglang.hooks import Hook

_MANAGER = "sglang.srt.managers.tokenizer_manager"

# By request id: segments that are filled, and that SGLang has not yet taken charge of.
_copied: dict[str, list[Any]] = {}


def share(items: Iterable[Any], segments: list[Any]) -> None:
    """Make the tensors that `model_inputs` left as functions, and add their `segments`."""
    for item in items:
        item.feature = mm_utils._wrap_shm_or_inline(item.feature(), item.hash, segments)
        data = item.model_specific_data
        if callable(data["images_crop"]):
            data["images_crop"] = mm_utils._wrap_shm_or_inline(
                data["images_crop"](), None, segments
            )


def _prepare(request: Any, segments: list[Any]) -> None:
    share(request.mm_inputs.mm_items, segments)
    mm_utils.wrap_shm_features(request, pending_handles=segments)


async def _send(original: Callable[..., Any], manager: Any, request: Any) -> None:
    segments: list[Any] = []
    copying = asyncio.create_task(asyncio.to_thread(_prepare, request, segments))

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


def _create_segment(pointer: Any, tensor: torch.Tensor, _size: int) -> None:
    """Write a segment as a file. SGLang clears one and then maps it, in twice the time."""
    pointer.shm_name = make_shm_name("mm")
    path = SHARED_MEMORY / pointer.shm_name
    path.touch(0o600, exist_ok=False)
    try:
        path.write_bytes(tensor.view(torch.uint8).numpy().data)
    except BaseException:
        path.unlink()
        raise
    resource_tracker.register(f"/{path.name}", "shared_memory")


HOOKS: list[Hook] = [
    (f"{_MANAGER}.TokenizerManager._send_one_request", _send, HookType.AROUND),
    (f"{_MANAGER}.wrap_shm_features", _wrap, HookType.AROUND),
    (
        f"{mm_utils.__name__}.ShmPointerMMData._create_posix_segment",
        _create_segment,
        HookType.REPLACE,
    ),
]
