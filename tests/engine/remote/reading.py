"""Reads pages through the real server, with a mock of a model server behind it."""

import asyncio
import itertools

from tests.fakes.model_server import ModelServer, by_identity
from tests.support import pages
from tests.support.engines import in_front_of
from tests.support.waiting import collect, eventually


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
