"""Wrong characters on drawn lines, with each of Tesseract's models here and in its own library.

`--data` is a folder of `.traineddata` files. Each is loaded, and compared if CLDR has its language.
"""

from pathlib import Path

from pagestream_page import models
from pagestream_page.ocr import loaded
from tests.support import drawn_lines

FLAGS = {"data": "", "only": "eng,deu,fra,rus,ell,ara,heb,hin,chi_sim,jpn", "lines": 600}


async def run(_, data, only, lines):
    files = models.tesseract_files([Path(data)] if data else models.system_folders())
    errors = {}
    for language in only.split(",") if only else files:
        loaded.tesseract(files[language])
        if language.islower() and drawn_lines.locale_of(language):
            ours, theirs, characters = drawn_lines.errors(files[language], lines)
            if characters:
                errors[language] = [ours, theirs, characters]
                print(language, *errors[language], flush=True)
    worse = [language for language, (ours, theirs, _) in errors.items() if ours > 1.1 * theirs]
    return {
        "loaded": len(only.split(",") if only else files),
        "ours_theirs_characters": errors,
        "total": [sum(column) for column in zip(*errors.values(), strict=True)],
        "worse": worse,
        "passed": not worse,
    }
