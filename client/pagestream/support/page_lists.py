"""Parses and formats lists of pages as people type and read them, such as `1-3,7,9-`."""

import re
import sys

from pagestream import ranges
from pagestream.ranges import Runs


def parse(text: str) -> list[range]:
    """Parse `1-3,7,9-` into ascending ranges that do not touch. Raises ValueError if invalid."""
    asked = []
    for part in text.split(","):
        match = re.fullmatch(r"(\d{1,9})(?:(-)(\d{1,9})?)?", part.strip())
        if not match:
            raise ValueError("give pages as in 3, 1-5 or 1-5,8,11-")
        first = int(match[1])
        stop = int(match[3]) + 1 if match[3] else sys.maxsize if match[2] else first + 1
        if not 0 < first < stop:
            raise ValueError(f"{part.strip()} names no page; count from 1, and upwards")
        asked.append(range(first, stop))
    return ranges.merged(asked)


def show(pages: Runs) -> str:
    """Format runs of pages as in `1-3,7`."""
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in pages)


def show_some(pages: Runs, total: int = 0, most: int = 20) -> str:
    """Format the first `most` runs, followed by `,...` if there are more pages.

    `total` is how many pages there are, if `pages` may lack some.
    """
    return show(pages[:most]) + (
        ",..." if ranges.count(pages[:most]) < max(total, ranges.count(pages)) else ""
    )


def named(pages: Runs) -> str:
    """Format runs of pages as in `page 3` or `pages 1-3,7`."""
    return f"{'page' if ranges.count(pages) == 1 else 'pages'} {show(pages)}"


def in_order(order: Runs) -> bool:
    """Return whether each page's position is its number."""
    return not order or (len(order) == 1 and order[0].start == 1)
