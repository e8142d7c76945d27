"""Moves tails between SGLang's KV pool and files. Runs in the scheduler's process."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from sglang.srt.managers.req import ReqKvInfo
from sglang.srt.models.unlimited_ocr_v2_support.document_reuse import DocEntry
from sglang.srt.models.unlimited_ocr_v2_support.retained_window import RetainedWindow

from pagestream_engine.sglang import tail_file
from pagestream_engine.sglang.tail_file import BadTailError, Tail

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Copy:
    """A tail on its way to a file. On a GPU its tensors are valid once `copied` has happened."""

    tail: Tail
    copied: torch.cuda.Event | None

    def wait(self) -> Tail:
        if self.copied is not None:
            self.copied.synchronize()
        return self.tail


class Parking:
    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self._reuse = scheduler.uocr_runtime._reuse
        self._cache = self._reuse._cache
        backend = self._reuse._backend
        pool, layers = backend.kv_pool, range(backend.num_layers)
        self._buffers: dict[str, list[torch.Tensor]] = {
            "keys": [pool.get_key_buffer(layer) for layer in layers],
            "values": [pool.get_value_buffer(layer) for layer in layers],
            "index_keys": [pool.get_index_k_buffer(layer) for layer in layers],
        }
        self._rows: torch.Tensor = self._cache.req_to_token_pool.req_to_token
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="tail-writer")
        self._unwritten: dict[str, _Copy] = {}

    def is_writing(self, path: str) -> bool:
        return path in self._unwritten

    def copy_out(self, document: str, path: str, fingerprint: str) -> None:
        """Start copying a retained tail to `path`. Its slots may be freed once this returns."""
        entry = self._reuse.docs[document]
        ranges = entry.kept or [(0, entry.holder.kv.kv_allocated_len)]
        row = self._rows[entry.holder.kv.req_pool_idx]
        self._scheduler.wait_for_launched_forward()
        slots = torch.cat([row[start:end] for start, end in ranges]).long()
        tensors = {
            # From a GPU this lands in pinned memory, without blocking the scheduler.
            name: torch.stack([layer[slots] for layer in layers]).to("cpu", non_blocking=True)
            for name, layers in self._buffers.items()
        }
        copied = None
        if slots.is_cuda:
            copied = torch.cuda.Event()
            copied.record()
        tensors["ranges"] = torch.tensor(ranges, dtype=torch.int64)
        tensors["input_ids"] = torch.tensor(entry.input_ids, dtype=torch.int64)
        tensors["output_ids"] = torch.tensor(entry.output_ids, dtype=torch.int64)
        copy = _Copy(Tail(tensors, fingerprint, entry.next_page, entry.lookahead), copied)
        self._unwritten[path] = copy
        self._writer.submit(self._write, path, copy)

    def _write(self, path: str, copy: _Copy) -> None:
        try:
            tail_file.write(path, copy.wait())
        except Exception as error:
            log.error("cannot write a tail to %s: %s", path, error)
        finally:
            del self._unwritten[path]

    def restore(self, document: str, path: str) -> None:
        """Put a tail back as if SGLang had retained it. On failure SGLang finds none."""
        try:
            copy = self._unwritten.get(path)
            tail = copy.wait() if copy else tail_file.read(path)
        except BadTailError as error:
            log.error("cannot restore a tail: %s", error)
            return
        ranges = [(start, end) for start, end in tail.tensors["ranges"].tolist()]
        count = sum(end - start for start, end in ranges)
        storage, page = self._reuse._storage(), self._cache.page_size
        rows = storage.take_rows(1)
        if rows is None:
            return
        # Ranges start on a KV page, and only the last can end inside one.
        slots = self._cache.token_to_kv_pool_allocator.alloc(-(-count // page) * page)
        if slots is None:
            storage.release_rows(rows)
            return
        slots = slots[:count].long()
        # The forward in flight may still be using slots that were freed a moment ago.
        self._scheduler.wait_for_launched_forward()
        positions = torch.cat([torch.arange(start, end) for start, end in ranges])
        self._rows[rows[0], positions.to(slots.device)] = slots.to(self._rows.dtype)
        for name, layers in self._buffers.items():
            for layer, saved in zip(layers, tail.tensors[name].to(slots.device), strict=True):
                layer[slots] = saved
        holder = RetainedWindow(kv=ReqKvInfo(req_pool_idx=rows[0]))
        holder.kv.set_row_len(ranges[-1][1])
        storage.hold_row(holder)
        self._reuse.docs[document] = DocEntry(
            holder=holder,
            input_ids=tail.tensors["input_ids"].tolist(),
            output_ids=tail.tensors["output_ids"].tolist(),
            next_page=tail.next_page,
            kept=ranges,
            lookahead=tail.lookahead,
        )
