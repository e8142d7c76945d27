"""A model is told not to think, and any thoughts that it has all the same are not page text."""

import asyncio
import itertools

import pytest

from pagestream import Delta
from pagestream_engine.chat import model as chat_model
from pagestream_engine.chat.pieces import Piece
from pagestream_engine.chat.thoughts import ThoughtFilter
from tests.engine.remote.reading import read, stream
from tests.fakes.model_server import ModelServer, event, refusal
from tests.support import pages
from tests.support.engines import in_front_of
from tests.support.waiting import collect

THOUGHTS = [f"step {letter}, " for letter in "abcdefghijklmnopqrst"]
# The events in which each server sends them. Every token of a thought is a wild guess.
STYLES = {
    "Ollama, or vLLM's parser": [event(logprob=-9, reasoning=one) for one in THOUGHTS],
    "llama.cpp, or SGLang's": [event(logprob=-9, reasoning_content=one) for one in THOUGHTS],
    "both tags": [event(one, logprob=-9) for one in ("<think>", *THOUGHTS, "</think>")],
    "the closing tag": [event(one, logprob=-9) for one in (*THOUGHTS, "</think>")],
}


@pytest.mark.parametrize(
    ("answer", "is_opened", "text"),
    [
        ("<think>Hm.</think>\n\nDear Sir", False, "Dear Sir"),
        ("\n<think>\n\n</think>Write </think> last", False, "Write </think> last"),
        ("Hm.</think> Write </think> last", True, "Write </think> last"),
        ("Write <think>a</think> last", False, "Write <think>a</think> last"),
        ("<thin>", False, "<thin>"),
        ("<", False, "<"),
        ("Dear Sir", True, "Dear Sir"),
        ("<think>Hm.", False, ""),
    ],
)
def test_the_text_does_not_depend_on_how_the_answer_is_cut(answer, is_opened, text):
    for cuts in itertools.combinations_with_replacement(range(len(answer) + 1), 2):
        thoughts, passed = ThoughtFilter(is_opened), []
        for start, end in itertools.pairwise([0, *cuts, None]):
            passed += thoughts.add(Piece(answer[start:end]))
        assert "".join(piece.text for piece in passed + thoughts.end(is_whole=True)) == text


@pytest.mark.parametrize("cap", [pytest.param(None, marks=pytest.mark.slow), 5])
@pytest.mark.parametrize("style", STYLES)
async def test_thoughts_are_not_kept_streamed_counted_or_given_to_a_word(tmp_path, style, cap):
    def answer(body):
        events = [*STYLES[style], event("\n\n", logprob=-9), event("Dear", logprob=0)]
        room = body.get("max_tokens", len(events))
        return stream(*events[:room], event(finish="stop" if room >= len(events) else "length"))

    async with ModelServer(answer) as model, in_front_of(model, tmp_path, {"page_cap": cap}) as app:
        if style == "the closing tag":
            model.reply = "They want OK.</think>OK"
        session = await app.client.open(confidence=True)
        events = asyncio.create_task(collect(session.events()))
        await session.push(pages.tiny(1))
        await session.finish()
        [page] = await collect(session.pages())
        deltas = [one for one in await events if isinstance(one, Delta)]
    assert (page.status, page.raw, page.blocks[0].confidence) == ("ok", "Dear", 1)
    assert "".join(one.text for one in deltas if one.attempt == page.attempt) in ("", "Dear")


async def test_a_page_that_prints_the_closing_tag_keeps_its_text(tmp_path):
    (page,), sent = await read(tmp_path, lambda _: "Thoughts end with </think> in Qwen.")
    assert (page.status, page.raw, len(sent)) == ("ok", "Thoughts end with </think> in Qwen.", 1)
    assert page.markdown.startswith("Thoughts end with")


async def test_thoughts_with_no_end_fail_the_page(tmp_path, monkeypatch):
    async def endless(_):
        while True:
            yield event(reasoning="Wait, ")
            await asyncio.sleep(0)

    monkeypatch.setattr(chat_model, "_MOST_THOUGHTS", 100)
    (page,), _ = await read(tmp_path, endless)
    assert (page.status, page.raw, "thought for 100 tokens" in page.detail) == ("failed", "", True)


async def test_thinking_is_turned_off_in_each_servers_way(tmp_path):
    _, (body,) = await read(tmp_path, lambda _: "text")
    assert body["reasoning_effort"] == "none"
    assert body["chat_template_kwargs"] == {"enable_thinking": False}


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ("reasoning_effort", "{'loc': ('body', 'reasoning_effort'), 'msg': 'Input should be low'}"),
        ("reasoning_effort", "Harmony does not support reasoning effort none"),
        ("chat_template_kwargs", "Unrecognized request argument supplied: chat_template_kwargs"),
        ("chat_template_kwargs", "Bad request"),
    ],
)
async def test_a_field_that_the_server_refuses_is_left_out_from_then_on(tmp_path, field, said):
    def answer(body):
        return refusal(400, said) if field in body else "text"

    results, sent = await read(tmp_path, answer, pages.tiff([1, 2]), {"max_running": 1})
    assert [page.status for page in results] == ["ok", "ok"]
    assert [sent[0].keys() - body.keys() for body in sent[1:]] == [{field}] * 2


async def test_a_refused_page_does_not_turn_thinking_on_for_the_next(tmp_path):
    model = ModelServer(lambda _: refusal(400, "bad image"))
    async with model, in_front_of(model, tmp_path, retries=0) as app:
        await collect(app.client.read(pages.tiny(1)))
        model.answer = lambda _: "text"
        await collect(app.client.read(pages.tiny(2)))
    assert {"reasoning_effort", "chat_template_kwargs"} <= model.requests[-1].keys()
