"""What several PDF readers find in a file, and what a walk over all of its objects finds."""

import io
import subprocess
from contextlib import suppress

import pikepdf
import pymupdf
import pypdf
from pdfminer.high_level import extract_text


def texts(data):
    """By reader, the words of each page."""
    poppler = subprocess.run(["pdftotext", "-", "-"], input=data, capture_output=True, check=True)
    pages = {
        "poppler": poppler.stdout.decode().split("\f")[:-1],
        "pdfminer": extract_text(io.BytesIO(data)).split("\f")[:-1],
        "pypdf": [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(data)).pages],
        "mupdf": [page.get_text() for page in pymupdf.open(stream=data)],
    }
    return {reader: [page.split() for page in found] for reader, found in pages.items()}


def _strings(one):
    if isinstance(one, pikepdf.String):
        yield str(one)
    elif isinstance(one, pikepdf.Array | pikepdf.Dictionary | pikepdf.Stream):
        for part in one if isinstance(one, pikepdf.Array) else dict(one.items()).values():
            if not getattr(part, "is_indirect", False):
                yield from _strings(part)


def _stream_texts(stream):
    with suppress(pikepdf.PdfError):
        data = stream.read_bytes()
        yield data.decode("latin-1")
        if b"BT" in data and not {"/Width", "/Length1", "/N", "/W"} & set(stream.keys()):
            steps = pikepdf.parse_content_stream(stream, "Tj TJ ' \" BDC")
            shown = (text for step in steps for one in step.operands for text in _strings(one))
            yield "".join(shown).replace("\0", "")


def everything(data):
    """The text that any reader extracts, and each string and stream of each object."""
    found = [" ".join(page) for pages in texts(data).values() for page in pages]
    with pikepdf.open(io.BytesIO(data)) as pdf:
        for one in [pdf.trailer, *pdf.objects]:
            found += _strings(one)
            if isinstance(one, pikepdf.Stream):
                found += _stream_texts(one)
    return "\n".join(found)
