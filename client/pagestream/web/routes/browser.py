"""Serves what only the browser app needs."""

import asyncio
import itertools
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from pagestream import ranges, viewer
from pagestream.file_types import PAGE_SUFFIXES
from pagestream.formats import FORMATS
from pagestream.web import answers
from pagestream.web.gateway import COOKIE, Client, Session, SignIn, gateway_of
from pagestream.web.routes.scans import can_scan
from pagestream.web.schemas import Number, Place, Strict

router = APIRouter(tags=["app"])
# To look at more pages for a cropped one would hold up the app's Download menu.
_MOST_LOOKED_AT = 20


class Login(Strict):
    """Holds a tenant's token."""

    token: str


@router.get("/info")
async def info(request: Request, client: Client) -> answers.Info:
    """Give the server's engines, languages, limits and formats, and whether the caller can scan."""
    cookie = SignIn.of(request)
    return answers.GatewayInfo(
        **vars(await client.info()),
        can_scan=can_scan(request),
        signed_in=bool(cookie.token),
        account=cookie.account,
        page_suffixes=list(PAGE_SUFFIXES),
        formats=[answers.FormatChoice(name=name, label=row.label) for name, row in FORMATS.items()],
    )


@router.put("/login", status_code=204)
async def sign_in(request: Request, response: Response, login: Login) -> None:
    """Keep a token in a cookie, since a browser can put no header on an image or a download."""
    token = login.token.strip()
    tenant = (await gateway_of(request).client.with_token(token).info()).tenant
    cookie = str(SignIn(tenant, token))
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, cookie, secure=secure, httponly=True, samesite="strict", path="/v1")


@router.delete("/login", status_code=204)
async def sign_out(response: Response) -> None:
    """Forget the cookie."""
    response.delete_cookie(COOKIE, path="/v1")


@router.get("/sessions/{id}/positions/{position}/view", response_class=HTMLResponse)
async def view(session: Session, position: Number, scan: bool = True) -> Response:
    """Give the page at this position as the viewer's HTML, or 204 if it is not read yet."""
    if not (page := await session.page(position)):
        return Response(status_code=204)
    # The query tells the browser when the image has changed.
    source = f"/v1/sessions/{quote(session.id, safe='')}/pages/{page.number}/image"
    source += f"?of={page.input.sequence},{page.rotation},{page.skew},{page.width}"
    image = viewer.Image(source, page.width, page.height) if scan and page.width else None
    return HTMLResponse(viewer.section(page, image))


@router.get("/sessions/{id}/crops")
async def crops(
    session: Session, first: Number = 1, last: Number = ranges.LAST_PAGE
) -> answers.Crops:
    """Say whether any page at these positions may be a photo that was cropped or flattened."""
    status = await session.status()
    if all(each.name.lower().endswith(".pdf") for each in status.inputs):
        return answers.Crops(is_possible=False)
    positions = range(first, min(last, ranges.count(status.order)) + 1)
    if len(positions) > _MOST_LOOKED_AT:
        return answers.Crops(is_possible=True)
    pages = await asyncio.gather(*map(session.page, positions))
    return answers.Crops(is_possible=any(page and page.mesh for page in pages))


@router.get("/sessions/{id}/doubt")
async def next_doubt(session: Session, after: Place = 0) -> answers.Doubt:
    """Find the position of the next page with a doubtful word, going round at the end."""
    count = ranges.count((await session.status()).order)
    for position in itertools.chain(range(after + 1, count + 1), range(1, min(after, count) + 1)):
        if (page := await session.page(position)) and any(b.doubtful for b in page.blocks):
            return answers.Doubt(position=position)
    return answers.Doubt(position=None)
