"""Hooks into SGLang's scheduler to offload and restore tails, and report what really happened."""

from collections.abc import Callable
from typing import Any

import msgspec
from sglang.srt.managers.io_struct import RpcReqOutput, TokenizedGenerateReqInput
from sglang.srt.managers.req_types import FINISH_MATCHED_TOKEN
from sglang.srt.managers.scheduler_components.output_streamer import SchedulerOutputStreamer
from sglang.srt.models.unlimited_ocr_v2_support.document_reuse import forced_len
from sglang.srt.plugins.hook_registry import HookType

from pagestream_engine import tracebacks
from pagestream_engine.protocol import Usage
from pagestream_engine.sglang.hooks import Hook, missing_hooks
from pagestream_engine.sglang.report import IS_WRITING_RPC, REPORT, USAGE_RPC, Cause
from pagestream_engine.sglang.scheduler.request_state import RequestState, state_of
from pagestream_engine.sglang.scheduler.sliding_tail import SlidingTail
from pagestream_engine.sglang.scheduler.tail_offload import TailOffload
from pagestream_engine.sglang.scheduler.tail_writer import TailWriter

_SCHEDULER = "sglang.srt.managers.scheduler.Scheduler"
_RETIRER = "sglang.srt.managers.scheduler_components.request_retirer.RequestRetirer"
_REUSE = "sglang.srt.models.unlimited_ocr_v2_support.document_reuse.DocReuse"
_RECEIVER = "sglang.srt.managers.scheduler_components.request_receiver.SchedulerRequestReceiver"

# A process has one scheduler.
_writer: TailWriter


def _attach(_result: None, scheduler: Any) -> None:
    global _writer
    _writer = TailWriter(on_gpu=scheduler.device != "cpu")
    # The tree cache is what the scheduler and its retirer both hold.
    scheduler.tree_cache.sliding_tail = None
    if scheduler.uocr_runtime is None:
        scheduler.tree_cache.sliding_tail = SlidingTail(scheduler, _writer)
    else:
        reuse = scheduler.uocr_runtime._reuse
        reuse.offload = TailOffload(scheduler, _writer)
        reuse.released_windows = scheduler.uocr_runtime.released


def _load_tails(_result: None, _receiver: Any, messages: list[Any] | None) -> None:
    """For v2, SGLang calls this in a thread, before the scheduler's loop sees the requests."""
    for message in messages or ():
        state = state_of(message) if isinstance(message, TokenizedGenerateReqInput) else None
        # The tail of a window that was sent early is still to come, and will stay on the device.
        if state and state.window.tail_in and _writer.has(state.window.tail_in):
            state.tail = _writer.read(state.window.tail_in)


# v1, whose tails are ours from end to end.


def _save_sliding_tail(retirer: Any, req: Any, **_: Any) -> None:
    sliding, state = retirer.tree_cache.sliding_tail, state_of(req)
    stopped = isinstance(req.finished_reason, FINISH_MATCHED_TOKEN) and req.kv.holds_kv
    if sliding and state and state.window.tail_out and stopped and _is_intact(req, state):
        sliding.copy_out(req, state)


def _splice_sliding_tail(_result: Any, scheduler: Any, batch: Any, *_: Any, **__: Any) -> None:
    if scheduler.tree_cache.sliding_tail and batch.forward_mode.is_extend():
        scheduler.tree_cache.sliding_tail.splice(batch)


# v2, whose tails SGLang retains and splices.


def _offload_tail(original: Callable[..., bool], reuse: Any, req: Any) -> bool:
    state = state_of(req)
    retained = original(reuse, req)
    if retained and state and state.window.tail_out:
        document = req.sampling_params.custom_params["uocr_doc_id"]
        if _is_intact(req, state):
            reuse.offload.copy_out(document, state.window.tail_out, state.window.fingerprint)
        waiting = (other.sampling_params.custom_params for other in reuse.released_windows)
        if all(params.get("uocr_doc_after") != req.rid for params in waiting):
            reuse.release_doc(document)
    return retained


def _restore_tail(reuse: Any, match: Any) -> None:
    req = match.req
    if req is None or (req.uocr_doc is not None and req.uocr_doc.match is not None):
        return
    if (state := state_of(req)) and state.window.tail_in:
        document = req.sampling_params.custom_params["uocr_doc_id"]
        if document not in reuse.docs and (
            tail := state.tail or _writer.read(state.window.tail_in)
        ):
            reuse.offload.restore(document, tail)
        state.tail = None


def _record_splice(copied: int, _reuse: Any, req: Any, _length: int, plan: Any) -> None:
    if state := state_of(req):
        state.carried = copied == len(plan.src_slots)
        # SGLang does not send these ids.
        state.spliced = state.reported = forced_len(req)


def _end_retracted(_is_resumable: bool, _retirer: Any, req: Any, **_: Any) -> bool | None:
    """Have SGLang abort a retracted window, with status 503, instead of prefilling it again."""
    return False if state_of(req) else None


def _is_intact(req: Any, state: RequestState) -> bool:
    """A step that was in flight when its request was retracted may still be reported."""
    return not req.retraction_count and (state.carried or not state.window.tail_in)


class _ReportingStreamer(SchedulerOutputStreamer):  # type: ignore[misc]
    has_additional_customized_info = True

    def build_additional_customized_info(self, reqs: list[Any]) -> dict[str, list[Any]]:
        return {REPORT: [self._reports(req) for req in reqs]}

    def _reports(self, req: Any) -> list[tuple[int, bool, Cause, float | None]]:
        """One for each token being sent, because SGLang slices such lists by the token offset."""
        if (state := state_of(req)) is None:
            return []
        page = self.tree_cache.page_size
        kv_tokens, intact = -(-state.peak_kv // page) * page, _is_intact(req, state)
        before, state.reported = state.reported, req.send_token_offset
        places = range(before - state.spliced, state.reported - state.spliced)
        return [(kv_tokens, intact, *state.explain(place)) for place in places]


def _usage(scheduler: Any) -> Usage:
    slots, rows = scheduler.token_to_kv_pool_allocator, scheduler.req_to_token_pool
    return Usage(
        free_slots=slots.available_size(),
        total_slots=slots.size,
        free_rows=rows.available_size(),
        total_rows=rows.size,
    )


def fault(scheduler: Any) -> str:
    """Explain why this scheduler would silently write wrong text. Empty if it would not."""
    if missing := missing_hooks():
        return f"no hook on {', '.join(missing)}"
    backend = scheduler.tp_worker.model_runner.attn_backend
    slides = all(getattr(backend, name, False) for name in ("has_swa", "is_prefill_aware_swa"))
    if scheduler.uocr_runtime is None and not slides:
        return f"the attention backend {type(backend).__name__} does not compute R-SWA"
    if scheduler.uocr_runtime is not None and not backend.image_bucket_constraint:
        # Its decode graphs would need the buffers that `memory_hooks` does away with.
        return "the model's config.json lacks image_bucket_constraint"
    return ""


def _answer_rpc(original: Callable[..., Any], scheduler: Any, request: Any) -> Any:
    answer: Usage | bool
    if request.method == USAGE_RPC:
        if why := fault(scheduler):
            return RpcReqOutput(success=False, message=why)
        # It is first asked as it warms up: after the errors of a start, and before any document.
        tracebacks.withhold_messages()
        answer = _usage(scheduler)
    elif request.method == IS_WRITING_RPC:
        answer = _writer.is_writing(request.parameters["path"])
    else:
        return original(scheduler, request)
    return RpcReqOutput(success=True, message=msgspec.json.encode(answer).decode())


HOOKS: list[Hook] = [
    (f"{_SCHEDULER}.maybe_init_uocr_runtime", _attach, HookType.AFTER),
    (f"{_SCHEDULER}.get_output_streamer_class", lambda _: _ReportingStreamer, HookType.REPLACE),
    (f"{_SCHEDULER}.handle_rpc_request", _answer_rpc, HookType.AROUND),
    (f"{_SCHEDULER}.run_batch", _splice_sliding_tail, HookType.AFTER),
    (f"{_RECEIVER}._finalize_shm_features", _load_tails, HookType.AFTER),
    (f"{_RETIRER}.release", _save_sliding_tail, HookType.BEFORE),
    (f"{_RETIRER}.retract", _end_retracted, HookType.AFTER),
    (f"{_REUSE}.on_cache_finished_req", _offload_tail, HookType.AROUND),
    (f"{_REUSE}.try_match_prefix", _restore_tail, HookType.BEFORE),
    (f"{_REUSE}._splice_text", _record_splice, HookType.AFTER),
]
