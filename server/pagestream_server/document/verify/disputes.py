"""Says what is disputed on a page, and ends a dispute once a person has dealt with it.

A dispute is kept on its page as a doubtful word with a `second_reading`.
"""

from pagestream import reasons
from pagestream.v1 import document_pb2 as pb

# A page's detail quotes this many disputes, and this many characters of each reading.
_MOST_QUOTED = 3
_LONGEST_QUOTE = 60


def _is_restored(text: str, word: pb.Word) -> bool:
    """Return whether the words that were dropped beside this one have been put back."""
    end, wanted = word.offset + len(word.text), word.second_reading
    has_them = text.startswith(wanted, word.offset) or text.endswith(wanted, 0, end)
    return has_them and " " in wanted


def _quoted(text: str) -> str:
    return f'"{text[:_LONGEST_QUOTE]}"'


def describe(page: pb.Page) -> str:
    """Return a sentence with both readings of a page's disputes, or "" if it has none."""
    disputed = [
        f"{_quoted(word.second_reading)} where the text has {_quoted(word.text)}"
        for block in page.blocks
        for word in sorted(block.doubtful, key=lambda word: word.offset)
        if word.second_reading
    ]
    if len(disputed) > _MOST_QUOTED:
        disputed[_MOST_QUOTED:] = [f"differs in {len(disputed) - _MOST_QUOTED} more"]
    return f"the second reader reads {', and '.join(disputed)}" if disputed else ""


def settle(page: pb.Page) -> None:
    """After a correction, drop the disputes that it has ended, and the flag with the last one."""
    for block in page.blocks:
        for at in reversed(range(len(block.doubtful))):
            if _is_restored(block.text, block.doubtful[at]):
                del block.doubtful[at]
    if page.reason == reasons.DISPUTED:
        page.detail = describe(page)
        if not page.detail:
            page.status, page.reason = pb.PAGE_STATUS_OK, ""
