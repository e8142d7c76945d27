"""Tesseract's models on ONNX Runtime, with Tesseract's own library as the oracle."""

import random
import shutil
from unittest import mock

import pytest

from pagestream_page.models import ModelError
from pagestream_page.ocr import ppocr
from pagestream_page.ocr.tesseract.recognizer import Tesseract
from pagestream_page.ocr.tesseract.traineddata import TrainedData
from tests.support import drawn_lines, float_model
from tests.support.recognizers import models_of
from tests.support.typeset import need

LANGUAGES = ["eng", "deu", "fra", "rus", "ell", "ara", "heb", "hin", "chi_sim", "jpn"]


def check(file):
    ours, theirs, characters = drawn_lines.errors(file, 25)
    assert characters > 400
    # So few lines cannot show a tenth, which the `languages` benchmark does.
    assert ours <= 1.1 * theirs + 3


@pytest.mark.slow
@pytest.mark.parametrize("language", LANGUAGES)
def test_drawn_lines_have_no_more_errors_than_in_tesseract(language):
    need(language)
    check(models_of().tesseract[language])


def test_a_model_of_floats_is_read_as_tesseract_reads_it(tmp_path):
    float_model.write(models_of().tesseract["eng"], file := tmp_path / "eng.traineddata")
    check(file)


def test_the_word_list_is_read():
    words = TrainedData(models_of().tesseract["eng"]).words
    assert [word in words for word in ("harbour", "harbo", "harbourx", "")] == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize("length", [0, 3, 150, 5000, 400_000, 4_000_000])
def test_a_file_that_is_cut_off_is_named(tmp_path, length):
    (file := tmp_path / "eng.traineddata").write_bytes(
        models_of().tesseract["eng"].read_bytes()[:length]
    )
    with pytest.raises(
        ModelError, match=r"cannot load .*eng\.traineddata, since .*; install it again"
    ):
        Tesseract(TrainedData(file))


def test_damage_to_the_structure_raises_nothing_but_the_clear_error(tmp_path):
    chance, messages = random.Random(1), set()
    for number in range(40):
        file = shutil.copy(models_of().tesseract["eng"], tmp_path / f"{number}.traineddata")
        with file.open("r+b") as opened:
            # The table of contents and the first layers.
            opened.seek(chance.randrange(600))
            opened.write(chance.randbytes(8))
        try:
            Tesseract(TrainedData(file))
        except ModelError as error:
            messages.add(str(error).partition("since ")[2])
        file.unlink()
    assert {"it is damaged; install it again", "it is cut off; install it again"} <= messages


def test_the_makers_list_of_pp_ocrs_characters_is_read_as_text(tmp_path):
    model = mock.Mock()
    model.session.get_modelmeta().custom_metadata_map = {}
    model.session.get_outputs.return_value = [mock.Mock(shape=[1, 1, 7])]
    (tmp_path / "inference.yml").write_text(
        "PostProcess:\n  character_dict:\n  - '#'\n  - 0\n  - =\n  - y\n  - \u3000\n"
    )
    assert ppocr._characters(model, tmp_path / "inference.onnx") == ["", *"#0=y\u3000 "]
