"""Takes the place of SGLang's logit processor: ends pages, bans repeats and records confidence.

It runs for each row in each step, while a GPU waits for its edits. `make bench B=step` times it.
"""

from array import array
from collections.abc import Sequence
from typing import Any

import torch
from sglang.srt.plugins.hook_registry import HookType
from sglang.srt.sampling import custom_logit_processor
from sglang.srt.sampling.sampling_params import UNCOMMITTED_OUTPUT_IDS_KEY

from pagestream_engine.sglang.hooks import Hook
from pagestream_engine.sglang.scheduler.guard import LoopGuard, PageGuard
from pagestream_engine.sglang.scheduler.ngrams import banned_tokens
from pagestream_engine.sglang.scheduler.request_state import RequestState, Step, state_of
from pagestream_engine.sglang.transcript import load_tokenizer

Params = dict[str, Any]


def _catch_up(req: Any, state: RequestState, in_flight: Sequence[int]) -> int:
    """Show the guard every token so far, those still in flight too. Returns their count."""
    if state.guard is None:
        kind = LoopGuard if isinstance(state.window.marker, int) else PageGuard
        state.guard = kind(state.window, load_tokenizer(state.window.tokenizer))
    start = state.spliced + state.guard.seen
    for token in (*req.output_ids[start:], *in_flight[max(start - len(req.output_ids), 0) :]):
        state.guard.add(token)
    return state.guard.seen


def _guard(
    req: Any, params: Params, state: RequestState, step: Step, vocab_size: int
) -> tuple[int | None, int | None]:
    """The only token that may come next, or one that may not."""
    guard = state.guard
    assert guard is not None
    if isinstance(guard, PageGuard):
        forced, banned, step.cause = guard.verdict
        return forced, banned
    # To SGLang's guard a page that loops has reached its cap, so it forces a page break or stops.
    capped = params | {"max_page_tokens": 1} if guard.looping else params
    forced, banned = custom_logit_processor._page_guard_action(
        req, capped, eos_id=state.window.eos_token, vocab_size=vocab_size
    ) or (None, None)
    if forced is not None:
        step.cause = "loop" if guard.looping else "cap"
    step.marker_masked = banned == state.window.marker
    return forced, banned


def repeats(req: Any, params: Params, in_flight: Sequence[int]) -> list[int]:
    """List the tokens that the request's n-gram ban forbids now."""
    window = params["window_size"]
    recent: array[int] = req.output_ids[-window:]
    recent.extend(in_flight)
    del recent[:-window]
    return banned_tokens(recent, params["ngram_size"])


def _apply_observed(edits: Any, logits: torch.Tensor) -> torch.Tensor:
    """Edit the logits, and return each row's log probability and own choice from before that.

    SGLang's own log probabilities come after the bans, and are misaligned by a splice.
    """
    # All rows, because picking some would make the host wait for a GPU.
    logprobs = logits.float().log_softmax(-1)
    edits.apply(logits)
    chosen = logprobs.gather(1, logits.argmax(-1, keepdim=True))
    wanted = logprobs.argmax(-1, keepdim=True)
    return torch.cat([chosen, wanted.float()], 1).to("cpu", non_blocking=True)


def process(_processor: Any, logits: torch.Tensor, rows: Sequence[Params]) -> torch.Tensor:
    """Edit a step's logits in place, for the windows that `rows` describe."""
    edits, vocab_size = custom_logit_processor._RowEdits(), logits.shape[-1]
    watched: list[tuple[int, Step]] = []
    for row, params in enumerate(rows):
        req = params["__req__"]
        state = state_of(req)
        assert state is not None
        if req.retraction_count:
            # It was aborted while this step was in flight.
            continue
        state.measure(req.kv)
        in_flight = params.get(UNCOMMITTED_OUTPUT_IDS_KEY) or ()
        step = state.steps[_catch_up(req, state, in_flight)] = Step()
        if state.window.observe:
            watched.append((row, step))
        forced, banned = _guard(req, params, state, step, vocab_size)
        if forced is not None:
            edits.force(row=row, col=forced)
            continue
        forbidden = repeats(req, params, in_flight)
        if banned is not None:
            forbidden.append(banned)
        edits.ban(row=row, cols=forbidden)
    if not watched:
        edits.apply(logits)
        return logits
    observed = _apply_observed(edits, logits)
    for row, step in watched:
        step.observed = observed, row
    return logits


_PROCESSOR = f"{custom_logit_processor.__name__}.DeepseekOCRNoRepeatNGramLogitProcessor"
HOOKS: list[Hook] = [(f"{_PROCESSOR}.__call__", process, HookType.REPLACE)]
