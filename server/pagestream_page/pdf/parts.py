"""Cuts what ties some pages of a PDF to its other pages, so that a copy brings nothing of those."""

import re
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import Any

import pikepdf
from pikepdf import Array, Dictionary, Name, OutlineItem, Page, Pdf, Stream

from pagestream_page.pdf.objects import (
    Identity,
    annotations,
    entry,
    keep_only,
    listed,
    reachable,
    remove,
)

_NAME = re.compile(rb"/[^\x00\s()<>\[\]{}/%]*")
_ESCAPE = re.compile(rb"#([0-9A-Fa-f]{2})")
# The kinds of resource that can hold text or pictures.
_CATEGORIES = "/Font", "/XObject", "/Pattern", "/Shading", "/ExtGState", "/Properties"
# These lead to what the whole document shares: article threads, a program's own data, and parts.
_SHARED_PAGE_KEYS = "/B", "/PieceInfo", "/DPart", "/SeparationInfo", "/PresSteps"


def _unescaped(name: bytes) -> bytes:
    return _ESCAPE.sub(lambda escape: bytes.fromhex(escape[1].decode()), name)


def _names_in(holder: Any) -> set[bytes]:
    """Return all that looks like a name in the content of a page, a form or a Type 3 font."""
    content = holder.get("/CharProcs", holder.get("/Contents", holder))
    if isinstance(content, Dictionary):
        content = Array([stream for _, stream in content.items()])
    streams = content if isinstance(content, Array) else [content]
    data = b"\n".join(stream.read_bytes() for stream in streams if isinstance(stream, Stream))
    return set(map(_unescaped, set(_NAME.findall(data))))


def _used_resources(holder: Any) -> Dictionary:
    resources, names = holder.Resources, _names_in(holder)
    used = dict(resources.items())
    # A form or a font without resources of its own uses those of whatever draws it.
    borrowers = {
        _unescaped(Name(name).unparse()): one
        for category in ("/XObject", "/Font")
        if isinstance(used.get(category), Dictionary)
        for name, one in used[category].items()
        if entry(one, "/Subtype") in (Name.Form, Name.Type3) and "/Resources" not in one
    }
    while drawn := names & borrowers.keys():
        names = names.union(*(_names_in(borrowers.pop(name)) for name in drawn))
    for category in _CATEGORIES:
        if isinstance(used.get(category), Dictionary):
            items = used[category].items()
            used[category] = Dictionary(
                {name: one for name, one in items if _unescaped(Name(name).unparse()) in names}
            )
    return Dictionary(used)


def _own_objects(page: Page) -> Iterable[Any]:
    """Yield the dictionaries and streams that a page leads to, other than through other pages."""

    def is_own(one: Any) -> bool:
        return one.objgen == page.obj.objgen or one.get("/Type") not in (Name.Page, Name.Pages)

    return reachable(page.obj, is_own)


def drop_unused_resources(page: Page) -> None:
    """Leave a page, and each form and pattern in it, only the resources that it draws.

    Pages may share one list of resources, which holds the images and the forms of them all.
    """
    for holder in _own_objects(page):
        if isinstance(holder.get("/Resources"), Dictionary):
            try:
                holder.Resources = _used_resources(holder)
            except pikepdf.PdfError:
                # Content that cannot be decoded draws nothing.
                holder.Resources = Dictionary()


def _prune_field(field: Any, widgets: Container[Identity], seen: set[Identity]) -> bool:
    """Leave a field only the kids that lead to these widgets. Returns whether it has any."""
    if field.objgen in widgets:
        return True
    if field.is_indirect and field.objgen in seen:
        return False
    seen.add(field.objgen)
    kids = listed(field, "/Kids")
    kept = [kid for kid in kids if _prune_field(kid, widgets, seen)]
    if not kept:
        # An action may still refer to it.
        keep_only(field, set())
    elif len(kept) < len(kids):
        field.Kids = kept
        # Its value may be one that only the lost kids showed, or the name of a lost button.
        value = field.get("/V")
        is_overridden = all("/V" in kid and "/T" in kid for kid in kept)
        is_lost_button = isinstance(value, Name) and all(
            entry(kid, "/AP", "/N", str(value)) is None for kid in kept
        )
        if is_overridden or is_lost_button:
            remove(field, "/V", "/DV", "/RV")
    return bool(kept)


def drop_other_fields(pdf: Pdf, pages: list[Page]) -> None:
    """Drop the form fields that have no widget on these pages, with their values."""
    widgets = {one.objgen for page in pages for one in annotations(page) if one.is_indirect}
    form = entry(pdf.Root, "/AcroForm")
    seen: set[Identity] = set()
    if isinstance(form, Dictionary):
        form.Fields = [one for one in listed(form, "/Fields") if _prune_field(one, widgets, seen)]
        # XFA holds all the values once more, and only fonts are needed to fill a field in.
        remove(form, "/XFA", "/CO")
        remove(entry(form, "/DR"), "/XObject", "/Pattern")
    # A widget may hang under a field that the form does not list.
    for page in pages:
        for widget in annotations(page):
            field, above = widget, {widget.objgen}
            while isinstance(field.get("/Parent"), Dictionary) and field.Parent.objgen not in above:
                field = field.Parent
                above.add(field.objgen)
            if widget.get("/Subtype") == Name.Widget and field.objgen not in seen:
                _prune_field(field, widgets, seen)


def isolate(pdf: Pdf, pages: list[Page]) -> None:
    """Change an open PDF, so that these pages lead to nothing of the others."""
    drop_other_fields(pdf, pages)
    own = {one.objgen for page in pages for one in annotations(page)}
    for page in pages:
        remove(page.obj, *_SHARED_PAGE_KEYS)
        for one in _own_objects(page):
            # A reply, a pop-up or an action may refer to an annotation on another page.
            if "/Rect" in one and "/Subtype" in one and one.is_indirect and one.objgen not in own:
                keep_only(one, set())
        drop_unused_resources(page)


def _with_destinations(items: list[OutlineItem]) -> list[OutlineItem]:
    kept = []
    for item in items:
        item.children[:] = _with_destinations(item.children)
        leads_nowhere = item.destination is None and item.action is None
        kept += item.children if leads_nowhere else [item]
    return kept


def drop_dead_ends(output: Pdf, lost_names: Container[str]) -> None:
    """Drop the bookmarks and the links that name a page which was not copied."""
    with suppress(pikepdf.OutlineStructureError), output.open_outline() as outline:
        outline.root[:] = _with_destinations(outline.root)
    for page in output.pages:
        if "/Annots" in page.obj:
            page.Annots = [one for one in annotations(page) if _target(one) not in lost_names]


def _target(annotation: Any) -> str | None:
    """Return the name of the destination that a link leads to, if it has one."""
    target = annotation.get("/Dest", entry(annotation, "/A", "/D"))
    is_named = annotation.get("/Subtype") == Name.Link and isinstance(target, Name | pikepdf.String)
    return str(target) if is_named else None
