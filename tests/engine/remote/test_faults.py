"""An outage of the model server fails no page, and no answer of its stalls a session."""

import asyncio
import json
import time

import pytest
from aiohttp import web

from pagestream import Delta
from pagestream_engine.protocol import EngineError
from tests.engine.remote.reading import first, read, stream
from tests.fakes.engine import identities
from tests.fakes.model_server import DONE, ModelServer, by_identity, event, identities_of, refusal
from tests.support import pages
from tests.support.engines import in_front_of
from tests.support.waiting import collect, eventually

# As llama.cpp sends it to each busy slot: as a 500, or within a stream that has begun.
CACHE_FULL = {
    "error": {"code": 500, "message": "Context size has been exceeded.", "type": "server_error"}
}


async def endless(data, pause=0):
    while True:
        yield data
        await asyncio.sleep(pause)


def on_page_2(fault):
    return lambda body: fault() if identities_of(body) == [2] else by_identity(body)


FAULTS = {
    "busy": lambda: refusal(429, "slow down"),
    "loading": lambda: refusal(503, "loading"),
    "proxy": lambda: web.Response(status=502, text="<html>Bad Gateway</html>"),
    "internal": lambda: refusal(500, "oops"),
    "canceled": lambda: refusal(500, 'Post "/completion": context canceled'),
    "cache full": lambda: web.json_response(CACHE_FULL, status=500),
    "stops": lambda: stream(),
    "aborts": lambda: stream(event(finish="abort")),
    "errs": lambda: stream(b'data: {"error": {"code": 503}}\n\n'),
    "never begins": lambda: stream(b": ping\n\n", then=60),
    "says nothing": lambda: endless(event(), 0.01),
}


STALLS = "never begins", "says nothing"


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
async def test_an_outage_fails_no_page_however_long_it_lasts(tmp_path, fault):
    """It outlasts the tries that a page gets from a server that is up."""
    is_stall = fault in STALLS
    answer = first(FAULTS[fault], times=5 if is_stall else 10)
    (page,), _ = await read(tmp_path, answer, engine={"remote_timeout": 0.5} if is_stall else {})
    assert (page.status, page.markdown) == ("ok", "page 1")


@pytest.mark.parametrize(
    "ending", [b"", event(finish="abort"), b'data: {"error": {"code": 503}}\n']
)
async def test_an_answer_that_breaks_off_once_is_asked_for_again(tmp_path, ending):
    (page,), _ = await read(tmp_path, first(lambda: stream(event("page 9"), ending)))
    assert (page.status, page.markdown) == ("ok", "page 1")


async def test_a_stream_that_twice_ends_unfinished_is_truncated_and_keeps_its_text(tmp_path):
    """Ollama ends a stream so after 31 equal tokens: with no finish reason and no [DONE]."""
    answer = on_page_2(lambda: stream(event("Contents"), event(" .") * 31))
    results, sent = await read(tmp_path, answer, pages.tiff([1, 2, 3]))
    assert [page.status for page in results] == ["ok", "truncated", "ok"]
    assert results[1].markdown == "Contents" + " ." * 31
    assert "without finishing" in results[1].detail
    assert list(map(identities_of, sent)).count([2]) == 2


async def test_done_with_no_finish_reason_is_truncated(tmp_path):
    (page,), _ = await read(tmp_path, lambda _: stream(event("half a"), DONE))
    assert (page.status, page.markdown) == ("truncated", "half a")
    assert "without saying that it was whole" in page.detail


@pytest.mark.slow
async def test_a_page_that_always_stalls_is_truncated_and_keeps_its_text(tmp_path):
    answer = on_page_2(lambda: stream(event("half a"), then=60))
    (page,), _ = await read(tmp_path, answer, pages.tiny(2), {"remote_timeout": 0.5})
    assert (page.status, page.markdown) == ("truncated", "half a")
    assert page.detail == "the model server wrote nothing for 0.5 s"


@pytest.mark.slow
async def test_a_line_with_no_end_fails_its_page(tmp_path):
    (page,), _ = await read(tmp_path, lambda _: endless(b"x" * (1 << 20)))
    assert (page.status, "a line of over 8 MiB" in page.detail) == ("failed", True)


async def test_long_pieces_count_as_several_tokens_towards_the_cap(tmp_path):
    events = [event(letter * 300) for letter in "abcde"]
    (page,), _ = await read(tmp_path, lambda _: stream(*events), engine={"page_cap": 25})
    assert (page.status, len(page.raw)) == ("truncated", 900)


@pytest.mark.slow
@pytest.mark.parametrize("has_begun", [False, True])
async def test_pages_that_overfill_a_shared_cache_together_are_sent_again_alone(
    tmp_path, has_begun
):
    crowded = asyncio.Event()
    overfull, company = [], []

    async def midway():
        yield event("page 9")
        await crowded.wait()
        yield f"data: {json.dumps(CACHE_FULL)}\n\n".encode()

    def answer(body):
        seen = identities_of(body)
        if not seen or seen in overfull:
            company.append(model.in_flight)
            return by_identity(body)
        overfull.append(seen)
        if len(overfull) == 3:
            crowded.set()
        return midway() if has_begun else web.json_response(CACHE_FULL, status=500)

    async with ModelServer(answer) as model, in_front_of(model, tmp_path, retries=0) as app:
        model.delay = 0.02
        results = await collect(app.client.read(pages.tiff([1, 2, 3])))
    assert (identities(results), {page.status for page in results}) == ([1, 2, 3], {"ok"})
    assert set(company) == {0}


async def test_retry_after_is_kept_to(tmp_path):
    times, fault = [], first(lambda: refusal(429, "later", **{"Retry-After": "1"}))
    await read(tmp_path, lambda body: times.append(time.monotonic()) or fault(body))
    assert times[1] - times[0] >= 1


async def test_a_request_in_the_servers_queue_is_not_taken_for_a_stall(tmp_path):
    one_at_a_time = asyncio.Lock()

    async def answer(body):
        async with one_at_a_time:
            for _ in range(4):
                yield event(" ")
                await asyncio.sleep(0.1)
            yield event(by_identity(body), "stop")

    results, sent = await read(tmp_path, answer, pages.tiff([1, 2, 3, 4]), {"remote_timeout": 0.9})
    assert (identities(results), len(sent)) == ([1, 2, 3, 4], 4)


async def test_text_that_was_broken_off_is_withdrawn(tmp_path):
    answer = first(lambda: stream(event("wrong"), then=0.3))
    async with ModelServer(answer) as model, in_front_of(model, tmp_path) as app:
        session = await app.client.open()
        events = asyncio.create_task(collect(session.events()))
        await session.push(pages.tiny(1))
        await session.finish()
        deltas = [(e.attempt, e.offset, e.text) for e in await events if isinstance(e, Delta)]
    assert deltas[0] == (1, 0, "wrong")
    assert deltas[1:] in ([], [(2, 0, "page 1")])


async def test_a_server_that_goes_and_comes_back_loses_no_page_and_the_session_says_why(tmp_path):
    model = ModelServer()
    model.delay = 0.1
    async with model:
        pass
    # It is down at the start, too.
    async with in_front_of(model, tmp_path, {"max_running": 4}) as app:
        session = await app.client.open()
        await session.push(pages.tiff(range(1, 51)))
        await session.finish()

        async def waiting():
            return "model server" in (await session.status()).waiting

        await eventually(waiting)
        async with model:
            await eventually(lambda: len(model.requests) > 20)
        await eventually(waiting)
        async with model:
            results = await collect(session.pages())
        assert (await session.status()).waiting == ""
    assert identities(results) == list(range(1, 51))
    assert {page.status for page in results} == {"ok"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("internal", "500 (oops)"),
        ("proxy", "Bad Gateway"),
        ("canceled", "answers 500"),
        ("cache full", "--ctx-size"),
        ("stops", "without finishing"),
        ("aborts", "aborted"),
        ("busy", "slow down"),
    ],
)
async def test_a_page_that_alone_fails_the_server_does_not_hold_the_others_up(
    tmp_path, fault, cause
):
    results, _ = await read(tmp_path, on_page_2(FAULTS[fault]), pages.tiff([1, 2, 3]))
    assert [page.status for page in results] == ["ok", "failed", "ok"]
    assert cause in results[1].detail


@pytest.mark.slow
async def test_a_server_that_refuses_requests_with_no_image_counts_as_up(tmp_path):
    def answer(body):
        return refusal(500, "bad image") if identities_of(body) else refusal(400, "no image")

    (page,), _ = await read(tmp_path, answer)
    assert (page.status, "bad image" in page.detail) == ("failed", True)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda: refusal(400, "This model's maximum context length is 512"), "not fit the model"),
        (lambda: refusal(400, "bad image"), "400 (bad image)"),
        (lambda: stream(b'data: {"choices": [{"delta": {"content": "\xff"}}]}\n'), "OpenAI's API"),
        (lambda: refusal(401, "sesame is wrong"), "check PAGESTREAM_REMOTE_KEY"),
        (lambda: refusal(404, "no model for sesame"), "check --remote-url and --model"),
        (lambda: web.Response(status=307, headers={"Location": "/elsewhere"}), "with 307"),
        (lambda: web.Response(text="<html>"), "does not stream"),
        (lambda: stream(b"data: nonsense\n\n"), "as OpenAI's API does"),
        (lambda: stream(event("<loc_1><loc_2><loc_3><loc_4>Hi", "stop")), "with --special"),
    ],
)
async def test_a_refusal_names_its_cause_and_never_the_key(tmp_path, monkeypatch, answer, cause):
    monkeypatch.setenv("PAGESTREAM_REMOTE_KEY", "sesame\n")
    server = {"key": "sesame", "model": "granite-docling"}
    (page,), _ = await read(tmp_path, lambda _: answer(), server=server)
    assert (page.status, page.reason) == ("failed", "engine")
    assert cause in page.detail
    assert "sesame" not in page.detail


@pytest.mark.parametrize(
    ("key", "name", "cause"),
    [("wrong", "some-vlm", "refused the key"), ("right", "other", "it has some-vlm")],
)
async def test_a_wrong_key_or_model_stops_the_start(tmp_path, monkeypatch, key, name, cause):
    monkeypatch.setenv("PAGESTREAM_REMOTE_KEY", key)
    async with ModelServer(key="right") as model:
        with pytest.raises(EngineError, match=cause):
            await in_front_of(model, tmp_path, {"model": name}).__aenter__()
