"""The remote engine, behind the real server, in front of a mock of a model server."""

import asyncio

import pytest

from pagestream import AsyncClient
from pagestream_engine.remote.profiles import profile_name
from tests.engine.remote.reading import first, read, stream
from tests.fakes.engine import identities
from tests.fakes.model_server import ModelServer, event, identities_of, refusal
from tests.support import pages
from tests.support.engines import in_front_of
from tests.support.processes import ServerProcess
from tests.support.waiting import collect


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
    # Unchecked text is not cached.
    assert (page.markdown, again.markdown, again.cached) == ("page 1", "page 1", False)
    assert "sesame" not in server.log.read_text() + "".join(arguments)
    assert "starting another" not in server.log.read_text()
    assert not any("torch" in path for path in libraries)
