"""Carries a PDF's lock and attachments over to a copy, and finds what the copy cannot keep."""

from collections.abc import Iterator
from typing import Any

from pikepdf import Dictionary, Name, NameTree, Pdf

from pagestream_page.pdf.objects import entry, keep_only, listed, reachable, remove


def _signed_fields(pdf: Pdf) -> Iterator[Any]:
    waiting = listed(pdf.Root, "/AcroForm", "/Fields")
    seen = set()
    while waiting:
        field = waiting.pop()
        if entry(field, "/V", "/ByteRange") is not None:
            yield field
        if field.objgen not in seen:
            waiting += listed(field, "/Kids")
        if field.is_indirect:
            seen.add(field.objgen)


def is_signed(pdf: Pdf) -> bool:
    """Return whether a PDF has a digital signature, which holds only for its very bytes."""
    return any(True for _ in _signed_fields(pdf))


def unsign(pdf: Pdf) -> None:
    """Remove the signatures, since readers take a broken one for a sign of forgery."""
    for field in list(_signed_fields(pdf)):
        remove(field, "/V", "/Lock")
    remove(pdf.Root, "/Perms", "/DSS")
    remove(entry(pdf.Root, "/AcroForm"), "/SigFlags")


def attachments(pdf: Pdf) -> dict[str, Any]:
    """Return the files that are attached to a PDF as a whole, by their names."""
    tree = entry(pdf.Root, "/Names", "/EmbeddedFiles")
    files = [*listed(pdf.Root, "/AF"), *reachable(tree, lambda one: "/Subtype" not in one)]
    found: dict[str, Any] = {}
    for file in files:
        if "/EF" in file and not any(file == other for other in found.values()):
            found[_free_name(str(file.get("/UF", file.get("/F", "unnamed"))), found)] = file
    return found


def _free_name(name: str, taken: Any) -> str:
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name} ({number})"
    return free


def copy_attachments(source: Pdf, output: Pdf) -> None:
    """Attach to `output` the files that `source` has."""
    associated = listed(source.Root, "/AF")
    for name, file in attachments(source).items():
        if "/Names" not in output.Root:
            output.Root.Names = Dictionary()
        if "/EmbeddedFiles" not in output.Root.Names:
            output.Root.Names.EmbeddedFiles = NameTree.new(output).obj
        tree = NameTree(output.Root.Names.EmbeddedFiles)
        copy = output.copy_foreign(file if file.is_indirect else source.make_indirect(file))
        tree[_free_name(name, tree)] = copy
        # An e-invoice is found through this list.
        if file in associated:
            output.Root.AF = [*listed(output.Root, "/AF"), copy]


def is_restricted(pdf: Pdf) -> bool:
    """Return whether a PDF forbids anything, such as printing, to all but its owner."""
    return pdf.is_encrypted and not all(pdf.allow)


def have_one_lock(one: Pdf, other: Pdf) -> bool:
    """Return whether two encrypted PDFs have the very same passwords and restrictions."""
    keys = "/O", "/P"
    return all(
        entry(one.trailer, "/Encrypt", key) == entry(other.trailer, "/Encrypt", key) for key in keys
    )


def empty(pdf: Pdf) -> None:
    """Take everything out of an open PDF but its lock.

    The owner's password is not known, so a lock can be kept only in the file that has it.
    """
    del pdf.pages[:]
    keep_only(pdf.Root, {"/Type", "/Pages"})
    keep_only(pdf.Root.Pages, {"/Type", "/Kids", "/Count"})
    keep_only(pdf.trailer, {"/Root", "/Size", "/ID", "/Encrypt"})
    pdf.Root.Type = Name.Catalog
