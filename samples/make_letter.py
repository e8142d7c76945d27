"""Makes letter.pdf, the sample scan, and letter.txt, its text. The letter is invented."""

import io
import random
from pathlib import Path

import pymupdf
from PIL import Image, ImageFilter

PAGES = [
    """
    <h1>Harbour Light Inspection</h1>
    <p>The lamp on the north pier was inspected on the morning of 14 March, in calm weather. The
    tower is sound, and the gallery rail has been painted since the last visit.</p>
    <h2>Findings</h2>
    <p>The lens turns once in twenty seconds, as it should. Two panes on the seaward side are
    cracked and let in spray during a gale. The fog signal was sounded three times and could be
    heard clearly from the far end of the quay.</p>
    """,
    """
    <h2>Parts to Order</h2>
    <p>The following should arrive before the autumn storms.</p>
    <table>
    <tr><th>Part</th><th>Quantity</th><th>Cost</th></tr>
    <tr><td>Glass pane</td><td>2</td><td>84.00</td></tr>
    <tr><td>Spare lamp</td><td>6</td><td>57.50</td></tr>
    <tr><td>Door hinge</td><td>3</td><td>12.75</td></tr>
    </table>
    <p>The next inspection is due in September.</p>
    """,
]
STYLE = """
    * {font-family: serif} p, td, th {font-size: 13pt; line-height: 1.4; text-align: left}
    table {border-collapse: collapse} td, th {border: 1px solid black; padding: 5pt 24pt 5pt 8pt}
"""


def scan(page, noise):
    pixels = page.get_pixmap(dpi=200, colorspace="gray")
    image = Image.frombytes("L", (pixels.width, pixels.height), pixels.samples)
    image = image.rotate(noise.uniform(-0.6, 0.6), Image.Resampling.BICUBIC, fillcolor=255)
    for _ in range(300):
        image.putpixel((noise.randrange(image.width), noise.randrange(image.height)), 0)
    image = image.filter(ImageFilter.GaussianBlur(0.6)).point(lambda grey: 20 + grey * 0.88)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=45)
    return jpeg.getvalue()


def main():
    scanned, texts, noise = pymupdf.open(), [], random.Random(1)
    for html in PAGES:
        page = pymupdf.open().new_page()
        page.insert_htmlbox((70, 80, 525, 770), html, css=STYLE)
        texts.append(page.get_text(flags=0))
        scanned.new_page().insert_image(page.rect, stream=scan(page, noise))
    here = Path(__file__).parent
    scanned.save(here / "letter.pdf", no_new_id=True)
    (here / "letter.txt").write_text("\f".join(texts))


if __name__ == "__main__":
    main()
