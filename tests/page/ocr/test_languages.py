"""A page's language is found among those that are installed."""

import pymupdf
import pytest
from PIL import Image

from pagestream.v1 import document_pb2 as pb
from pagestream_page.inputs import InputFile
from pagestream_page.ocr import loaded
from pagestream_page.ocr.vocabulary import Vocabulary
from pagestream_page.options import ReadOptions
from pagestream_page.read import read_page
from pagestream_server.document.page import describe
from tests.page.sheets import PROSE
from tests.support import scans
from tests.support.pages import encode
from tests.support.recognizers import models_of
from tests.support.typeset import TEXTS, in_language, need, printed, read, text_of


@pytest.mark.parametrize("language", TEXTS)
def test_a_page_reads_as_well_as_with_its_language_named(tmp_path, language):
    found, named = (
        read(in_language(language), tmp_path, installed=TEXTS, languages=languages)
        for languages in ((), (language,))
    )
    assert found.recognition.languages == (language,)
    assert text_of(found) == text_of(named)
    assert scans.distance(text_of(found), TEXTS[language]) < 0.02


@pytest.mark.parametrize("language", ["heb", "ara"])
def test_a_number_keeps_its_digits_in_a_line_that_runs_from_the_right(tmp_path, language):
    words = text_of(read(in_language(language), tmp_path, installed=["eng", language])).split()
    truth = TEXTS[language].split()
    assert words[words.index("125") - 1] == truth[truth.index("125") - 1]


def test_a_real_arabic_page_is_in_logical_order_from_its_right_column(real_paper, tmp_path):
    reading = read(Image.open(real_paper / "pages/arabic.png"), tmp_path, installed=["eng", "ara"])
    text = text_of(reading)
    assert reading.recognition.languages[0] == "ara"
    assert text.index("واقع الحياة") < text.index("السياسة القطرية")


def test_latin_words_in_a_russian_line_are_read(tmp_path):
    image, _ = printed(f"<p>{TEXTS['rus']} Мы купили Microsoft Windows вчера.</p>", dpi=300)
    reading = read(image, tmp_path, installed=["eng", "rus"])
    assert text_of(reading).endswith("купили Microsoft Windows вчера.")
    assert reading.recognition.languages == ("rus", "eng")


@pytest.mark.parametrize("language", ["deu", "fra"])
def test_a_missing_language_is_named_or_else_read_by_pp_ocr(tmp_path, language):
    alone, both = (
        read(in_language(language), tmp_path, name, ["eng"]) for name in ("tesseract", "auto")
    )
    assert (alone.recognition.missing_language, both.recognition.missing_language) == (language, "")
    assert both.recognition.languages == (language,)
    assert scans.distance(text_of(both), TEXTS[language]) < 0.01


def test_a_missing_language_is_named_in_an_image_on_a_born_digital_page(tmp_path):
    page = (pdf := pymupdf.open()).new_page()
    page.insert_textbox((60, 60, 540, 300), PROSE * 2)
    page.insert_image((60, 320, 340, 520), stream=encode(in_language("deu")))
    pdf.save(path := tmp_path / "letter.pdf")
    options = ReadOptions(models=models_of("tesseract", ["eng"]), text_layer=True)
    describe(result := pb.Page(), read_page(InputFile(path), 0, options).rendered)
    assert (result.status, result.reason) == (pb.PAGE_STATUS_SUSPECT, "language")
    assert "tesseract-ocr-deu" in result.detail


def test_a_language_that_is_named_is_not_doubted(tmp_path):
    recognition = read(
        in_language("deu"), tmp_path, installed=["eng"], languages=("eng",)
    ).recognition
    assert (recognition.languages, recognition.missing_language) == (("eng",), "")


def test_a_word_list_has_no_preference_between_apostrophes():
    need("fra")
    vocabulary = Vocabulary([loaded.trained_data(models_of().tesseract["fra"])])
    assert vocabulary.knows("d'Espagne")
    assert vocabulary.knows("d\u2019Espagne")
