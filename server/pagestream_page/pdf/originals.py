"""Readies the pages of a PDF that was sent, so that they hold no text but what was read."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pikepdf
from pikepdf import Pdf

from pagestream.v1.document_pb2 import Page
from pagestream_page.inputs import InputFile
from pagestream_page.pdf import page_tree, parts, stale
from pagestream_page.pdf.layers import ExistingText
from pagestream_page.pdf.objects import entry, listed, remove

if TYPE_CHECKING:
    # PyMuPDF is slow to import, and a PDF of images does not need it.
    from pagestream_page.decode.pdf.visibility import PageText
    from pagestream_page.pdf.rewriting import Rewriter


def text_of(page: Page) -> str:
    """Return a page's present text."""
    return "\n".join(block.text for block in page.blocks)


def _keeps_its_text(page: Page, drawn: Any) -> bool:
    """Return whether a page's own text is all that was read. Words in its images are not."""
    # Only what a recogniser has read is in `raw`.
    has_words_in_images = bool(page.raw and page.lines) and bool(drawn.get_image_info())
    return page.born_digital and not (page.corrections or has_words_in_images)


def _covered_letters(text: "PageText") -> str:
    """Return the letters that a page paints in vain. An earlier OCR's layer is not among them."""
    covered = []
    for number, indexes in text.hidden.items():
        if text.runs[number].is_painted:
            letters = text.runs[number].letters()
            covered += [letters[index] for index in sorted(indexes)]
    return "".join(covered)


@dataclass(frozen=True)
class Readied:
    """Says what text a page of a PDF has once it is readied."""

    # Its own text is all that was read, so it needs no invisible text.
    is_complete: bool = False
    # Otherwise, these of its words need none.
    existing_text: ExistingText = field(default_factory=ExistingText)
    # Text that must go could not be taken out, so an image of the page has to replace it.
    must_be_drawn: bool = False


@dataclass(frozen=True)
class Part:
    """Names the few pages of a long PDF that an output needs."""

    # For each page's index, the number of its object.
    objects: dict[int, int]
    page_count: int


class Original:
    """Holds a PDF that pages are copied from. Call `ready` for each of them, and then `settle`."""

    def __init__(self, file: InputFile, name: str, stack: ExitStack, part: Part | None) -> None:
        self.file, self.name, self._stack = file, name, stack
        self.needs_password = False
        try:
            self.pdf = self.open(walks_pages=not part)
        except pikepdf.PasswordError:
            self.needs_password = True
            self.pdf = self.open(walks_pages=not part)
        if part and page_tree.prune(self.pdf, list(part.objects.values())):
            # The keys are the indexes in the file as it was sent, in the order of `pdf`.
            self.pages = dict(zip(part.objects, self.pdf.pages, strict=True))
            self.page_count = part.page_count
        else:
            self._take_all_of(self.open() if part else self.pdf)
        # For each word that was corrected or covered, what stands there now.
        self.changed_words: dict[str, str] = {}
        self.is_rewritten = False
        # Some form fields have become a part of their page's content.
        self.has_lost_fields = False
        self._rewritten: list[int] = []
        self._outlined: list[int] = []

    def _take_all_of(self, pdf: Pdf) -> None:
        self.pdf, self.pages = pdf, dict(enumerate(pdf.pages))
        self.page_count = len(self.pages)

    def open(self, path: Path | None = None, walks_pages: bool = True) -> Pdf:
        """Open the file as it was sent once more, or else a copy of it at `path`."""
        password = self.file.password if self.needs_password else ""
        return self._stack.enter_context(
            Pdf.open(path or self.file.path, password=password, inherit_page_attributes=walks_pages)
        )

    @cached_property
    def _rewriter(self) -> "Rewriter":
        from pagestream_page.pdf.rewriting import Rewriter

        rewriter = Rewriter(self.file)
        self._stack.callback(rewriter.close)
        return rewriter

    def _may_have_unseen_layers(self, index: int) -> bool:
        """Return whether a page uses layers, and the file starts with some switched off."""
        layers = entry(self.pdf.Root, "/OCProperties", "/D")
        are_all_on = entry(layers, "/BaseState") != pikepdf.Name.OFF and not listed(layers, "/OFF")
        if layers is None or (are_all_on and not listed(layers, "/AS")):
            return False
        resources = self.pages[index].obj.get("/Resources")
        return any(entry(resources, key) is not None for key in ("/Properties", "/XObject"))

    def _note_changed_words(self, page: Page, text: "PageText", drawn: Any) -> None:
        if page.corrections:
            self.changed_words |= stale.changes(drawn.get_text(), text_of(page))
        elif covered := _covered_letters(text):
            # Other words may differ only because an engine has read them otherwise.
            changes = stale.changes(drawn.get_text(), text_of(page))
            self.changed_words |= stale.touching(changes, covered)

    def ready(self, page: Page, drawn: Any) -> Readied:
        """Take out of a page the text that is hidden, garbled or out of date.

        `drawn` is PyMuPDF's page.
        """
        from pagestream_page.decode.pdf import visibility
        from pagestream_page.pdf.rewriting import hides_letters

        index, text = page.input.index, visibility.examine(drawn)
        self._note_changed_words(page, text, drawn)
        is_complete = _keeps_its_text(page, drawn)
        existing = ExistingText() if is_complete else ExistingText.of(drawn, page.rotation)
        is_garbled = bool(page.blocks) and not existing.agrees_with(text_of(page))
        is_wrong = bool(existing.visible) and (is_garbled or bool(page.corrections))
        spells_hidden = any(number in text.hidden for runs, _ in text.spellings for number in runs)
        as_outlines = is_wrong or spells_hidden
        has_layers = self._may_have_unseen_layers(index)
        if as_outlines or has_layers or hides_letters(text):
            self._rewritten.append(index)
            rewritten = self._rewriter.rewrite(index, text, as_outlines, has_layers)
            if rewritten is None:
                return Readied(must_be_drawn=True)
            if as_outlines:
                self._outlined.append(index)
                return Readied()
            if existing.visible:
                existing = ExistingText.of(rewritten, page.rotation)
        return Readied(is_complete, existing)

    def settle(self, scratch: Path) -> None:
        """Make `pdf` and `pages` the readied ones, through the file `scratch` if any changed."""
        if not (self._rewritten and self._rewriter.is_changed):
            return
        self._rewriter.save(scratch)
        self._take_all_of(self.open(scratch))
        self.is_rewritten = True
        for index in self._rewritten:
            # These hold a picture of the page, or a program's own copy of it.
            remove(self.pages[index].obj, "/Thumb", "/PieceInfo")
        for index in self._outlined:
            stale.drop_spellings(self.pdf, self.pages[index])
        self.has_lost_fields = self._rewriter.has_flattened

    def drop_old_content(self) -> None:
        """Cut the ties to what the rewritten pages held before, for a copy of the whole file."""
        if self.has_lost_fields:
            parts.drop_other_fields(self.pdf, list(self.pages.values()))
        for page in self.pages.values():
            parts.drop_unused_resources(page)
        # This holds a search index, among other things.
        remove(self.pdf.Root, "/PieceInfo")
