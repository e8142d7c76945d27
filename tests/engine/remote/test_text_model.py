"""The text model for fields, in front of the same faults as the remote engine."""

import pytest

from pagestream_engine.chat.errors import TooLongError
from pagestream_server.errors import TextModelError
from pagestream_server.settings import Settings
from pagestream_server.streams.text_model import TextModel
from tests.engine.remote.reading import stream
from tests.fakes.model_server import event, refusal
from tests.fakes.text_model import text_model


async def ask(*answers):
    """The last answer is given from then on."""
    left = list(answers)
    async with text_model(lambda _: (left.pop(0) if left[1:] else left[0])()) as server:
        model = TextModel(Settings(**server.settings))
        return await model.answer([{"role": "user", "content": '"A lease"'}], {}, 100)


@pytest.mark.parametrize("said", ["Context size has been exceeded.", "context canceled"])
async def test_a_passing_fault_that_speaks_of_a_context_is_not_too_long(said):
    assert await ask(lambda: refusal(500, said), lambda: {"rent": 950}) == {"rent": 950}


async def test_thoughts_before_the_object_are_dropped():
    assert await ask(lambda: '<think>{"rent": 1}?</think> {"rent": 950}') == {"rent": 950}


async def test_an_object_that_is_left_open_is_too_long():
    with pytest.raises(TooLongError, match="without finishing"):
        await ask(lambda: stream(event('{"rent": 9'), event("0") * 31))


async def test_an_object_that_is_closed_is_kept_though_space_runs_on_after_it():
    assert await ask(lambda: stream(event('{"rent": 950}'), event("\n") * 31)) == {"rent": 950}


@pytest.mark.slow
async def test_an_outage_is_reported():
    with pytest.raises(TextModelError, match=r"answers 503 \(loading\); check it"):
        await ask(lambda: refusal(503, "loading"))
