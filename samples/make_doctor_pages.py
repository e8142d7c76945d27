"""Draws the pages of `pagestream doctor` from their text. The report is invented."""

from pathlib import Path

import pymupdf

from pagestream.doctor import known

WIDTH, HEIGHT, MARGIN = 360, 480, 40
SIZE, LEADING, ROW = 12, 19, 26
COLUMNS = (MARGIN, 170, 250, WIDTH - MARGIN)


def wrapped(text):
    lines = [""]
    for word in text.split():
        longer = f"{lines[-1]} {word}".strip()
        if pymupdf.get_text_length(longer, "tiro", SIZE) <= WIDTH - 2 * MARGIN:
            lines[-1] = longer
        else:
            lines.append(word)
    return lines


def draw(page, source):
    top, in_table = MARGIN, False
    for line in source.splitlines():
        cells = line.split(" | ")
        if line.startswith("# "):
            page.insert_text((MARGIN, top + 16), line[2:], fontname="tibo", fontsize=17)
            top += 36
        elif len(cells) > 1:
            font = "tiro" if in_table else "tibo"
            for cell, left, right in zip(cells, COLUMNS, COLUMNS[1:], strict=False):
                page.draw_rect((left, top, right, top + ROW), width=0.6)
                page.insert_text((left + 6, top + 17), cell, fontname=font, fontsize=SIZE)
            top += ROW
        else:
            top += 2 * SIZE if in_table else 0
            for words in wrapped(line):
                page.insert_text((MARGIN, top + SIZE), words, fontname="tiro", fontsize=SIZE)
                top += LEADING
            top += SIZE
        in_table = len(cells) > 1


def main():
    document = pymupdf.open()
    for source in known.sources():
        draw(document.new_page(width=WIDTH, height=HEIGHT), source)
    path = Path(known.__file__).with_name("pages.pdf")
    document.save(path, garbage=4, clean=True, deflate=True, no_new_id=True)


if __name__ == "__main__":
    main()
