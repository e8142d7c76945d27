"""Lets a route answer with one of the SDK's results, and describes its JSON to OpenAPI."""

import operator
from dataclasses import is_dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cache, reduce
from types import GenericAlias, UnionType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import Field, GetCoreSchemaHandler, GetPydanticSchema
from pydantic_core import CoreSchema, core_schema

# Pydantic refuses the one in `typing` before Python 3.12.
from typing_extensions import TypedDict

from pagestream import Box
from pagestream.results_json import RENAMED, jsonable


class Run(TypedDict):
    """Holds the first and the last of some consecutive pages."""

    first: int
    last: int


# The types that `jsonable` writes as something else.
_WRITTEN_AS: dict[object, object] = {
    range: Run,
    Decimal: float,
    Box: tuple[float, float, float, float],
    date: Annotated[str, Field(json_schema_extra={"format": "date"})],
    datetime: Annotated[str, Field(json_schema_extra={"format": "date-time"})],
}


@cache
def _json_type(kind: Any) -> Any:
    """Return the type of what `jsonable` makes of a value of this type."""
    if get_origin(kind) is list:
        return GenericAlias(list, _json_type(get_args(kind)[0]))
    if get_origin(kind) is dict:
        return GenericAlias(dict, (str, _json_type(get_args(kind)[1])))
    if get_origin(kind) is UnionType:
        return reduce(operator.or_, map(_json_type, get_args(kind)))
    if isinstance(kind, type) and is_dataclass(kind):
        keys = RENAMED.get(kind, {})
        hints = get_type_hints(kind)
        fields = {keys.get(name, name): _json_type(hint) for name, hint in hints.items()}
        described = TypedDict(kind.__name__, fields)  # type: ignore[misc]
        described.__doc__ = kind.__doc__
        return described
    return _WRITTEN_AS.get(kind, kind)


def _schema(kind: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    writer = core_schema.plain_serializer_function_ser_schema(
        jsonable, return_schema=handler.generate_schema(_json_type(kind))
    )
    return core_schema.any_schema(serialization=writer)


# `Annotated[Page, AS_JSON]` is a page that `jsonable` writes, with a schema made from its fields.
AS_JSON = GetPydanticSchema(_schema)
