"""Pages that have letters which they do not show, and odd pages that show all of theirs."""

import pymupdf
from PIL import Image

from tests.page.sheets import PROSE, typeset
from tests.support.pages import encode

SECRET = "Quenby"
AT = (70, 500)
LINE = f"Paid to {SECRET}-Smith today"
WHITE = (1, 1, 1)


def _start(line=LINE):
    page = typeset(PROSE * 3)[0]
    page.insert_text(AT, line)
    return page


def _box(page):
    return page.search_for(SECRET)[0]


def draw(page, content):
    """Add operators to a page that has the font `helv`."""
    document, stream = page.parent, page.get_contents()[-1]
    document.update_stream(stream, document.xref_stream(stream) + f"\nq {content} Q".encode())


def _text(text, left=70, bottom=300):
    return f"BT /helv 11 Tf {left} {bottom} Td ({text}) Tj ET"


def _drawn(content):
    page = _start("Paid to -Smith today")
    draw(page, content)
    return page


def black_box():
    page = _start()
    page.draw_rect(_box(page), fill=0, width=0)
    return page


def photograph():
    page = _start()
    noise = Image.effect_noise((60, 20), 80)
    page.insert_image(_box(page), stream=encode(noise), keep_proportion=False)
    return page


def hatching():
    page = _start()
    left, top, right, bottom = _box(page)
    for step in range(int(2 * (bottom - top))):
        page.draw_line((left, top + step / 2), (right, top + step / 2), width=1)
    return page


def square_annotation():
    page = _start()
    square = page.add_rect_annot(_box(page))
    square.set_border(width=0)
    square.set_colors(stroke=WHITE, fill=WHITE)
    square.update()
    return page


def black_highlight():
    page = _start()
    left, top, right, bottom = _box(page)
    # Its ends are round.
    marker = page.add_highlight_annot(pymupdf.Rect(left + 3, top, right - 3, bottom))
    marker.set_colors(stroke=(0, 0, 0))
    marker.update()
    return page


def box_behind():
    page = _start()
    page.draw_rect(_box(page), fill=0, width=0, overlay=False)
    return page


def inside_a_form():
    inner = black_box()
    page = pymupdf.open().new_page()
    page.show_pdf_page(page.rect * 0.9, inner.parent)
    return page


def on_a_turned_page():
    page = black_box()
    page.set_cropbox((20, 30, 560, 800))
    page.set_rotation(90)
    return page


def with_its_spelling():
    covered = f"/Span <</ActualText ({SECRET})>> BDC {_text('xxxxxx')} EMC"
    return _drawn(f"{covered} 60 290 90 30 re f")


def layer_switched_off():
    page = _start("Paid to -Smith today")
    page.insert_text((70, 540), SECRET, oc=page.parent.add_ocg("Draft", on=False))
    return page


def turned_layer():
    page = layer_switched_off()
    page.set_rotation(180)
    return page


def transparent():
    page = _start("Paid to -Smith today")
    page.insert_text((70, 540), SECRET, fill_opacity=0.01)
    return page


def covered_field():
    page = _start("Paid to -Smith today")
    field = pymupdf.Widget()
    field.field_type, field.field_name = pymupdf.PDF_WIDGET_TYPE_TEXT, "payee"
    field.rect, field.field_value = pymupdf.Rect(70, 530, 200, 550), SECRET
    field.fill_color = field.text_color = (0, 0, 0)
    page.add_widget(field)
    return page


# Each shows "Paid to -Smith today" after the prose, and has `SECRET` too.
HIDDEN = {
    make.__name__.replace("_", " "): make
    for make in (
        *(black_box, photograph, hatching, square_annotation, black_highlight, box_behind),
        *(inside_a_form, on_a_turned_page, with_its_spelling, layer_switched_off, turned_layer),
        *(transparent, covered_field),
    )
} | {
    "white on white": lambda: _drawn(f"1 g {_text(SECRET)}"),
    "white across print": lambda: _drawn(f"1 g {_text(SECRET, bottom=342)}"),
    "blue on blue": lambda: _drawn(f"0 0 1 rg 60 290 90 30 re f {_text(SECRET)}"),
    "invisible": lambda: _drawn(f"3 Tr {_text(SECRET)}"),
    "only a clip": lambda: _drawn(f"7 Tr {_text(SECRET)}"),
    "clipped": lambda: _drawn(f"0 0 60 600 re W n {_text(SECRET)}"),
    "clipped by a triangle": lambda: _drawn(f"0 0 m 0 400 l 200 0 l W n {_text(SECRET)}"),
    "off the page": lambda: _drawn(_text(SECRET, left=-200)),
    "microscopic": lambda: _drawn(f"BT /helv 0.2 Tf 70 300 Td ({SECRET}) Tj ET"),
}


def _gradient_text():
    page = _start("Paid to")
    shading = "<</ShadingType 2/ColorSpace/DeviceRGB/Coords[0 0 600 0]/Function"
    shading += "<</FunctionType 2/Domain[0 1]/C0[1 0 0]/C1[0 0 1]/N 1>>>>"
    resources = int(page.parent.xref_get_key(page.xref, "Resources")[1].split()[0])
    page.parent.xref_set_key(resources, "Shading", f"<</Fade {shading}>>")
    draw(page, f"7 Tr {_text('well-known')} /Fade sh")
    return page


def _under_an_icon():
    page = _start("Paid to well-known")
    page.add_text_annot((115, 488), "Is this so?")
    return page


def _highlighted():
    page = _start("Paid to well-known")
    page.add_highlight_annot(page.search_for("well-known")[0])
    return page


def _beside_a_layer():
    page = _start("Paid to well-known")
    page.draw_rect((60, 480, 200, 510), fill=0, oc=page.parent.add_ocg("Boxes", on=False))
    return page


def _shown(content):
    page = _start("Paid to")
    draw(page, content)
    return page


_WORD = _text("well-known")
# Each shows "Paid to well-known" after the prose.
SHOWN = {
    "white on black": lambda: _shown(f"60 290 90 30 re f 1 g {_WORD}"),
    "red on green as bright": lambda: _shown(f"0 .5 0 rg 60 290 90 30 re f 1 0 0 rg {_WORD}"),
    "pale grey": lambda: _shown(f"0.92 g {_WORD}"),
    "struck thickly": lambda: _shown(f"{_WORD} 68 302.2 60 1.5 re f"),
    "outlined": lambda: _shown(f"1 g 0.3 w 2 Tr {_WORD}"),
    "drawn twice": lambda: _shown(f"0.9 g 60 290 90 30 re f 0 g {_WORD} {_WORD}"),
    "a third clipped": lambda: _shown(f"0 301.5 600 30 re W n {_WORD}"),
    "filled with a gradient": _gradient_text,
    "under a note's icon": _under_an_icon,
    "under a layer that is off": _beside_a_layer,
    "highlighted": _highlighted,
}
