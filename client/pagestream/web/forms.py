"""Parses forms so that one with many parts takes little memory."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response, params
from fastapi.routing import APIRoute
from starlette.formparsers import MultiPartParser

# Each of a form's 1,000 files stays in memory up to this size, which is otherwise 1 MiB.
MultiPartParser.spool_max_size = 16 << 10
# Its other fields always do. Ours are few and short.
_MOST_FIELDS, _FIELD_BYTES = 32, 16 << 10


class FormRoute(APIRoute):
    """Serves a route, and limits the fields of its form if it takes one."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        if not (self.body_field and isinstance(self.body_field.field_info, params.Form)):
            return handle

        async def handle_form(request: Request) -> Response:
            # The request keeps the form, so FastAPI does not parse it again.
            await request.form(max_fields=_MOST_FIELDS, max_part_size=_FIELD_BYTES)
            return await handle(request)

        return handle_form
