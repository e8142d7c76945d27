"""Refuses a request that another web site makes through the user's browser."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import Request

from pagestream.web import problems
from pagestream.web.gateway import Gateway


def _is_ours(host: str, gateway: Gateway) -> bool:
    """Return whether the host is a known name or an address, which no other site can take."""
    with suppress(ValueError):
        name = urlsplit(f"//{host}").hostname or ""
        return name in ("localhost", *gateway.hosts) or bool(ipaddress.ip_address(name))
    return False


def check_site(request: Request, gateway: Gateway) -> None:
    """Raise unless the request is from the gateway's own pages, a link to them, or a program."""
    host = request.headers.get("host", "")
    if not (gateway.needs_tokens or _is_ours(host, gateway)):
        raise problems.forbidden(
            "the gateway does not know this host name; give it as --allow-host"
        )
    origin = request.headers.get("origin")
    has_other_origin = origin and origin.partition("://")[2] != host
    is_other_site = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    is_link = (request.method, request.scope["path"]) == ("GET", "/")
    if has_other_origin or (is_other_site and not is_link):
        raise problems.forbidden(
            "another web site made this request; open the gateway's own address"
        )
