"""Makes a rig's random model behave as a test needs, one request at a time.

A test queues a `Steer` in a file beside the record. The tokenizer's process puts the next one in
the next window's request, and the hooks below obey it in the scheduler's.
"""

import functools
import json
import os
import re
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import ClassVar

from pagestream_engine.sglang.report import WINDOW_PARAMS
from pagestream_engine.sglang.transcript import load_tokenizer
from tests.rig.checkpoint import EOS, PAGE

# For all requests, the oracle's too: the lengths at which v2 wants to end its pages.
PAGE_LENGTHS = "RIG_PAGE_LENGTHS"
_STEER = "rig_steer"
_CROWDED_AT = 8


@dataclass(frozen=True)
class Steer:
    # What the model wants to write, as trained weights would. The guards still decide. The
    # random weights write the rest of a page that has left its script, or outlasted it.
    script: str = ""
    # Failing the script, it wants to stop.
    else_stop: bool = False
    page_cap: int = 0
    max_new_tokens: int = 0
    # Retract the request once it has written this many tokens of its own.
    retract_at: int = 0
    # Wait for so many requests with this steer, and then have the KV pool hold only one of them.
    crowd: int = 0
    stream_interval: int = 1
    # Where to save the prompt's embeddings, and each step's logits and use of the KV pool.
    probe: str = ""
    # "full attention" or "no rotation".
    sabotage: str = ""


def queue(record, *steers):
    record.with_suffix(".steer").write_text(json.dumps([asdict(steer) for steer in steers]))


def apply_next(record, sampling):
    path = record.with_suffix(".steer")
    if not (path.exists() and (steers := json.loads(path.read_text()))):
        return
    path.write_text(json.dumps(steers[1:]))
    steer, params = Steer(**steers[0]), sampling["custom_params"]
    params[_STEER] = steers[0]
    if steer.page_cap:
        params[WINDOW_PARAMS]["page_cap"] = params["max_page_tokens"] = steer.page_cap
        sampling["max_new_tokens"] += steer.page_cap * params[WINDOW_PARAMS]["pages"]
    sampling["stream_interval"] = steer.stream_interval
    sampling["max_new_tokens"] = steer.max_new_tokens or sampling["max_new_tokens"]


def _steer_of(req):
    return Steer(**(req.sampling_params.custom_params or {}).get(_STEER, {}))


class _State:
    """Probes and sabotage are for an engine that has one request."""

    scheduler = None
    sabotage = ""
    embeddings = ()
    steps: ClassVar = defaultdict(dict)


def scheduler():
    return _State.scheduler


def _end_pages(logits, params, ids):
    lengths = json.loads(os.environ[PAGE_LENGTHS])
    marks = [at for at, token in enumerate(ids) if token == PAGE]
    page = params["uocr_doc_page_base"] + len(marks) - 1
    if not marks or len(ids) - marks[-1] > lengths[page % len(lengths)]:
        logits[PAGE] += 200
        logits[EOS] += 100


def _follow(script, logits, state, ids):
    """Compares tokens' names, which have a character for each byte."""
    tokenizer = load_tokenizer(state.window.tokenizer)
    written = "".join(map(tokenizer.id_to_token, ids)).split("<PAGE>")
    if state.window.marker == PAGE and state.window.tail_in:
        written.insert(0, "")
    wanted, so_far = (_pages_of(script, tokenizer)[len(written) - 1 :] or [""])[0], written[-1]
    if wanted.startswith(so_far) and (rest := wanted[len(so_far) :]):
        # Or a merged token would take the stop token's first character, and the rest be spelt.
        rest = rest.partition("<eos>")[0] or rest
        tokens = (tokenizer.token_to_id(rest[:size]) for size in range(10, 0, -1))
        logits[next(token for token in tokens if token is not None)] += 200


@functools.cache
def _pages_of(script, tokenizer):
    return re.split("(?<=<PAGE>)", "".join(tokenizer.encode(script).tokens))


def _before_guards(logits, sampling_info, uncommitted_output_ids=None, **_):
    from pagestream_engine.sglang.scheduler.request_state import state_of

    for row, params in enumerate(sampling_info.custom_params or ()):
        if not params:
            continue
        req = params["__req__"]
        ids = [*req.output_ids, *(uncommitted_output_ids[row] if uncommitted_output_ids else ())]
        if PAGE_LENGTHS in os.environ:
            _end_pages(logits[row], params, ids)
        steer, state = _steer_of(req), state_of(req)
        if steer.probe:
            pool = _State.scheduler.token_to_kv_pool_allocator
            held = pool.size - pool.available_size()
            _State.steps[req.rid][len(ids) - state.spliced] = logits[row].clone(), held
        if steer.script:
            _follow(steer.script, logits[row], state, ids[state.spliced :])
        if steer.else_stop:
            logits[row, EOS] += 100


def _own_tokens(req):
    from pagestream_engine.sglang.scheduler.request_state import state_of

    return len(req.output_ids) - state_of(req).spliced


def _each_iteration(_result, scheduler):
    from sglang.srt.managers.io_struct import ContinueGenerationReqInput, PauseGenerationReqInput

    _State.scheduler = scheduler
    for req in scheduler.waiting_queue:
        _State.sabotage = _steer_of(req).sabotage
    for req in scheduler.running_batch.reqs:
        at = _steer_of(req).retract_at
        if at and at <= _own_tokens(req):
            scheduler.pause_generation(PauseGenerationReqInput(mode="retract"))
            scheduler.continue_generation(ContinueGenerationReqInput())
            return


def _wait_for_the_crowd(_defers, scheduler, running):
    assert not any(req.retraction_count for req in scheduler.waiting_queue), "it would be prefilled"
    crowd = [size for req in scheduler.waiting_queue if (size := _steer_of(req).crowd)]
    has_begun = scheduler.chunked_req or not running.is_empty()
    if crowd and not has_begun and len(crowd) < crowd[0]:
        return True
    # Nobody decodes before all are prefilled.
    return False if crowd else None


def _has_room(_fits, batch, selected_indices=None):
    """SGLang's own retraction then runs, with a step in flight."""
    chosen = batch.reqs if selected_indices is None else [batch.reqs[i] for i in selected_indices]
    crowd = [req for req in chosen if _steer_of(req).crowd]
    if len(crowd) > 1 and _own_tokens(crowd[0]) >= _CROWDED_AT:
        return False
    return None


def _keep_embeddings(_model, _ids, positions, forward_batch, input_embeds=None):
    if input_embeds is not None and forward_batch.forward_mode.is_extend():
        earlier = _State.embeddings if positions[0] else ()
        _State.embeddings = (*earlier, input_embeds.clone())


def _save_probe(_retirer, req, **_):
    import torch

    if steps := _State.steps.pop(req.rid, None):
        logits, held = zip(*(steps[place] for place in range(len(steps))), strict=True)
        probe = {"prompt": _State.embeddings, "logits": torch.stack(logits), "held": held}
        torch.save(probe, _steer_of(req).probe)


def _visible_slots(original, row, prompt, length, window):
    return original(row, prompt, length, length if _State.sabotage == "full attention" else window)


def _rerotate(original, keys, *rest):
    return keys if _State.sabotage == "no rotation" else original(keys, *rest)


_SRT, _OURS = "sglang.srt", "pagestream_engine.sglang"
HOOKS = [
    (
        f"{_SRT}.sampling.custom_logit_processor.apply_custom_logit_processor",
        _before_guards,
        "BEFORE",
    ),
    (f"{_SRT}.managers.scheduler.Scheduler.ingest_requests", _each_iteration, "AFTER"),
    (f"{_SRT}.managers.scheduler.Scheduler._should_defer_prefill", _wait_for_the_crowd, "AFTER"),
    (f"{_SRT}.managers.schedule_batch.ScheduleBatch.check_decode_mem", _has_room, "AFTER"),
    (f"{_SRT}.models.deepseek.DeepseekModel.forward", _keep_embeddings, "BEFORE"),
    (
        f"{_SRT}.managers.scheduler_components.request_retirer.RequestRetirer.release",
        _save_probe,
        "BEFORE",
    ),
    (f"{_OURS}.cpu.attention.visible_slots", _visible_slots, "AROUND"),
    (f"{_OURS}.scheduler.sliding_tail.rerotate", _rerotate, "AROUND"),
]
