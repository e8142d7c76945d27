"""The remote engine, behind the real server, in front of a model server that misbehaves."""

import asyncio
import itertools
import time

import pytest
from aiohttp import web

from pagestream import AsyncClient, Delta
from pagestream_engine.protocol import EngineError
from pagestream_engine.remote.profiles import profile_name
from pagestream_server.scheduler import window_request
from tests.fakes.engine import identities
from tests.fakes.model_server import ModelServer, by_identity, event, identities_of, refusal
from tests.support import pages
from tests.support.engines import in_front_of
from tests.support.processes import ServerProcess
from tests.support.waiting import collect, eventually


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(window_request, "_FIRST_PAUSE", 0.01)
    monkeypatch.setattr(window_request, "_LONGEST_PAUSE", 0.05)


async def read(folder, answer, file=None, engine=(), server=(), **options):
    async with (
        ModelServer(answer, **dict(server)) as model,
        in_front_of(model, folder, engine, retries=0) as app,
    ):
        results = await collect(app.client.read(file or pages.tiny(1), **options))
        await eventually(lambda: not model.in_flight)
    return results, model.requests


async def stream(*events, then=0):
    for data in events:
        yield data
    await asyncio.sleep(then)


def first(fault, times=1):
    calls = itertools.count()
    return lambda body: fault() if next(calls) < times else by_identity(body)


@pytest.mark.parametrize(
    ("model", "profile"),
    [
        ("baidu/Unlimited-OCR-2", "unlimited-ocr-2"),
        ("/models/unlimited_ocr_v2", "unlimited-ocr-2"),
        ("baidu/Unlimited-OCR", "unlimited-ocr"),
        ("unlimited-ocr-20260601", "unlimited-ocr"),
        ("granite-docling:latest", "granite-docling"),
        ("openbmb/MiniCPM-OCR-1.0-gguf", "regions"),
        ("PaddlePaddle/PaddleOCR-VL", "regions"),
        ("zai-org/GLM-OCR", "regions"),
        ("Qwen/Qwen3-VL-8B", "markdown"),
    ],
)
def test_the_name_chooses_the_profile(model, profile):
    assert profile_name(model) == profile


async def test_pages_go_side_by_side_up_to_the_limit_and_come_in_order(tmp_path):
    async def slower_at_first(body):
        [identity] = identities_of(body)
        await asyncio.sleep(1 / identity)
        yield event(f"page {identity}", "stop")

    file, limit = pages.tiff(range(1, 13)), {"max_running": 3}
    async with ModelServer(slower_at_first) as model, in_front_of(model, tmp_path, limit) as app:
        results = await collect(app.client.read(file))
        assert not (await app.client.info()).carries_context
    assert identities(results) == list(range(1, 13))
    assert {(page.engine, page.context) for page in results} == {("remote", "fresh")}
    assert model.most_in_flight == 3


async def test_a_loop_closes_the_stream(tmp_path):
    async def endless(_):
        while True:
            yield event("and the same words come round again, ")
            await asyncio.sleep(0)

    (page,), _ = await read(tmp_path, endless)
    assert (page.status, page.reason) == ("looped", "loop")
    assert len(page.markdown) < 100


async def test_a_finish_for_length_is_truncated(tmp_path):
    (page,), (body,) = await read(
        tmp_path, lambda _: stream(event("half a", "length")), engine={"page_cap": 7}
    )
    assert (page.status, page.markdown, body["max_tokens"]) == ("truncated", "half a", 7)


async def test_log_probabilities_give_confidence(tmp_path):
    events = event("**Sure**", logprob=0), event(" guess", "stop", logprob=-2)
    (page,), _ = await read(tmp_path, lambda _: stream(*events), confidence=True)
    [word] = page.blocks[0].doubtful
    assert (word.text, word.offset, word.confidence) == ("guess", 5, pytest.approx(0.135, abs=1e-3))


async def test_a_server_without_log_probabilities_still_reads(tmp_path, caplog):
    def answer(body):
        return (
            refusal(400, "logprobs is unknown")
            if "logprobs" in body
            else stream(event("a", "stop"))
        )

    (page,), _ = await read(tmp_path, answer, confidence=True)
    assert (page.status, page.blocks[0].confidence) == ("ok", None)
    assert "no confidence" in caplog.text


FAULTS = {
    "busy": lambda: refusal(429, "slow down"),
    "loading": lambda: refusal(503, "loading"),
    "proxy": lambda: web.Response(status=502, text="<html>Bad Gateway</html>"),
    "internal": lambda: refusal(500, "oops"),
    "stops": lambda: stream(event("page 9")),
    "aborts": lambda: stream(event("page 9", "abort")),
    "errs": lambda: stream(event("page 9"), b'data: {"error": {"code": 503}}\n\n'),
    "stalls": lambda: stream(event("page 9"), then=60),
    "never begins": lambda: stream(b": ping\n\n", then=60),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_an_outage_fails_no_page(tmp_path, fault):
    answer = first(FAULTS[fault], times=9 if fault == "internal" else 2)
    (page,), _ = await read(tmp_path, answer, engine={"remote_timeout": 0.2})
    assert (page.status, page.markdown) == ("ok", "page 1")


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


async def test_a_page_that_alone_fails_the_server_does_not_hold_the_others_up(tmp_path):
    def answer(body):
        return refusal(500, "bad image") if identities_of(body) == [2] else by_identity(body)

    results, _ = await read(tmp_path, answer, pages.tiff([1, 2, 3]))
    assert [page.status for page in results] == ["ok", "failed", "ok"]
    assert "bad image" in results[1].detail


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda: refusal(400, "This model's maximum context length is 512"), "not fit the model"),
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


def unlimited(skipped=None):
    def answer(body):
        seen = identities_of(body)
        kept = [n for n in seen if n != skipped or len(seen) == 1]
        return "".join(f"<PAGE><BLOCK>text[1, 2, 3, 4]<FORK>page {n}\n" for n in kept) + "<PAGE>"

    return answer


@pytest.mark.parametrize(("skipped", "sizes"), [(None, [4]), (2, [4, 1, 1, 1, 1])])
async def test_several_pages_go_in_a_request_and_alone_if_one_is_skipped(tmp_path, skipped, sizes):
    server = {"model": "Unlimited-OCR-2", "owner": "sglang"}
    results, sent = await read(tmp_path, unlimited(skipped), pages.tiff([1, 2, 3, 4]), (), server)
    assert identities(results) == [1, 2, 3, 4]
    assert [len(identities_of(body)) for body in sent] == sizes


async def test_unlimited_ocr_on_vllm_gets_the_fields_of_its_recipe(tmp_path):
    server = {"model": "Unlimited-OCR"}
    _, (body,) = await read(tmp_path, lambda _: "text", server=server)
    assert body["messages"][0]["content"][-1]["text"] == "<image>document parsing."
    assert body["vllm_xargs"] == {"ngram_size": 35, "window_size": 128}
    assert (body["skip_special_tokens"], body["temperature"]) == (False, 0)


@pytest.mark.slow
async def test_a_real_process_waits_longer_than_its_watchdog_and_hides_the_key(tmp_path):
    answer = first(lambda: refusal(429, "sesame must wait", **{"Retry-After": "3"}))
    async with ModelServer(answer, key="sesame") as model:
        model.delay = 3
        flags = "--engine", "remote", "--remote-url", model.url, "--model", model.model
        flags += "--engine-timeout", 1, "--no-second-reader"
        key = {"PAGESTREAM_REMOTE_KEY": "sesame"}
        server = ServerProcess(["pagestream_server"], tmp_path, *flags, env=key)
        await asyncio.to_thread(server.start)
        try:
            async with AsyncClient(server.address) as client:
                (page,) = await collect(client.read(pages.tiny(1)))
                (again,) = await collect(client.read(pages.tiny(1)))
            arguments = [" ".join(process.cmdline()) for process in server.family()]
            libraries = [mapped.path for mapped in server.engine().memory_maps()]
        finally:
            server.stop()
    assert (page.markdown, again.cached, len(model.requests)) == ("page 1", True, 2)
    assert "sesame" not in server.log.read_text() + "".join(arguments)
    assert "starting another" not in server.log.read_text()
    assert not any("torch" in path for path in libraries)
