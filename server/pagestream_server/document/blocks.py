"""What the grammars share."""

import re
from collections.abc import Sequence

from pagestream.v1.document_pb2 import Block, Box, TableRow

# A page must not be able to drive a terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def clean(text: str) -> str:
    return _CONTROLS.sub("", text).strip()


def box(numbers: Sequence[int], scale: int) -> Box | None:
    if len(numbers) < 4:
        return None
    x1, y1, x2, y2 = (round(min(max(number / scale, 0), 1), 4) for number in numbers[:4])
    return Box(left=min(x1, x2), top=min(y1, y2), right=max(x1, x2), bottom=max(y1, y2))


def set_rows(block: Block, rows: Sequence[TableRow]) -> None:
    for row in rows:
        for cell in row.cells:
            cell.text = " ".join(clean(cell.text).split())
    block.rows.extend(rows)
    block.text = "\n".join("\t".join(cell.text for cell in row.cells) for row in rows)
