"""Refuses a tab that was opened by someone other than the person who is signed in now.

All of a browser's tabs share one cookie. So each tab names its own account, in the query of every
request, since an image or an event stream can have no header.
"""

from fastapi import Request

from pagestream.errors import UnauthenticatedError
from pagestream.web.gateway import SignIn, bearer_token

_PARAMETER = "account"
# A tab makes these to find out who is signed in, or to sign in.
_OPEN = {("GET", "/v1/info"), ("PUT", "/v1/login")}


def check_account(request: Request) -> None:
    """Raise if the request names another account than the cookie, or changes one unnamed."""
    if bearer_token(request) is not None or (request.method, request.scope["path"]) in _OPEN:
        return
    named = request.query_params.get(_PARAMETER)
    if named is None and request.method in ("GET", "HEAD"):
        return
    if (named or "") != SignIn.of(request).account:
        raise UnauthenticatedError(
            "this page was opened by someone who is no longer signed in; reload it",
            "ACCOUNT_CHANGED",
        )


def without_account(query: bytes) -> bytes:
    """Return a query string without the account, which the routes would refuse as unknown."""
    prefix = f"{_PARAMETER}=".encode()
    return b"&".join(part for part in query.split(b"&") if not part.startswith(prefix))
