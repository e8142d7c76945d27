"""Gives a long answer in parts, so that a book never floods an agent's context."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

# About 3,000 tokens of English.
MAX_CHARS = 12_000
# Clients commonly give up on a call after a minute.
WAIT_SECONDS = 45


def _go_on(why: str, offset: int) -> str:
    return f"\n[{why} Call again with offset={offset}.]"


async def paged(items: AsyncGenerator[str, None], offset: int, if_empty: str) -> str:
    """Return the items' text from the character `offset` on, and say how to get the rest.

    A part ends between two items, or else between two lines or words of one that is too long.
    """
    answer, passed = "", 0
    try:
        async with asyncio.timeout(WAIT_SECONDS), aclosing(items):
            async for item in items:
                new, passed = item[max(offset - passed, 0) :], passed + len(item)
                if len(answer) + len(new) <= MAX_CHARS:
                    answer += new
                    continue
                if len(new) > MAX_CHARS:
                    fitting = new[: MAX_CHARS - len(answer)]
                    end = fitting.rstrip("\n").rfind("\n") + 1
                    if end < len(fitting) // 2:
                        end = fitting.rfind(" ") + 1
                    answer += fitting[:end] or fitting
                return answer + _go_on("There is more.", offset + len(answer))
    except TimeoutError:
        return answer + _go_on("The rest is still being read.", offset + len(answer))
    return answer or (f"[There is nothing after offset {passed}.]" if passed else if_empty)
