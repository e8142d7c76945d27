"""Reads the pages of image files, through Pillow."""

import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

from pagestream_page.decode import tiff
from pagestream_page.decode.source import Raster, Scan, check_size, fitting
from pagestream_page.inputs import Limits, UnreadableError

# We check the size ourselves, page by page.
Image.MAX_IMAGE_PIXELS = None

_PILLOW_NAMES = {"WebP": "WEBP", "PNM": "PPM", "JPEG 2000": "JPEG2000", "HEIC": "HEIF"}
# The long side of a page whose file gives no resolution, or only a screen's.
_USUAL_INCHES = 11
_SCREEN_DPI = 96
_SIDEWAYS = (5, 6, 7, 8)
# The formats and modes that a PDF holds as they are.
_KEPT: dict[str | None, tuple[str, ...]] = {
    **dict.fromkeys(("JPEG", "MPO"), ("L", "RGB", "CMYK")),
    "JPEG2000": ("L", "RGB"),
    "PNG": ("1", "L", "P", "RGB"),
}
_LOSSY = ("JPEG", "MPO", "JPEG2000", "WEBP", "HEIF")


def _enable_heic() -> None:
    try:
        import pillow_heif
    except ModuleNotFoundError:
        raise UnreadableError(
            "UNSUPPORTED_FORMAT",
            'HEIC needs the `heic` extra on the server (pip install ".[server,heic]")',
        ) from None
    pillow_heif.register_heif_opener(
        thumbnails=False, depth_images=False, aux_images=False, decode_threads=1
    )


def _resolution(image: Image.Image) -> tuple[float, float]:
    """Pixels to an inch, across and down the stored image. Without a unit, only their ratio."""
    given = image.info.get("dpi") or image.info.get("aspect") or image.info.get("jfif_density")
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        # `info` keeps what an earlier page said.
        tags = image.tag_v2
        unit = 2.54 if tags.get(TiffImagePlugin.RESOLUTION_UNIT) == 3 else 1
        sides = TiffImagePlugin.X_RESOLUTION, TiffImagePlugin.Y_RESOLUTION
        given = [float(tags.get(side, 0)) * unit for side in sides]
    across, down = map(float, given or (1, 1))
    return (across, down) if across > 0 and down > 0 and 0.2 < across / down < 5 else (1, 1)


def _eight_bit(image: Image.Image) -> Image.Image:
    deep = image if image.mode == "F" else image.convert("I").convert("F")
    low, peak = deep.getextrema()
    assert not isinstance(low, tuple)
    assert not isinstance(peak, tuple)
    # A picture that uses only part of its range, as 12 bits in 16 do, is stretched.
    # An even one is not, or a black page would turn white.
    white = peak if image.mode == "F" or peak > 65535 or low < peak / 4 else 65535
    page = deep.point(lambda value: value * (255 / (white or 1)) + 0.5).convert("L")
    # Pillow inverts only the shallower TIFFs in which 0 is white.
    tags = getattr(image, "tag_v2", {})
    inverted = tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0
    return ImageOps.invert(page) if inverted else page


def _flatten(image: Image.Image) -> Image.Image:
    """8-bit grey or RGB, as it would look on white paper."""
    if image.mode.startswith(("I", "F")):
        return _eight_bit(image)
    if image.has_transparency_data:
        ink = image if image.mode == "RGBA" else image.convert("RGBA")
        paper = Image.new("RGB", image.size, "white")
        paper.paste(ink, mask=ink)
        return paper
    # A TIFF's next page is decoded over this one, which must therefore be copied.
    if image.mode in ("L", "RGB") and image.format != "TIFF":
        image.load()
        return image
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


@dataclass(frozen=True)
class Frame:
    """Implements `Page` for an image."""

    image: Image.Image
    path: Path

    @property
    def _orientation(self) -> int:
        with warnings.catch_warnings(action="ignore"):
            found = self.image.getexif().get(ExifTags.Base.Orientation)
        return found if isinstance(found, int) else 1

    def _shape(self) -> tuple[float, float, float]:
        """Its width and height in square pixels, once it is turned, and how many make an inch."""
        (across, down), (width, height) = _resolution(self.image), self.image.size
        if self._orientation in _SIDEWAYS:
            across, down = down, across
            # Pillow gives a TIFF's size as it is once turned.
            width, height = (width, height) if self.image.format == "TIFF" else (height, width)
        # A fax has pixels twice as tall as they are wide. Under 3% is not worth a resampling.
        stretch = across / down if abs(across / down - 1) > 0.03 else 1
        return width * max(1, 1 / stretch), height * max(1, stretch), max(across, down)

    def _pixels(self) -> Image.Image:
        with warnings.catch_warnings(action="ignore"):
            ImageOps.exif_transpose(self.image, in_place=True)
            return _flatten(self.image)

    def scan(self) -> Scan:
        """Describe the image as it was sent."""
        image, (width, height, dpi) = self.image, self._shape()
        dpi = dpi if dpi > _SCREEN_DPI + 1 else max(width, height) / _USUAL_INCHES
        is_kept = image.mode in _KEPT.get(image.format, ())
        if image.format == "PNG":
            # Its depth is at byte 24, and Pillow hides a deep one.
            with self.path.open("rb") as file:
                is_kept &= file.read(25)[24] <= 8 and not image.has_transparency_data
        return Scan(
            (72 * width / dpi, 72 * height / dpi),
            self._pixels,
            image.format in _LOSSY or "jpeg" in str(image.info.get("compression")),
            self.path if is_kept else None,
            self._orientation,
            image.mode == "CMYK" or image.format == "JPEG2000",
        )

    def draw(self, max_edge: int) -> Raster:
        width, height, dpi = self._shape()
        page = self._pixels()
        scale = min(1, fitting(width, height, max_edge))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        if size != page.size:
            page = page.resize(size, Image.Resampling.LANCZOS)
        return Raster(page, dpi * scale if dpi > _SCREEN_DPI + 1 else max(size) / _USUAL_INCHES)

    def text_layer(self) -> None:
        return None


class ImageFile:
    """Reads an image file as a `Source`. Only a TIFF can have more than one page."""

    def __init__(self, path: Path, kind: str, limits: Limits) -> None:
        if kind == "HEIC":
            _enable_heic()
        self._kind, self._limits = _PILLOW_NAMES.get(kind, kind), limits
        self._path, self._last = path, -1
        with ExitStack() as stack:
            self._file = stack.enter_context(path.open("rb"))
            self._frames = tiff.page_frames(self._file) if kind == "TIFF" else []
            self._image = self._start()
            stack.pop_all()
        self.page_count = len(self._frames) or 1

    def _start(self) -> Image.Image:
        with warnings.catch_warnings(action="ignore"):
            return Image.open(self._file, formats=[self._kind])

    def check(self) -> None:
        """Refuse a PNG, WebP or HEIC with several images, and a lone page that is damaged."""
        # A JPEG's further frames are previews. Those of another kind could be pages.
        if (
            self._kind in ("PNG", "WEBP", "HEIF")
            and (count := getattr(self._image, "n_frames", 1)) > 1
        ):
            cause = f"it holds {count} images, and only a TIFF or a PDF can have pages"
            raise UnreadableError("UNSUPPORTED_FORMAT", cause)
        if self.page_count > 1:
            return
        image = self.page(0).image
        if self._kind == "PNG":
            # Its checksums show damage in a twentieth of the time.
            image.verify()
        else:
            # A JPEG is decoded at an eighth of its size, which still reads all its bytes.
            image.draft("L", (1, 1))
            image.load()

    def page(self, index: int) -> Frame:
        """Return the page at `index`, from 0. Raises UnreadableError if it has too many pixels."""
        # Drawing turns the frame in place, so the same one must be loaded anew.
        if index == self._last and index > 0:
            # Opening a TIFF again would walk through all the frames before this one.
            self._image.seek(0)
        elif index == self._last:
            self._image = self._start()
        self._last = index
        if self._frames:
            # Pillow would carry an earlier page's transparency or XMP orientation over.
            if self._image.tell() != self._frames[index]:
                self._image.info = {}
            self._image.seek(self._frames[index])
        check_size("the page", *self._image.size, self._limits.page_pixels)
        return Frame(self._image, self._path)

    def close(self) -> None:
        """Close the file. A page that was drawn keeps its pixels."""
        self._file.close()
