"""Clean scans of some HTML, and a few sentences in each of several languages."""

import pymupdf

from pagestream_page.inputs import InputFile
from pagestream_page.options import ReadOptions
from pagestream_page.read import read_page
from tests.support.absent import absent
from tests.support.recognizers import models_of

TEXTS = {
    "eng": "The harbour master keeps a book of every vessel that enters, with her cargo and the "
    "name of her owner. It is copied each morning by a clerk from the customs house.",
    "deu": "Sehr geehrter Herr Müller, vielen Dank für Ihre Bestellung. Die Ware wird am Montag "
    "von unserem Lager in Köln verschickt, und die Rechnung ist mit der Lieferung fällig. Für "
    "größere Mengen gewähren wir auf Wunsch einen Nachlass.",
    "fra": "Nous avons bien reçu votre lettre du mois dernier, et nous vous remercions de la "
    "confiance que vous accordez à notre société. Le dossier sera étudié dès la rentrée par les "
    "élèves qui ont déjà travaillé sur ce problème.",
    "rus": "Утром дружная группа ушла к руслу реки, где царила тишина. Проводник напомнил, что "
    "дорога будет долгой и что воду следует беречь до самого вечера.",
    "heb": "בבוקר יצאה הקבוצה אל הנהר, שם שרר שקט גמור. המדריך הזהיר כי הדרך ארוכה 125 קילומטר "
    "וכי צריך לשמור על המים עד הערב.",
    "ara": "في الصباح خرجت المجموعة إلى النهر حيث ساد الهدوء التام وقال الدليل إن الطريق يبلغ 125 "
    "ميلا وإن علينا أن نحافظ على الماء حتى المساء",
}


def drawn(page, dpi=250):
    return page.get_pixmap(dpi=dpi, colorspace=pymupdf.csGRAY).pil_image()


def printed(html, size=(420, 300), dpi=250):
    """A scan of some HTML, and the page that it was made of."""
    page = pymupdf.open().new_page(width=size[0], height=size[1])
    page.insert_htmlbox(
        (30, 30, size[0] - 30, size[1] - 30),
        html,
        css="* {font-family: serif} td {padding: 3px 14px} table {border-collapse: collapse}",
    )
    return drawn(page, dpi), page


def in_language(language):
    direction = "rtl" if language in ("heb", "ara") else "ltr"
    return printed(f'<p dir="{direction}">{TEXTS[language]}</p>', dpi=300)[0]


def need(*languages):
    if lacking := set(languages) - models_of().tesseract.keys():
        absent(f"Tesseract's data for {', '.join(sorted(lacking))} is not installed")


def read(image, folder, recognizer="tesseract", installed=None, **options):
    """Read an image with no server, as if only the `installed` languages were."""
    need(*installed or ())
    image.save(path := folder / "page.png", compress_level=0)
    return read_page(
        InputFile(path), 0, ReadOptions(models=models_of(recognizer, installed), **options)
    )


def text_of(reading):
    return "\n".join(block.text for block in reading.content.blocks)
