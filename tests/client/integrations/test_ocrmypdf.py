"""The plugin, in the real OCRmyPDF."""

import io
import subprocess
import sys

import pymupdf
import pytest
from PIL import Image

from pagestream import Client
from pagestream_page import models
from tests.support.absent import absent
from tests.support.accuracy import edit_distance
from tests.support.pages import encode
from tests.support.processes import clean_environment

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("integrations")]
TEXT = "\n".join(
    [
        "The lamp on the north pier was inspected this morning, in calm weather.",
        "The tower is sound, and the gallery rail has been painted since our visit.",
        "Two panes on the seaward side are cracked, and let in spray during a gale.",
        "The signal was sounded three times, and could be heard from the far quay.",
    ]
    * 3
)


@pytest.fixture
def ocrmypdf(program, tmp_path):
    program("tesseract"), program("gs")

    def run(*flags, **variables):
        plugin = "--plugin", "pagestream.integrations.ocrmypdf"
        command = [sys.executable, "-m", "ocrmypdf", *plugin, *flags, "in.pdf", "out.pdf"]
        env = clean_environment(**variables)
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def write_scan(path, *turns, dpi=200, scale=1, text=TEXT):
    """Each page is the text, turned by so many degrees. Returns the upright page's words."""
    printed = pymupdf.open().new_page(width=500, height=350)
    printed.insert_text((40, 60), text, fontname="tiro", fontsize=13, lineheight=1.5)
    image = Image.open(io.BytesIO(printed.get_pixmap(dpi=dpi).tobytes("png"))).convert("L")
    with pymupdf.open() as scan:
        for degrees in turns:
            turned = image.rotate(degrees, Image.Resampling.BICUBIC, degrees >= 90, fillcolor=255)
            width, height = (scale * side * 72 / dpi for side in turned.size)
            page = scan.new_page(width=width, height=height)
            page.insert_image(page.rect, stream=encode(turned))
        scan.save(path)
    return printed.get_text("words")


def check_words(page, printed, matrix):
    """The page has the printed words, each where `matrix` puts it."""
    hidden = page.get_text("words")
    assert edit_distance(" ".join(word[4] for word in hidden), " ".join(TEXT.split())) < 0.01
    for *box, text, _, _, _ in printed:
        centre = pymupdf.Point(box[0] + box[2], box[1] + box[3]) / 2 * matrix
        under = [word[4] for word in hidden if centre in pymupdf.Rect(word[:4])]
        assert [word.strip(".,") for word in under] == [text.strip(".,")]


def test_with_nothing_started_each_word_lies_on_its_print(ocrmypdf, tmp_path):
    printed = write_scan(tmp_path / "in.pdf", 0, 90, 2)
    done = ocrmypdf("--sidecar", "out.txt", "--no-use-threads")
    assert done.returncode == 0, done.stderr
    with pymupdf.open(tmp_path / "out.pdf") as result:
        assert "Pagestream" in result.metadata["creator"]
        check_words(result[0], printed, pymupdf.Identity)
        check_words(result[1], printed, pymupdf.Matrix(0, -1, 1, 0, 0, 500))
        about_centre = pymupdf.Matrix(1, 0, 0, 1, -250, -175) * pymupdf.Matrix(-2)
        check_words(result[2], printed, about_centre * pymupdf.Matrix(1, 0, 0, 1, 250, 175))
    assert (tmp_path / "out.txt").read_text().count("seaward side") == 9


def test_pages_are_turned_and_straightened_and_no_session_stays(ocrmypdf, real, tmp_path):
    # As in a PDF that was made of photos, these pages claim to be huge.
    printed = write_scan(tmp_path / "in.pdf", 90, 2, dpi=216, scale=3)
    done = ocrmypdf("--rotate-pages", "--deskew", PAGESTREAM_SERVER=real.address)
    assert done.returncode == 0, done.stderr
    with pymupdf.open(tmp_path / "out.pdf") as result:
        for page in result:
            assert page.rect.width > page.rect.height
            check_words(page, printed, pymupdf.Matrix(3, 3) * page.derotation_matrix)
    with Client(real.address) as client:
        assert not list(client.sessions())


def test_the_language_is_found_without_being_named(ocrmypdf, real, tmp_path):
    if "deu" not in models.tesseract_files(models.system_folders()):
        absent("Tesseract has no German; install tesseract-ocr-deu")
    text = "Die Tür des Turmes wurde früh geöffnet, und der Wärter prüfte die große Lampe.\n" * 8
    write_scan(tmp_path / "in.pdf", 0, text=text)
    assert ocrmypdf("--sidecar", "out.txt", PAGESTREAM_SERVER=real.address).returncode == 0
    assert (tmp_path / "out.txt").read_text().count("Wärter prüfte die große") == 8


def test_a_language_that_is_missing_is_named(ocrmypdf, real, tmp_path):
    write_scan(tmp_path / "in.pdf", 0)
    done = ocrmypdf("-l", "xyz", PAGESTREAM_SERVER=real.address)
    assert done.returncode == 7
    assert "xyz" in done.stderr
    assert "Traceback" not in done.stderr
