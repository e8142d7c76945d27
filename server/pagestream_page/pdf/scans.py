"""Makes PDF pages of images, with the images' own bytes wherever a PDF can hold those."""

import io
from pathlib import Path

from pikepdf import Array, Dictionary, Name, Object, Page, Pdf
from PIL import Image, ImageDraw

from pagestream_page.decode.source import Raster, Scan
from pagestream_page.image import encoding, upright
from pagestream_page.pdf import disk
from pagestream_page.placement import Placement

_A4_POINTS = 595, 842
# PDF readers accept no page that is smaller or larger.
_MIN_SIDE_POINTS = 3
MAX_SIDE_POINTS = 14_400
_JPEG_QUALITY = 90
# Text takes fewer bytes than this as a fax. A page that takes more has halftones.
_HALFTONE_BYTES_PER_PIXEL = 0.02
_BATCH_BYTES = 8 << 20
_BATCH_PAGES = 50
# For each EXIF orientation, this matrix puts the stored image on a page of size 1.
_MATRICES = {
    2: (-1, 0, 0, 1, 1, 0),
    3: (-1, 0, 0, -1, 1, 1),
    4: (1, 0, 0, -1, 0, 1),
    5: (0, -1, -1, 0, 1, 1),
    6: (0, -1, 1, 0, 0, 1),
    7: (0, 1, 1, 0, 0, 0),
    8: (0, 1, -1, 0, 1, 0),
}


def _is_black_and_white(image: Image.Image) -> bool:
    return image.mode == "L" and not any(image.histogram()[1:255])


def _encoded(scan: Scan) -> bytes:
    image = encoding.without_colour(scan.pixels())
    if _is_black_and_white(image):
        image = image.convert("1", dither=Image.Dither.NONE)
        # A PDF takes a fax as it is if it has one strip.
        files = [encoding.saved(image, "TIFF", compression="group4", strip_size=1 << 30)]
        if len(files[0]) > _HALFTONE_BYTES_PER_PIXEL * image.width * image.height:
            files.append(encoding.saved(image, "PNG"))
        return min(files, key=len)
    # What was compressed with loss would grow tenfold without.
    if scan.is_lossy:
        return encoding.saved(image, "JPEG", quality=_JPEG_QUALITY, optimize=True)
    return encoding.saved(image, "PNG")


def of_raster(raster: Raster) -> Scan:
    """Describe a page that has been drawn."""
    width, height = (72 * side / raster.dpi for side in raster.image.size)
    return Scan((width, height), lambda: raster.image, is_lossy=not raster.clean)


def as_read(raster: Raster, placement: Placement, is_lossy: bool) -> Scan:
    """Describe the page that a placement makes of an image."""
    image = upright.placed(raster.image, placement)
    if _is_black_and_white(raster.image):
        # In grey it would take many times the space.
        image = image.convert("1", dither=Image.Dither.NONE).convert("L")
    return of_raster(Raster(image, raster.dpi, clean=not is_lossy))


def of_notice(text: str) -> Scan:
    """Describe a page that says only this. It is an image, so that it needs no font."""
    image = Image.new("1", (3 * _A4_POINTS[0], 3 * _A4_POINTS[1]), 1)
    ImageDraw.Draw(image).text((72, 60), text, 0, font_size=30)
    return Scan(_A4_POINTS, lambda: image.convert("L"))


def draw_only(pdf: Pdf, page: Page, image: Object, matrix: str) -> None:
    """Make an image, placed by a matrix, the whole content of a page."""
    page.Resources = Dictionary(XObject=Dictionary(Scan=image))
    page.Contents = pdf.make_stream(f"q {matrix} cm /Scan Do Q".encode())


def _add_page(pdf: Pdf, scan: Scan, for_archive: bool) -> tuple[Pdf, int]:
    """Add a scan's page. Returns a PDF to keep open until `pdf` is saved, and its size."""
    # It is slow to import, and a PDF of pages that are copied does not need it.
    import img2pdf

    # PDF/A would need a colour profile for CMYK, and has rules of its own for JPEG 2000.
    file = None if for_archive and scan.is_exotic else scan.file
    data = file.read_bytes() if file else _encoded(scan)
    made = img2pdf.convert(
        data,
        rotation=img2pdf.Rotation.none,
        layout_fun=img2pdf.get_layout_fun(_A4_POINTS),
        first_frame_only=True,
    )
    holder = Pdf.open(io.BytesIO(made))
    [(_, image)] = holder.pages[0].Resources.XObject.items()
    space = image.ColorSpace
    if for_archive and isinstance(space, Array) and space[0] == Name.ICCBased:
        image.ColorSpace = Name.DeviceGray if space[1].N == 1 else Name.DeviceRGB
    scale = min(MAX_SIDE_POINTS / max(scan.size), 1)
    width, height = (max(round(side * scale, 2), _MIN_SIDE_POINTS) for side in scan.size)
    place = _MATRICES.get(scan.orientation if file else 1, (1, 0, 0, 1, 0, 0))
    matrix = " ".join(f"{n * side:g}" for n, side in zip(place, (width, height) * 3, strict=True))
    draw_only(pdf, pdf.add_blank_page(page_size=(width, height)), pdf.copy_foreign(image), matrix)
    return holder, len(data)


class ImagePages:
    """Writes image pages to files in `folder`, a few at a time, so that none stays in memory."""

    def __init__(self, folder: Path, for_archive: bool) -> None:
        self._folder, self._for_archive = folder, for_archive
        self._number = self._bytes = 0
        self._pdf, self._holders = Pdf.new(), list[Pdf]()

    @property
    def _path(self) -> Path:
        return self._folder / f"scans-{self._number}.pdf"

    def add(self, scan: Scan) -> tuple[Path, int]:
        """Return the file in which the scan will be after `flush`, and its index there."""
        holder, size = _add_page(self._pdf, scan, self._for_archive)
        self._holders.append(holder)
        self._bytes += size
        return self._path, len(self._holders) - 1

    def flush_if_full(self) -> None:
        """Write the pages that have been added, if they make a batch."""
        if self._bytes > _BATCH_BYTES or len(self._holders) >= _BATCH_PAGES:
            self.flush()

    def flush(self) -> None:
        """Write the pages that have been added."""
        if self._holders:
            disk.save(self._pdf, self._path, deterministic_id=True)
            self._number += 1
            self._pdf, self._holders, self._bytes = Pdf.new(), [], 0
