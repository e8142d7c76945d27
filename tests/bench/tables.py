"""The time to read a table of 5,000 cells from its text layer, against one of 500."""

import time

import pymupdf

from tests.bench.rounds import alternate, compare, machine
from tests.page.sheets import prepare

FLAGS = {"rounds": 5}
COLUMNS, WIDTH, HEIGHT, MARK = 25, 40, 10, 12


def table_page(cells, rules):
    """A PDF, and its rows. `rules` are "lines" across the table, "cells" one by one, or "none"."""
    rows = [
        [f"{(7919 * n) % 9973}.5" for n in range(first, first + COLUMNS)]
        for first in range(0, cells, COLUMNS)
    ]
    right, bottom = 30 + WIDTH * COLUMNS, 30 + HEIGHT * len(rows)
    page = (document := pymupdf.open()).new_page(width=right + 30, height=bottom + 30)
    shape, writer, font = page.new_shape(), pymupdf.TextWriter(page.rect), pymupdf.Font("helv")
    xs, ys = range(30, right + 1, WIDTH), range(30, bottom + 1, HEIGHT)
    for y, row in zip(ys, rows, strict=False):
        for x, text in zip(xs, row, strict=False):
            writer.append((x + 3, y + 7.5), text, font, 7)
            if rules == "cells":
                shape.draw_rect((x, y, x + WIDTH, y + HEIGHT))
    lines = [*(((x, 30), (x, bottom)) for x in xs), *(((30, y), (right, y)) for y in ys)]
    for line in lines if rules == "lines" else ():
        shape.draw_line(*line)
    shape.finish(width=0.3, closePath=False)
    shape.commit()
    writer.write_text(page)
    return document, rows


def reader(path, cells, rules):
    document, rows = table_page(cells, rules)
    document.save(path)

    async def seconds():
        started = time.process_time()
        (table,) = prepare(path, text_layer=True).page.content.blocks
        assert [[cell.text for cell in row.cells] for row in table.rows] == rows
        return time.process_time() - started

    return seconds


async def run(folder, rounds):
    figures = {}
    for rules in ("lines", "cells", "none"):
        short, long = (reader(folder / f"{n}.pdf", n, rules) for n in (500, 5000))
        times = await alternate(rules, rounds, baseline=short, pagestream=long)
        figures[rules] = compare(f"seconds with rules as {rules}", **times)
    passed = all(figure["ratio"] <= MARK for figure in figures.values())
    return {"machine": machine(), "seconds_by_rules": figures, "passed": passed}
