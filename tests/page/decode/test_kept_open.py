"""A long file stays open from one document's export to the next, and no longer."""

import pytest
from PIL import ExifTags, Image, TiffImagePlugin

from pagestream_page.decode import files
from pagestream_page.inputs import InputFile
from tests.support import pages
from tests.support.limits import LIMITS


def source_through(link, blob):
    link.symlink_to(blob)
    with files.reading(InputFile(link), LIMITS) as source:
        link.unlink()
        return source


def test_a_file_is_opened_once_for_many_links_and_closed_when_idle(tmp_path, monkeypatch):
    (blob := tmp_path / "blob").write_bytes(pages.tiff([1, 2]))
    monkeypatch.setattr(files, "_KEPT_UNLINKED_SECONDS", 600)
    first = source_through(tmp_path / "a", blob)
    files.close_deleted()
    assert source_through(tmp_path / "b", blob) is first
    monkeypatch.setattr(files, "_KEPT_UNLINKED_SECONDS", 0)
    files.close_deleted()
    assert source_through(tmp_path / "c", blob) is not first


def test_a_deleted_file_is_closed_at_once(tmp_path):
    (blob := tmp_path / "blob").write_bytes(pages.tiff([1, 2]))
    source = source_through(tmp_path / "a", blob)
    blob.unlink()
    files.close_deleted()
    with pytest.raises(ValueError, match="closed"):
        source.page(1)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("orientation", [3, 6])
def test_a_turned_page_of_a_tiff_is_the_same_each_time(tmp_path, compression, orientation):
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags[ExifTags.Base.Orientation] = orientation
    first, *rest = (pages.tiny_image(number) for number in (1, 2, 3))
    how = {"save_all": True, "append_images": rest, "tiffinfo": tags, "compression": compression}
    first.save(tmp_path / "turned.tif", **how)
    turn = Image.Transpose.ROTATE_180 if orientation == 3 else Image.Transpose.ROTATE_270
    expected = pages.tiny_image(3).transpose(turn)
    with files.reading(InputFile(tmp_path / "turned.tif"), LIMITS) as source:
        for _ in range(3):
            drawn = source.page(2).draw(1000).image
            assert (drawn.size, drawn.tobytes()) == (expected.size, expected.tobytes())
