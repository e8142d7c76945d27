"""Holds the text lines of a page, and sees that none is cut out or read in the same way twice."""

import numpy as np

from pagestream_page.geometry import Line
from pagestream_page.image.ink import Ink
from pagestream_page.ocr import initials, line_images, text_lines
from pagestream_page.ocr.line_images import LineImage
from pagestream_page.ocr.recognizer import Recognizer
from pagestream_page.ocr.text_lines import TextLine
from pagestream_page.ocr.vocabulary import Vocabulary

# About fifty words, which is enough to tell languages apart.
_SAMPLE_LINES = 6


class PageLines:
    """Gives a page's lines in reading order, with their images and their readings."""

    def __init__(self, ink: Ink, lines: list[TextLine]) -> None:
        self.ink, self.all = ink, text_lines.in_order(initials.attached(lines))
        # For each label of the components, whether it is in some line. The first is the paper.
        self.is_text = np.zeros(len(ink.components.boxes) + 1, bool)
        self._is_detected = self.is_text.copy()
        # For each label, the index of its line, or -1.
        self.owners = np.full(len(self.is_text), -1)
        for index, line in enumerate(self.all):
            self.owners[line.components + 1] = index
        for line in lines:
            self.is_text[line.components + 1] = True
            self._is_detected[line.components + 1] |= bool(line.outline)
        self._images: dict[TextLine, LineImage] = {}
        self._readings: dict[tuple[TextLine, Recognizer], Line] = {}

    def image(self, line: TextLine) -> LineImage:
        """Return the image of a line, or of a part of one."""
        if line not in self._images:
            self._images[line] = self._cut_out(line)
        return self._images[line]

    def _cut_out(self, line: TextLine) -> LineImage:
        if not line.outline:
            return line_images.from_components(self.ink, line, self.is_text)
        # An outline's margin may reach into the next cell, whose first digit would be read twice.
        left, _, right, _ = self.ink.components.boxes.T
        is_beside = (right <= line.box.left) | (left >= line.box.right)
        is_foreign = self._is_detected & np.append(False, is_beside)
        return line_images.from_outline(self.ink, line.outline, is_foreign)

    def read(self, line: TextLine, recognizer: Recognizer, vocabulary: Vocabulary) -> Line:
        """Return a recogniser's words for a line, from left to right."""
        if (line, recognizer) not in self._readings:
            self._readings[line, recognizer] = recognizer.read(self.image(line), vocabulary)
        return self._readings[line, recognizer]

    def sample(self) -> list[TextLine]:
        """Return a few of the longer lines, from all over the page."""
        longest = sorted(self.all, key=lambda line: -line.box.width)
        longer = set(longest[: max(len(longest) // 2, _SAMPLE_LINES)])
        in_order = [line for line in self.all if line in longer]
        count = min(len(in_order), _SAMPLE_LINES)
        return [in_order[(2 * at + 1) * len(in_order) // (2 * count)] for at in range(count)]
