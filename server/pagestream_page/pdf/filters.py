"""Erases letters from a page's content, or turns them into shapes, with MuPDF's filters."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any

import pikepdf
import pymupdf
from pymupdf import mupdf

from pagestream_page.decode.pdf.devices import glyphs, pdf_page
from pagestream_page.decode.pdf.text_runs import Run, TextRuns
from pagestream_page.decode.pdf.visibility import PageText

# The filter and the device work a glyph's place out separately, and agree to within this.
_SAME_PLACE_POINTS = 0.05
_NEIGHBOURS = [(across, down) for across in (0, -1, 1) for down in (0, -1, 1)]
# The filter rounds the numbers that it writes, which adds up along a page.
_MAX_DRIFT_POINTS = 0.25


def _origins(run: Run) -> Iterator[tuple[int, complex]]:
    """Yield the index of each of a run's glyphs, and its origin on the page."""
    m = run.matrix
    across, down, start = complex(m.a, m.b), complex(m.c, m.d), complex(m.e, m.f)
    for index, (_, item) in enumerate(glyphs(run.text)):
        if item.gid >= 0:
            yield index, start + item.x * across + item.y * down


def _is_in_content(run: Run) -> bool:
    return not (run.annotation or run.is_pattern)


def _rounded(x: float, y: float) -> tuple[int, int]:
    return round(x / _SAME_PLACE_POINTS), round(y / _SAME_PLACE_POINTS)


class _Eraser(mupdf.PdfSanitizeFilterOptions2):  # type: ignore[misc]
    """Tells MuPDF's filter which glyphs to drop. It knows them by their places and their order."""

    def __init__(self, page: pymupdf.Page, text: PageText, drops_undrawn: bool) -> None:
        super().__init__()
        self.use_virtual_text_filter()
        self._drops_undrawn = drops_undrawn
        self.dropped = 0
        self._to_page = mupdf.FzMatrix()
        mupdf.pdf_page_transform(pdf_page(page), mupdf.FzRect(), self._to_page)
        # For each place, whether each glyph that is drawn there is hidden.
        self._verdicts: dict[tuple[int, int], deque[bool]] = defaultdict(deque)
        for number, run in enumerate(text.runs):
            hidden = text.hidden.get(number, ())
            for index, origin in _origins(run) if _is_in_content(run) else ():
                self._verdicts[_rounded(origin.real, origin.imag)].append(index in hidden)

    def text_filter(self, _context: Any, _codes: Any, _count: int, *how: Any) -> int:
        """Return 1 to drop a glyph. MuPDF calls this for each, in the order of drawing."""
        glyph, to_user_space, *_ = how
        place = mupdf.ll_fz_concat(
            mupdf.ll_fz_concat(glyph, to_user_space), self._to_page.internal()
        )
        x, y = _rounded(place.e, place.f)
        near = (self._verdicts.get((x + across, y + down)) for across, down in _NEIGHBOURS)
        verdicts = next(filter(None, near), None)
        is_dropped = verdicts.popleft() if verdicts else self._drops_undrawn
        self.dropped += int(is_dropped)
        return int(is_dropped)


class _Filter(mupdf.PdfFilterFactory2):  # type: ignore[misc]
    """Has MuPDF make one of its filters for a page, and another for each form on it."""

    def __init__(self, make: Callable[..., Any], options: Any = None) -> None:
        super().__init__()
        self.use_virtual_filter()
        self._make, self._options = make, options

    def filter(self, _context: Any, *arguments: Any) -> Any:
        return self._make(*arguments, self._options)

    def apply(self, page: pymupdf.Page, copies_forms: bool, is_trial: bool = False) -> None:
        options = mupdf.PdfFilterOptions()
        options.no_update = int(is_trial)
        options.instance_forms, options.recurse = int(copies_forms), int(not copies_forms)
        options.add_factory(self.internal())
        mupdf.pdf_filter_page_contents(pdf_page(page).doc(), pdf_page(page), options)


def _with_separate_strings(content: bytes) -> bytes:
    """Rewrite each TJ as a Tj for each of its strings, and a TJ for each of its gaps."""
    steps: list[Any] = []
    with pikepdf.new() as scratch:
        for step in pikepdf.parse_content_stream(scratch.make_stream(content)):
            parts = step.operands[0] if str(step.operator) == "TJ" and step.operands else None
            if not isinstance(parts, pikepdf.Array):
                steps.append(step)
                continue
            for part in parts:
                if isinstance(part, pikepdf.String):
                    steps.append(([part], pikepdf.Operator("Tj")))
                else:
                    steps.append(([pikepdf.Array([part])], pikepdf.Operator("TJ")))
        return pikepdf.unparse_content_stream(steps)


def set_content(page: pymupdf.Page, content: bytes) -> None:
    """Give a page a new content stream."""
    buffer = mupdf.fz_new_buffer_from_copied_data(content)
    stream = mupdf.pdf_add_stream(pdf_page(page).doc(), buffer, mupdf.PdfObj(), 0)
    mupdf.pdf_dict_puts(pdf_page(page).obj(), "Contents", stream)


def has_undrawn_glyphs(page: pymupdf.Page, text: PageText) -> bool:
    """Return whether a page's content has glyphs that `text` lacks, as a layer that is off has."""
    eraser = _Eraser(page, text, drops_undrawn=True)
    sanitizer = _Filter(mupdf.ll_pdf_new_sanitize_filter, eraser.internal())
    sanitizer.apply(page, copies_forms=True, is_trial=True)
    return eraser.dropped > 0


def erase_hidden(page: pymupdf.Page, text: PageText, drops_undrawn: bool) -> None:
    """Erase the glyphs that `text` lists as hidden.

    With `drops_undrawn`, those go too that MuPDF does not draw, as in a layer that is off.
    """
    if any(len(items) < len(text.runs[n].letters()) for n, items in text.hidden.items()):
        # MuPDF 1.28 loses the width of a glyph that it drops from the middle of a string in a TJ.
        document = page.parent
        set_content(page, _with_separate_strings(page.read_contents()))
        for form in {number for number, *_ in page.get_xobjects()}:
            document.update_stream(form, _with_separate_strings(document.xref_stream(form)))
    eraser = _Eraser(page, text, drops_undrawn)
    # A form may be drawn on other pages too, so each use of it gets a copy.
    _Filter(mupdf.ll_pdf_new_sanitize_filter, eraser.internal()).apply(page, copies_forms=True)


def has_just_what_showed(page: pymupdf.Page, before: PageText) -> bool:
    """Return whether a page has just the glyphs that it showed before, each in its place."""
    wanted = [
        origin
        for number, run in enumerate(before.runs)
        for index, origin in _origins(run)
        if not run.is_pattern and index not in before.hidden.get(number, ())
    ]
    runs = (run for run in TextRuns(page).runs if not run.is_pattern)
    found = [origin for run in runs for _, origin in _origins(run)]
    return len(found) == len(wanted) and all(
        abs(one - other) <= _MAX_DRIFT_POINTS for one, other in zip(found, wanted, strict=True)
    )


def draw_as_outlines(page: pymupdf.Page) -> bool:
    """Turn a page's letters into shapes, and return whether it is then without text.

    It changes the page's forms in place, so `erase_hidden` must have copied them.
    """
    _Filter(mupdf.ll_pdf_new_vectorize_filter).apply(page, copies_forms=False)
    return all(run.is_pattern for run in TextRuns(page).runs)
