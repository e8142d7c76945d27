"""The gateway on loopback: in the test's own loop, or as the command."""

import asyncio
import re
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx

from pagestream.web.app import Server
from pagestream.web.gateway import Gateway
from tests.support.absent import absent
from tests.support.processes import ROOT, clean_environment

TOOLS = ROOT / ".cache/web"


def tool(path):
    if not (TOOLS / path).exists():
        absent(f"{path} not found; run tests/client/web/install.sh")
    return TOOLS / path


def http(url):
    limits = httpx.Limits(max_connections=None)
    return httpx.AsyncClient(base_url=url, trust_env=False, timeout=120, limits=limits)


@asynccontextmanager
async def gateway_to(client, **settings):
    """Yields an HTTP client."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(Server(Gateway(client, **settings)).serve_on(listener))
        try:
            async with http(f"http://127.0.0.1:{listener.getsockname()[1]}") as caller:
                yield caller
        finally:
            serving.cancel()
            await asyncio.wait([serving])


@contextmanager
def web_command(*flags, command=(sys.executable, "-m", "pagestream"), cwd=None, **variables):
    """Yields the process, with its `url`."""
    line = [*command, "web", "--no-open", "--listen", "127.0.0.1:0", *flags]
    how = {"stderr": subprocess.PIPE, "text": True, "env": clean_environment(**variables)}
    with subprocess.Popen(line, cwd=cwd, **how) as process:
        try:
            said = ""
            while not (found := re.search(r"serving (\S+)/", said)):
                said += (more := process.stderr.readline())
                assert more, said
            process.url = found[1]
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.said = process.communicate(timeout=30)[1]
