"""Chooses the recogniser. Tesseract comes first, because it is the faster by far."""

from pathlib import Path

from pagestream_engine.protocol import EngineError, RecognizerName
from pagestream_page.ocr import ppocr_files, tessdata
from pagestream_page.ocr.recognizer import Recognizer

_NO_TESSERACT = (
    "Tesseract's language data is not installed; run `apt install tesseract-ocr-eng` or "
    "`conda install -c conda-forge tesseract`, or give --recognizer-model a folder with "
    "eng.traineddata"
)


def _tesseract(files: dict[str, Path]) -> Recognizer:
    from pagestream_page.ocr.tesseract import Tesseract

    return Tesseract(files)


def _ppocr(files: ppocr_files.Files) -> Recognizer:
    from pagestream_page.ocr.ppocr import PpOcr

    return PpOcr(files)


def _in_folder(name: RecognizerName | None, folder: Path) -> Recognizer:
    if not folder.is_dir():
        raise EngineError(f"the folder {folder} does not exist; check --recognizer-model")
    if name != "ppocr" and (languages := tessdata.find(folder)):
        return _tesseract(languages)
    if name != "tesseract" and (files := ppocr_files.in_folder(folder)):
        return _ppocr(files)
    wanted = {"tesseract": "*.traineddata files", "ppocr": "PP-OCR's det and rec *.onnx files"}
    lacking = wanted[name] if name else " or ".join(wanted.values())
    raise EngineError(f"{folder} does not hold {lacking}; check --recognizer-model")


def recognizer(name: RecognizerName | None, folder: str | None) -> Recognizer:
    """Load the named recogniser, or else the first available, from `folder` if one is given.

    With no folder, PP-OCR comes from the Hugging Face hub. Raises `EngineError` if none can be had.
    """
    if folder:
        return _in_folder(name, Path(folder))
    if name != "ppocr" and (languages := tessdata.find()):
        return _tesseract(languages)
    if name == "tesseract":
        raise EngineError(_NO_TESSERACT)
    try:
        files = ppocr_files.from_hub()
    except EngineError as error:
        raise EngineError(str(error) if name else f"{_NO_TESSERACT}. And {error}") from None
    return _ppocr(files)
