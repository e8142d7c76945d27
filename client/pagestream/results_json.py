"""Writes the SDK's results as JSON values, for the exports, the gateway and the commands alike.

A result is an object with a key for each field, so a new field needs no change here.
"""

from dataclasses import is_dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from pagestream.results import SessionInfo

_SCALARS = frozenset({str, int, float, bool, type(None)})
# The fields whose key is not their name.
RENAMED: dict[type, dict[str, str]] = {SessionInfo: {"id": "session"}}


def jsonable(value: Any) -> Any:
    """Return a result in the types that JSON can hold. A range has a `first` and a `last`."""
    if isinstance(value, list):
        return [jsonable(item) for item in value]
    if isinstance(value, tuple):
        # A box is a named tuple, which orjson refuses.
        return tuple(value)
    if is_dataclass(value):
        keys = RENAMED.get(type(value), {})
        # Most fields are scalars, and a call for each would double the time.
        return {
            keys.get(name, name): field if type(field) in _SCALARS else jsonable(field)
            for name, field in vars(value).items()
        }
    if isinstance(value, dict):
        return {name: jsonable(item) for name, item in value.items()}
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, range):
        return {"first": value.start, "last": value.stop - 1}
    if isinstance(value, date):
        return value.isoformat()
    return value
