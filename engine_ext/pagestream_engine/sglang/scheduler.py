"""Hooks in SGLang's scheduler: park and restore tails, and report what really happened."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
from sglang.srt.managers.io_struct import RpcReqOutput
from sglang.srt.managers.scheduler_components.output_streamer import SchedulerOutputStreamer
from sglang.srt.models.unlimited_ocr_v2_support.document_reuse import forced_len
from sglang.srt.plugins.hook_registry import HookType

from pagestream_engine.protocol import Usage
from pagestream_engine.sglang import profile
from pagestream_engine.sglang.hooks import Hook, missing_hooks
from pagestream_engine.sglang.parking import Parking
from pagestream_engine.sglang.report import IS_WRITING_RPC, REPORT, USAGE_RPC

_SCHEDULER = "sglang.srt.managers.scheduler.Scheduler"
_REUSE = "sglang.srt.models.unlimited_ocr_v2_support.document_reuse.DocReuse"
_NOTES = "pagestream_notes"


@dataclass
class _Notes:
    """Our record of one request."""

    peak_kv: int = 0
    spliced: bool = False
    sent: int = 0


def _params(req: Any) -> dict[str, Any]:
    return req.sampling_params.custom_params or {}


def _notes(req: Any) -> _Notes:
    notes: _Notes = _params(req).setdefault(_NOTES, _Notes())
    notes.peak_kv = max(notes.peak_kv, req.kv.kv_allocated_len)
    return notes


def _attach_parking(_result: None, scheduler: Any) -> None:
    if scheduler.uocr_runtime is not None:
        reuse = scheduler.uocr_runtime._reuse
        reuse.parking = Parking(scheduler)
        reuse.released_windows = scheduler.uocr_runtime.released


def _park_tail(original: Callable[..., bool], reuse: Any, req: Any) -> bool:
    _notes(req)
    retained = original(reuse, req)
    params = _params(req)
    if retained and params.get(profile.TAIL_OUT):
        document = params["uocr_doc_id"]
        reuse.parking.copy_out(document, params[profile.TAIL_OUT], params[profile.FINGERPRINT])
        waiting = (_params(other).get("uocr_doc_after") for other in reuse.released_windows)
        if req.rid not in waiting:
            reuse.release_doc(document)
    return retained


def _restore_tail(reuse: Any, match: Any) -> None:
    req = match.req
    if req is None or (req.uocr_doc is not None and req.uocr_doc.match is not None):
        return
    params = _params(req)
    if params.get(profile.TAIL_IN) and params["uocr_doc_id"] not in reuse.docs:
        reuse.parking.restore(params["uocr_doc_id"], params[profile.TAIL_IN])


def _note_splice(copied: int, _reuse: Any, req: Any, _length: int, plan: Any) -> None:
    _notes(req).spliced = copied == len(plan.src_slots)


class _ReportingStreamer(SchedulerOutputStreamer):  # type: ignore[misc]
    has_additional_customized_info = True

    def build_additional_customized_info(self, reqs: list[Any]) -> dict[str, list[Any]]:
        return {REPORT: [self._reports(req) for req in reqs]}

    def _reports(self, req: Any) -> list[tuple[int, bool]]:
        """One for each token being sent, because SGLang slices such lists by the token offset."""
        notes, page = _notes(req), self.tree_cache.page_size
        before, notes.sent = notes.sent, req.send_token_offset - forced_len(req)
        kv_tokens = -(-notes.peak_kv // page) * page
        return [(kv_tokens, notes.spliced and not req.retraction_count)] * (notes.sent - before)


def _usage(scheduler: Any) -> Usage:
    slots, rows = scheduler.token_to_kv_pool_allocator, scheduler.req_to_token_pool
    return Usage(
        free_slots=slots.available_size(),
        total_slots=slots.size,
        free_rows=rows.available_size(),
        total_rows=rows.size,
    )


def _answer_rpc(original: Callable[..., Any], scheduler: Any, request: Any) -> Any:
    answer: Usage | bool
    if request.method == USAGE_RPC:
        if missing := missing_hooks():
            return RpcReqOutput(success=False, message=f"no hook on {', '.join(missing)}")
        answer = _usage(scheduler)
    elif request.method == IS_WRITING_RPC:
        answer = scheduler.uocr_runtime._reuse.parking.is_writing(request.parameters["path"])
    else:
        return original(scheduler, request)
    return RpcReqOutput(success=True, message=msgspec.json.encode(answer).decode())


HOOKS: list[Hook] = [
    (f"{_SCHEDULER}.maybe_init_uocr_runtime", _attach_parking, HookType.AFTER),
    (f"{_SCHEDULER}.get_output_streamer_class", lambda _: _ReportingStreamer, HookType.REPLACE),
    (f"{_SCHEDULER}.handle_rpc_request", _answer_rpc, HookType.AROUND),
    (f"{_REUSE}.on_cache_finished_req", _park_tail, HookType.AROUND),
    (f"{_REUSE}.try_match_prefix", _restore_tail, HookType.BEFORE),
    (f"{_REUSE}._splice_text", _note_splice, HookType.AFTER),
]
