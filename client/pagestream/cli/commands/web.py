"""Defines `pagestream web`, which serves the HTTP API and the browser app."""

import asyncio
import ipaddress
import socket
import threading
import webbrowser
from contextlib import AsyncExitStack, suppress

import click

from pagestream.aio import AsyncClient
from pagestream.cli import flags, library
from pagestream.cli.output.screen import say
from pagestream.cli.running import Run, command
from pagestream.errors import PagestreamError, UnauthenticatedError

# macOS reports no limit on open files, but refuses much more than this.
_OPEN_FILES = 10_000


def _listener(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16):
        raise click.UsageError(f"cannot listen on {address!r}; give --listen as HOST:PORT")
    try:
        family, *_, place = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(place, family=family, backlog=1024)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise PagestreamError(f"cannot listen on {address} ({cause}); change --listen") from None


def _allow_open_files() -> None:
    """Raise the limit on open files where it can be, since each file of a form takes one."""
    with suppress(ModuleNotFoundError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


async def _needs_tokens(client: AsyncClient) -> bool:
    try:
        await client.info()
    except UnauthenticatedError:
        return True
    return False


@click.command()
@flags.flag("--listen", metavar="HOST:PORT", default="127.0.0.1:8050", help="Where to serve.")
@flags.flag("--no-open", is_flag=True, help="Do not open a browser.")
@flags.flag("--allow-host", multiple=True, metavar="NAME", help="A name that it is reached by.")
@flags.flag("--insecure", is_flag=True, help="Allow anyone in, even beyond loopback.")
@flags.language
@flags.engine
@flags.model
@flags.address
@flags.flag("--patience", type=flags.seconds, default=15, help="Seconds to wait out an outage.")
@command
async def web(
    run: Run,
    listen: str,
    no_open: bool,
    allow_host: tuple[str, ...],
    insecure: bool,
    language: str | None,
    model: str | None,
    **_engine: str | None,
) -> None:
    """Serve the browser app and the HTTP API, for your library or for --server."""
    run.check_model()
    try:
        from pagestream.web.app import Server
        from pagestream.web.gateway import Gateway
    except ModuleNotFoundError as error:
        raise PagestreamError(
            f"this install has no {error.name}; install Pagestream with its `web` extra"
        ) from None
    _allow_open_files()
    async with AsyncExitStack() as stack:
        host, port = (listener := stack.enter_context(_listener(listen))).getsockname()[:2]
        is_local = ipaddress.ip_address(host).is_loopback
        client = await stack.enter_async_context(run.connect(own=True, model=model))
        if run.uses_library(own=True):
            await stack.enter_async_context(library.reading_on())
        needs_tokens = await _needs_tokens(client)
        if needs_tokens and run.token:
            await client.info()
        if not (is_local or needs_tokens or insecure):
            raise PagestreamError(
                f"anyone who reaches {listen} could read every document; give a --server that has "
                "tokens and no --token of your own, or --insecure if the network is trusted"
            )
        hosts = tuple(name.lower() for name in allow_host)
        gateway = Gateway(
            client, is_local and not (needs_tokens or insecure), needs_tokens, hosts, language
        )
        serving = asyncio.create_task(Server(gateway).serve_on(listener))
        stack.push_async_callback(asyncio.wait, [serving])
        stack.callback(serving.cancel)
        url = f"http://{listen.rpartition(':')[0]}:{port}/"
        say(f"serving {url}")
        if is_local and not no_open:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        await asyncio.shield(serving)
