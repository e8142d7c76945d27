"""Points out the documents that seem to be in a ledger twice."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from rapidfuzz import fuzz

from pagestream.ledger.entries import Entry

# Two scans of one name are at least so similar, out of 100.
_SAME_NAME = 80
# An entry is compared with at most so many that have its total and its date or number.
_MOST_COMPARED = 20


def _value(entry: Entry, name: str) -> Any:
    return entry["fields"].get(name, {}).get("value")


def _letters(entry: Entry, name: str) -> str:
    return "".join(filter(str.isalnum, str(_value(entry, name) or ""))).casefold()


def _is_built_in(entry: Entry) -> bool:
    return entry["fields"].get("total", {}).get("type") == "amount"


def _keys(entry: Entry) -> Iterator[str]:
    """Yield what an entry shares with any copy of it."""
    yield entry["origin"]
    if not _is_built_in(entry):
        values = [field["value"] for field in entry["fields"].values() if field["page"]]
        if len(values) > 1 and len(values) == len(entry["fields"]):
            yield json.dumps(values)
    elif _value(entry, "total") is not None:
        for name in filter(lambda name: _letters(entry, name), ("number", "date")):
            yield f"{_value(entry, 'total')} {name} {_letters(entry, name)}"


def _differ(one: Entry, other: Entry, name: str) -> bool:
    """Return whether both have a field, and are sure that it is not the same."""
    a, b = _letters(one, name), _letters(other, name)
    if not (a and b) or one["fields"][name]["doubtful"] or other["fields"][name]["doubtful"]:
        return False
    return fuzz.partial_ratio(a, b) < _SAME_NAME if name == "vendor" else a != b


def _is_copy(one: Entry, other: Entry) -> bool:
    if one["origin"] == other["origin"] or not _is_built_in(one):
        return True
    is_credit = (one["kind"] == "credit_note") != (other["kind"] == "credit_note")
    return not is_credit and not any(_differ(one, other, n) for n in ("vendor", "number", "date"))


def with_duplicates(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries, with a failed check in each that seems to repeat an earlier one."""
    earlier: dict[str, list[Entry]] = defaultdict(list)
    marked = []
    for entry in entries:
        keys = [] if entry["error"] else list(_keys(entry))
        alike = (other for key in keys for other in earlier[key][-_MOST_COMPARED:])
        if first := next((other for other in alike if _is_copy(entry, other)), None):
            detail = f"it seems to be a copy of {first['file']}, page {first['pages'][0]}"
            check = {"name": "duplicate", "passed": False, "detail": detail, "fields": []}
            marked.append(entry | {"checks": [*entry["checks"], check]})
            continue
        marked.append(entry)
        for key in keys:
            earlier[key].append(entry)
    return marked
