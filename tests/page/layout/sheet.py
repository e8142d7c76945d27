"""What a recogniser would find on a page, written out by hand so that no test waits for one."""

import pymupdf
from PIL import Image

from pagestream_page.geometry import Recognition, Rect, Word
from pagestream_page.layout import scan

STORY = (
    "the pilots went down to the quay before dawn and waited there for the boats which had been "
    "out all night on the bank where the herring were said to be thicker than in any other year"
)


class Sheet:
    """Takes places in points, and gives boxes in pixels that hug the ink."""

    def __init__(self, font="helv", size=10, dpi=200, paper=(595, 842)):
        self.font, self.size, self.scale, self.paper = font, size, dpi / 72, paper
        self.lines, self.rules, self.pictures = [], [], []

    def width(self, text, size=None):
        return pymupdf.get_text_length(text, self.font, size or self.size)

    def words(self, left, baseline, text, size=None, confidence=0.97):
        size, words = size or self.size, []
        for word in text.split():
            is_tall = any(c in "bdfhijklt()/" or c.isupper() or c.isdigit() for c in word)
            top = baseline - size * (0.7 if is_tall else 0.47)
            bottom = baseline + size * (0.21 if set(word) & set("gjpqy()") else 0)
            box = Rect(left + size / 30, top, left + self.width(word, size) - size / 30, bottom)
            words.append(Word(word, box.scaled(self.scale), confidence))
            left += self.width(word + " ", size)
        return words

    def write(self, left, baseline, text, **options):
        self.lines.append(self.words(left, baseline, text, **options))

    def stack(self, left, baseline, lines):
        for number, text in enumerate(lines):
            self.write(left, baseline + 1.3 * self.size * number, text)

    def row(self, baseline, places, cells):
        """A negative place is a right edge. The recogniser gives the whole row as one line."""
        line = []
        for place, text in zip(places, cells, strict=True):
            left = place if place > 0 else -place - self.width(text)
            line += self.words(left, baseline, text)
        self.lines.append(line)

    def table(self, baseline, places, rows, step=1.5):
        for number, cells in enumerate(rows):
            self.row(baseline + step * self.size * number, places, cells)

    def wrapped(self, name, width, count):
        """Lines of prose that begin with `name`."""
        words, lines = [name, *STORY.split() * count], [""]
        for word in words:
            if self.width(f"{lines[-1]} {word}") > width:
                lines.append("")
            lines[-1] = f"{lines[-1]} {word}".strip()
        return lines[:count]

    def rule(self, left, top, right, bottom):
        self.rules.append(Rect(left - 0.3, top - 0.3, right + 0.3, bottom + 0.3).scaled(self.scale))

    def picture(self, *box):
        self.pictures.append(Rect(*box).scaled(self.scale))

    def read(self):
        image = Image.new("L", [round(side * self.scale) for side in self.paper], 255)
        return scan.lay_out(Recognition(self.lines, self.rules, self.pictures), image, True)


# A second face, size and resolution for each kind of page.
STYLES = {"sans": {}, "serif": {"font": "tiro", "size": 8.5, "dpi": 300}}


def cells(block):
    return [[cell.text for cell in row.cells] for row in block.rows]


def tables(page):
    return [block for block in page.blocks if block.rows]
