"""Converts the SDK's results to what JSON can hold."""

from dataclasses import is_dataclass
from datetime import date
from typing import Any

from pagestream.results import SessionInfo


def plain(value: Any) -> Any:
    """Return a result as dictionaries and lists. A run of pages has its `first` and `last`."""
    if is_dataclass(value):
        fields = {name: plain(field) for name, field in vars(value).items()}
        return {"session": fields.pop("id"), **fields} if isinstance(value, SessionInfo) else fields
    if isinstance(value, range):
        return {"first": value.start, "last": value.stop - 1}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return value.isoformat() if isinstance(value, date) else value
