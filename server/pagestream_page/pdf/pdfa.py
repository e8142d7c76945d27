"""Makes a PDF conform to PDF/A-2b."""

from typing import Any

from pikepdf import Array, Dictionary, Name, Pdf, parse_content_stream
from PIL import ImageCms

from pagestream_page.pdf.scans import MAX_SIDE_POINTS

_DRAWING_A_SCAN = {"q", "Q", "cm", "Do"}
_FILTERS = {"/DCTDecode", "/FlateDecode", "/CCITTFaxDecode", "/JBIG2Decode"}
_IMAGE_KEYS = {"/Type", "/Subtype", "/Width", "/Height", "/BitsPerComponent", "/ColorSpace"}
_IMAGE_KEYS |= {"/Filter", "/DecodeParms", "/Decode", "/Length", "/ImageMask", "/Name"}
_PAGE_KEYS = {"/Type", "/Parent", "/MediaBox", "/CropBox", "/Rotate", "/Contents", "/Resources"}


def _is_plain(image: Any) -> bool:
    filters, space = image.get("/Filter", []), image.get("/ColorSpace")
    if isinstance(space, Array) and space[0] == Name.Indexed:
        space = space[1]
    return (
        image.get("/Subtype") == Name.Image
        and set(image.keys()) <= _IMAGE_KEYS
        and set(map(str, [filters] if isinstance(filters, Name) else filters)) <= _FILTERS
        and (space is None or space in (Name.DeviceGray, Name.DeviceRGB))
    )


def _is_link(annotation: Any) -> bool:
    """Whether it only leads to a page or to an address."""
    action = annotation.get("/A", {})
    is_safe = action.get("/S") in (None, Name.GoTo, Name.URI) and "/Next" not in action
    return bool(annotation.get("/Subtype") == Name.Link and is_safe)


def is_plain_scan(page: Any) -> bool:
    """Return whether a page only draws images that PDF/A allows, and so can be kept as it is.

    Whether fonts, colours and transparency conform takes a validator to tell.
    """
    images = page.obj.get("/Resources", {}).get("/XObject", {})
    steps = parse_content_stream(page)
    drawn = [step.operands[0] for step in steps if str(step.operator) == "Do"]
    return (
        max(abs(float(edge)) for edge in page.mediabox) <= MAX_SIDE_POINTS
        and "/UserUnit" not in page.obj
        and all(map(_is_link, page.obj.get("/Annots", [])))
        and all(str(step.operator) in _DRAWING_A_SCAN for step in steps)
        and all(name in images and _is_plain(images[name]) for name in drawn)
    )


def reduce(page: Any) -> None:
    """Drop all of a page but its images, its content and its links."""
    links = list(filter(_is_link, page.obj.get("/Annots", [])))
    for key in set(page.obj.keys()) - _PAGE_KEYS:
        del page.obj[key]
    page.Resources = Dictionary(XObject=page.obj.get("/Resources", {}).get("/XObject", {}))
    for link in links:
        for key in set(link.keys()) - {"/Type", "/Subtype", "/Rect", "/A", "/Dest"}:
            del link[key]
        # Printed, and with no border.
        link.F, link.Border = 4, [0, 0, 0]
    if links:
        page.Annots = links


def declare(pdf: Pdf) -> None:
    """Add the colour profile and the metadata that PDF/A asks for."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    # The time at which it was made, so that the same pages give the same file.
    profile[24:36] = bytes([7, 208, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0])
    intent = Dictionary(
        Type=Name.OutputIntent,
        S=Name.GTS_PDFA1,
        OutputConditionIdentifier="sRGB",
        DestOutputProfile=pdf.make_stream(bytes(profile), N=3),
    )
    pdf.Root.OutputIntents = [intent]
    with pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False) as metadata:
        metadata.load_from_docinfo(pdf.docinfo)
        metadata["pdfaid:part"], metadata["pdfaid:conformance"] = "2", "B"
