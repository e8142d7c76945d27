"""Gathers the pages of several PDFs into one, and says what of those files it cannot keep."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import groupby

from pikepdf import Pdf

from pagestream_page.pdf import extras, notes, parts, pdfa
from pagestream_page.pdf.objects import annotations, entry
from pagestream_page.pdf.originals import Original

_KEPT_INFO = "/Title", "/Author", "/Subject", "/Keywords"


@dataclass
class Gathering:
    """Holds the pages of an output in order, each as its file and its index there."""

    pages: list[tuple[Original, int]]
    for_archive: bool
    _indexes: dict[Original, list[int]] = field(init=False)

    def __post_init__(self) -> None:
        self._indexes = defaultdict(list)
        for original, index in self.pages:
            self._indexes[original].append(index)

    def _has_all_of(self, original: Original) -> bool:
        return len(set(self._indexes[original])) == original.page_count

    @property
    def whole_file(self) -> Original | None:
        """The file whose pages are just those of the output, if it may be kept as a whole."""
        first, _ = self.pages[0]
        is_whole = self.pages == [(first, index) for index in range(first.page_count)]
        return first if is_whole and not self.for_archive else None

    @property
    def lock(self) -> Original | None:
        """The file whose passwords and restrictions the output gets: the best guarded one."""

        def strength(original: Original) -> tuple[bool, bool, int]:
            pdf = original.pdf
            return original.needs_password, pdf.user_password_matched, -sum(pdf.allow)

        locked = [original for original in self._indexes if original.pdf.is_encrypted]
        return None if self.for_archive else max(locked, key=strength, default=None)

    def _lost_lock(self, original: Original) -> str | None:
        pdf, lock = original.pdf, self.lock
        if not pdf.is_encrypted or lock is original:
            return None
        if lock is None and original.needs_password:
            return f"the password of {original.name}"
        if extras.is_restricted(pdf) and not (lock and extras.have_one_lock(pdf, lock.pdf)):
            return f"the restrictions and the owner's password of {original.name}"
        return None

    def losses(self) -> list[str]:
        """Name what the output cannot keep, if it is not one of the files byte for byte."""
        lost = []
        for original, indexes in self._indexes.items():
            name = original.name
            if extras.is_signed(original.pdf):
                lost.append(f"the digital signature of {name}")
            if lock := self._lost_lock(original):
                lost.append(lock)
            # An attachment may say anything of the pages that are left out.
            if self.for_archive or not self._has_all_of(original):
                files = extras.attachments(original.pdf)
                lost += [f"the attachment {file!r} of {name}" for file in files]
            for index in indexes if self.for_archive else ():
                for one in annotations(original.pages[index]):
                    if notes.is_attachment(one):
                        lost.append(f"an attachment on page {index + 1} of {name}")
                    elif notes.is_note(one) and notes.is_unseen(one):
                        lost.append(f"a hidden note on page {index + 1} of {name}")
        return lost

    def gather(self, stack: ExitStack) -> Pdf:
        """Return the output. The files are changed on the way, so ask for `losses` first."""
        for original in self._indexes:
            extras.unsign(original.pdf)
        if whole := self.whole_file:
            # Then its tags, attachments and page labels are kept too.
            if whole.is_rewritten:
                whole.drop_old_content()
            return whole.pdf
        if lock := self.lock:
            output = lock.open()
            extras.empty(output)
        else:
            output = stack.enter_context(Pdf.new())
        for original, indexes in self._indexes.items():
            pages = [original.pages[index] for index in indexes]
            for page in pages if self.for_archive else ():
                pdfa.strip(page)
            parts.isolate(original.pdf, pages)
            if self._has_all_of(original) and not self.for_archive:
                extras.copy_attachments(original.pdf, output)
        lost_names: set[str] = set()
        for original, run in groupby(self.pages, lambda page: page[0]):
            places = {index: place for place, index in enumerate(original.pages)}
            copied = output.add_pages_from(original.pdf, [places[index] for _, index in run])
            lost_names.update(copied.dropped_dests)
            for key in _KEPT_INFO:
                # To make a `docinfo` that is missing, pikepdf would read every object of the file.
                value = str(entry(original.pdf.trailer, "/Info", key) or "")
                if value and key not in output.docinfo:
                    output.docinfo[key] = value
        if not all(map(self._has_all_of, self._indexes)):
            parts.drop_dead_ends(output, lost_names)
        return output
