"""Has MuPDF gather into lines only the letters that a PDF page shows."""

from typing import Any

import pymupdf
from pymupdf import mupdf

from pagestream_page.decode.pdf import visibility
from pagestream_page.decode.pdf.brackets import with_named_brackets
from pagestream_page.decode.pdf.devices import as_fz_matrix, draw_in_black, without

# Without the flag that preserves them, ligatures come as their letters.
_FLAGS = pymupdf.TEXT_PRESERVE_WHITESPACE


def _write_run(device: Any, text: visibility.PageText, number: int, turn: Any) -> None:
    run = text.runs[number]
    if run.is_painted:
        shown = without(run.text, text.hidden[number]) if number in text.hidden else run.text
        draw_in_black(device, with_named_brackets(shown), mupdf.fz_concat(run.matrix, turn))


def turn_matrix(page: pymupdf.Page, turn: int) -> pymupdf.Matrix:
    """Return the map from a page as it is shown to that page turned clockwise by `turn`."""
    turned = page.rect * pymupdf.Matrix(turn)
    shift = pymupdf.Matrix(1, 0, 0, 1, -turned.x0, -turned.y0)
    return pymupdf.Matrix(pymupdf.Matrix(turn) * shift)


def shown_blocks(
    text: visibility.PageText, numbers: list[int], matrix: pymupdf.Matrix
) -> list[dict[str, Any]]:
    """Return the blocks of PyMuPDF's "rawdict" for the runs with these numbers, under `matrix`."""
    lines = mupdf.FzStextPage(mupdf.FzRect(mupdf.FzRect.Fixed_INFINITE))
    device = mupdf.fz_new_stext_device(lines, mupdf.FzStextOptions(_FLAGS))
    # The spelling that a PDF states for some glyphs would give away those that are hidden.
    spellings = {
        runs.start: (runs, spelling)
        for runs, spelling in text.spellings
        if runs and not any(number in text.hidden for number in runs)
    }
    done, place = 0, as_fz_matrix(matrix)
    for number in numbers:
        if number < done:
            continue
        runs, spelling = spellings.get(number, (range(number, number + 1), None))
        if spelling is not None:
            mupdf.fz_begin_metatext(device, mupdf.FZ_METATEXT_ACTUALTEXT, spelling)
        for one in runs:
            _write_run(device, text, one, place)
        if spelling is not None:
            mupdf.fz_end_metatext(device)
        done = runs.stop
    mupdf.fz_close_device(device)
    blocks: list[dict[str, Any]] = pymupdf.TextPage(lines).extractRAWDICT()["blocks"]
    return blocks
