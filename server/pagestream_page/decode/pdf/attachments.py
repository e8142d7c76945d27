"""Reads the XML files that are attached to a PDF, as an e-invoice is."""

import pymupdf
from pymupdf import mupdf

from pagestream_page.inputs import InputFile, UnreadableError

# An invoice with two thousand items is smaller than this.
MAX_BYTES = 8 << 20
_MOST_FILES = 8


def _xml_streams(document: pymupdf.Document) -> list[mupdf.PdfObj]:
    pdf = mupdf.pdf_document_from_fz_document(document.this)
    tree = mupdf.pdf_load_name_tree(pdf, mupdf.PDF_ENUM_NAME_EmbeddedFiles)
    associated = mupdf.pdf_dict_getp(mupdf.pdf_trailer(pdf), "Root/AF")
    # The associated files come first, since an e-invoice is one and its enclosures need not be.
    files = [associated.pdf_array_get(at) for at in range(associated.pdf_array_len())]
    files += [tree.pdf_dict_get_val(at) for at in range(tree.pdf_dict_len())]
    found = {}
    for file in files:
        name = file.pdf_dict_getsa("UF", "F").pdf_to_text_string()
        stream = file.pdf_dict_gets("EF").pdf_dict_getsa("F", "UF")
        if name.lower().endswith(".xml") and stream.pdf_is_stream():
            found[stream.pdf_to_num()] = stream
    return list(found.values())[:_MOST_FILES]


def xml_attachments(file: InputFile) -> list[bytes]:
    """Return the attached XML files. Raises UnreadableError if one is too large or damaged."""
    try:
        with pymupdf.open(file.path, filetype="pdf") as document:
            if document.needs_pass:
                document.authenticate(file.password)
            streams = _xml_streams(document)
            # Their stated sizes may be untrue, so they are measured before any is held whole.
            size = sum(each.pdf_open_stream().fz_skip(MAX_BYTES + 1) for each in streams)
            if size > MAX_BYTES:
                raise UnreadableError("INPUT_TOO_LARGE", f"it is over {MAX_BYTES >> 20} MiB")
            return [document.xref_stream(each.pdf_to_num()) for each in streams]
    except (RuntimeError, ValueError, mupdf.FzErrorBase):
        raise UnreadableError("CORRUPT_INPUT", "it is damaged") from None
