"""Second readings that a test writes out, and a model's text as they leave it."""

from pagestream.v1 import document_pb2 as pb
from pagestream_page.geometry import Recognition, Rect, Word
from tests.support import faults

LINES = [
    "The carrier will call before noon and asks",
    "that the side gate be left open for the van",
    "Your order of 14 spades costs 1,250.00 in all",
]


def printed(lines, confidence=0.95, top=400):
    def words(row, line):
        for at, text in enumerate(line.split()):
            box = Rect(100 * at, top + 40 * row, 100 * at + 90, top + 40 * row + 30)
            yield Word(text, box, confidence)

    return Recognition([list(words(row, line)) for row, line in enumerate(lines) if line])


def checked(text, second, label="text"):
    page = pb.Page(width=1000, height=1000, blocks=[pb.Block(label=label, text=text)])
    return faults.checked(page, second)
