"""The worker processes: their channel, their time limits, and jobs that are slow."""

import asyncio
import contextlib
import os

import psutil
import pytest

from pagestream_page.inputs import UnreadableError
from pagestream_server.fair_queue import Requester
from pagestream_server.workers import pool
from pagestream_server.workers.messages import Job
from pagestream_server.workers.process import Handler, Worker
from tests.support.waiting import eventually

WHO = Requester("a")


@pytest.fixture(scope="module")
def one():
    with contextlib.closing(Worker()) as worker:
        yield pool.Pool([worker])


async def test_a_job_calls_back_and_gets_answers(one):
    async def negated(number):
        return -number

    job = Job("heapq:nsmallest", [2, [1, 3, 2], Handler(negated, answers=True)], 60)
    assert await one.run(WHO, job) == [3, 2]


async def test_an_unexpected_error_is_logged_without_its_message(one, caplog):
    with pytest.raises(UnreadableError, match="ValueError"):
        await one.run(WHO, Job("builtins:int", ["a secret"], 60))
    assert "Traceback" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.slow
async def test_the_memory_of_a_page_is_kept_for_the_next_and_given_back_in_a_pause(one):
    worker = psutil.Process(await one.run(WHO, Job("os:getpid", [], 60)))
    before, size = worker.memory_info().rss, 35 << 20
    await one.run(WHO, Job("builtins:exec", [f"b'x' * {size}"], 60))
    assert worker.memory_info().rss > before + size // 2
    await eventually(lambda: worker.memory_info().rss < before + size // 2, 30)


async def test_a_lane_has_its_process_running_while_slow_jobs_take_more(monkeypatch):
    monkeypatch.setattr(pool, "_SLOW_SECONDS", 0.1)
    with contextlib.closing(Worker()) as first, contextlib.closing(Worker()) as second:
        before = set(psutil.Process().children())
        both = pool.Pool([first, second], lanes=1)
        (lane,) = set(psutil.Process().children()) - before
        job = Job("time:sleep", [600], 600)
        stalled = [asyncio.create_task(both.run(WHO, job)) for _ in range(2)]
        await eventually(lambda: len(set(psutil.Process().children()) - before) == 3)
        assert await both.run(Requester("b"), Job("os:getpid", [], 60)) == lane.pid
        for task in stalled:
            task.cancel()
        await asyncio.wait(stalled)


async def test_nothing_waits_for_a_slow_job_which_fails_alone(one, monkeypatch):
    monkeypatch.setattr(pool, "_SLOW_SECONDS", 0.1)
    first = await one.run(WHO, Job("os:getpid", [], 60))
    stalled = asyncio.create_task(one.run(WHO, Job("time:sleep", [600], 600)))
    await asyncio.sleep(0)
    spare = await one.run(WHO, Job("os:getpid", [], 60))
    assert spare not in (first, os.getpid())
    assert not stalled.done()
    stalled.cancel()
    await asyncio.wait([stalled])
    assert not any(map(psutil.pid_exists, (first, spare)))
    with pytest.raises(UnreadableError, match=r"over 0\.2 s"):
        await one.run(WHO, Job("time:sleep", [600], 0.2))
    assert one.jobs == 0


@pytest.mark.slow
@pytest.mark.parametrize("is_slow_yet", [False, True])
async def test_a_short_job_does_not_wait_for_its_tenants_slow_ones(one, monkeypatch, is_slow_yet):
    monkeypatch.setattr(pool, "_SLOW_SECONDS", 0 if is_slow_yet else 600)
    monkeypatch.setattr(pool, "_SHORT_JOB_PATIENCE_SECONDS", 600 if is_slow_yet else 0.1)
    stalled = [asyncio.create_task(one.run(WHO, Job("time:sleep", [600], 600))) for _ in range(3)]
    await eventually(lambda: one.jobs == 3 and bool(one._slow) == is_slow_yet)
    checks = (one.run(WHO, Job("os:getpid", [], 60), is_short=True) for _ in range(3))
    (side,) = set(await asyncio.gather(*checks))
    for task in stalled:
        assert task.cancel()
    await asyncio.wait(stalled)
    assert not psutil.pid_exists(side)
    assert one.jobs == 0
