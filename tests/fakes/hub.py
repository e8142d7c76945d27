"""Serves some files on loopback as the Hugging Face hub would."""

import hashlib
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer


@asynccontextmanager
async def serving_hub(files):
    async def resolve(request):
        place = request.match_info
        data = files[f"{place['owner']}/{place['name']}/{place['file']}"].read_bytes()
        headers = {"X-Repo-Commit": place["revision"], "ETag": hashlib.sha256(data).hexdigest()}
        return web.Response(body=data, headers=headers)

    app = web.Application()
    app.router.add_get("/{owner}/{name}/resolve/{revision}/{file}", resolve)
    async with TestServer(app) as server:
        yield str(server.make_url("")).rstrip("/")
