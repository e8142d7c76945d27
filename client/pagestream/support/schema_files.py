"""Reads a JSON Schema from a file, as editors save one."""

import json

from pagestream.errors import PagestreamError

# The server takes a small part of this, but a file may have much white space.
READ_AT_MOST = 1 << 20


def text_of(data: bytes) -> str:
    """Return a schema's compact JSON. It may be UTF-8 or UTF-16, or have Windows's accents."""
    if len(data) >= READ_AT_MOST:
        raise PagestreamError("the schema is too large; ask for fewer fields", "INVALID_REQUEST")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    try:
        compact = json.dumps(json.loads(text), separators=(",", ":"), ensure_ascii=False)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise PagestreamError(
            f"the schema is not JSON ({cause}); mend it", "INVALID_REQUEST"
        ) from None
    return compact.encode(errors="replace").decode()
