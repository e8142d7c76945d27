"""A form that was born digital keeps its exact text, its values and its ticks."""

import io

import pikepdf
import pymupdf
import pytest
from pikepdf import Dictionary, Name

from tests.page.sheets import PROSE, blocks_of, texts_of

FRAME = {"border_color": (0, 0, 0), "border_width": 1}
NOTES = "The keys are with the warden, who lives at the lodge behind the chapel."


def form(font="helv", size=11):
    document = pymupdf.open()
    page = document.new_page()

    def write(left, top, text, **options):
        page.insert_text((left, top), text, **{"fontsize": size, "fontname": font} | options)

    write(60, 90, "Mooring application", fontsize=2 * size)
    write(60, 120, "Answer every question, and hand the form in at the harbour office.")
    return document, page, write


def add_field(page, box, value, kind=pymupdf.PDF_WIDGET_TYPE_TEXT, **attributes):
    widget = pymupdf.Widget()
    widget.field_type, widget.field_name = kind, f"at {box}"
    widget.rect, widget.field_value, widget.text_fontsize = pymupdf.Rect(box), value, 10
    for name, attribute in (FRAME | attributes).items():
        setattr(widget, name, attribute)
    return page.add_widget(widget)


def filled_in(font="helv", size=11):
    document, page, write = form(font, size)
    for top, label in (160, "Name of boat"), (190, "Licence"), (220, "Notes"):
        write(60, top, label)
    add_field(page, (170, 147, 400, 165), "Petrel of Leith")
    comb = {"field_flags": pymupdf.PDF_TX_FIELD_IS_COMB, "text_maxlen": 10}
    add_field(page, (170, 177, 370, 195), "KT58 204", **comb)
    add_field(page, (170, 207, 330, 260), NOTES, field_flags=pymupdf.PDF_TX_FIELD_IS_MULTILINE)
    for top, label, value in (300, "Water", True), (318, "Power", False), (336, "Waste", True):
        write(80, top, label)
        add_field(page, (60, top - 10, 72, top + 2), value, pymupdf.PDF_WIDGET_TYPE_CHECKBOX)
    return document


FILLED_IN = [
    "Mooring application",
    "Answer every question, and hand the form in at the harbour office.",
    "Name of boat Petrel of Leith",
    "Licence KT58 204",
    f"Notes {NOTES}",
    *("[x] Water", "[ ] Power", "[x] Waste"),
]


@pytest.mark.parametrize(("font", "size", "turn"), [("helv", 11, 0), ("tiro", 9, 90)])
def test_values_and_ticks_stand_beside_their_labels(saved, font, size, turn):
    document = filled_in(font, size)
    document[0].set_rotation(turn)
    found = blocks_of(saved(document.tobytes()))
    assert [block.text for block in found] == FILLED_IN
    assert [block.label for block in found] == ["title", *["text"] * 4, *["list"] * 3]


def test_fields_whose_looks_are_left_to_the_viewer_keep_their_values(saved):
    with pikepdf.open(io.BytesIO(filled_in().tobytes())) as pdf:
        for widget in pdf.pages[0].Annots:
            del widget["/AP"]
        pdf.Root.AcroForm.NeedAppearances = True
        pdf.save(data := io.BytesIO())
    assert texts_of(saved(data.getvalue())) == FILLED_IN


def test_a_form_that_is_mostly_empty_cells_is_still_read_from_its_text(saved):
    document, page, write = form()
    for top in range(160, 760, 30):
        write(60, top, "No")
        for left in range(100, 400, 16):
            page.draw_rect((left, top - 12, left + 13, top + 4))
        _circle(page, pymupdf.Rect(440, top - 9, 450, top + 1))
        write(455, top, "Paid")
    assert " ".join(texts_of(saved(document.tobytes()))).count("[ ]") == 20


def test_a_flattened_form_keeps_its_ticks(saved):
    document = filled_in()
    document.bake()
    found = texts_of(saved(document.tobytes()))
    assert found[2] == FILLED_IN[2]
    assert found[-3:] == FILLED_IN[-3:]


def test_a_field_keeps_its_line_breaks_and_what_is_scrolled_out_of_it(saved):
    document, page, write = form()
    write(60, 160, "Address")
    lines = {"field_flags": pymupdf.PDF_TX_FIELD_IS_MULTILINE}
    add_field(page, (170, 147, 400, 200), "4 Quay Street\nPortlow", **lines)
    write(60, 230, "Notes")
    add_field(page, (170, 217, 300, 245), NOTES, **lines)
    write(60, 260, "Keys")
    add_field(page, (170, 247, 260, 265), NOTES)
    assert texts_of(saved(document.tobytes()))[2:] == [
        "Address 4 Quay Street\nPortlow",
        f"Notes {NOTES}",
        f"Keys {NOTES}",
    ]


def test_a_value_follows_the_caption_above_it(saved):
    document, page, write = form()
    for left, caption, value in (60, "First name", "Ada"), (260, "Surname", "Quenby"):
        write(left, 160, caption)
        add_field(page, (left, 165, left + 180, 183), value)
    assert texts_of(saved(document.tobytes()))[2:] == ["First name Ada", "Surname Quenby"]


@pytest.mark.parametrize("has_states", [True, False])
def test_only_the_chosen_button_of_a_group_is_ticked_and_a_hidden_one_is_absent(saved, has_states):
    document, _, write = form()
    for left, text in (60, "Berth"), (160, "Inner"), (260, "Outer"):
        write(left, 160, text)
    with pikepdf.open(io.BytesIO(document.tobytes())) as pdf:
        group = pdf.make_indirect(Dictionary(FT=Name.Btn, Ff=1 << 15, T="berth", V=Name.Outer))
        look = pdf.make_stream(b"", BBox=[0, 0, 12, 12])
        kids = []
        for left, name, flags in (144, "/Inner", 4), (244, "/Outer", 4), (344, "/None", 2):
            kid = Dictionary(Subtype=Name.Widget, Parent=group, F=flags)
            kid.Rect, kid.AP = [left, 680, left + 12, 692], Dictionary(N={name: look, "/Off": look})
            if has_states:
                kid.AS = Name(name if name == "/Outer" else "/Off")
            kids.append(pdf.make_indirect(kid))
        group.Kids = pdf.pages[0].Annots = kids
        pdf.Root.AcroForm = Dictionary(Fields=[group])
        pdf.save(data := io.BytesIO())
    assert texts_of(saved(data.getvalue()))[2:] == ["Berth [ ] Inner [x] Outer"]


def _square(page, box):
    page.draw_rect(box, width=0.7)


def _sides(page, box):
    for start, end in (box.tl, box.tr), (box.tr, box.br), (box.br, box.bl), (box.bl, box.tl):
        page.draw_line(start, end, width=0.5)


def _rounded(page, box):
    page.draw_rect(box, radius=0.2, color=(0.5, 0.5, 0.5), fill=(0.95, 0.95, 1))


def _circle(page, box):
    page.draw_oval(box, width=0.7)


def _cross(page, box):
    page.draw_line(box.tl, box.br)
    page.draw_line(box.bl, box.tr)


def _letter(page, box):
    page.insert_text(box.bl + (0.2 * box.width, -0.15 * box.width), "X", fontsize=box.width * 0.9)  # noqa: RUF005


def _pen(page, box):
    left, top, right, bottom = box
    middle = (left + right) / 2, bottom - 3
    page.add_ink_annot([[(left, top + 3), middle, (right + 2, top - 2)]])


def _dot(page, box):
    page.draw_circle((box.tl + box.br) / 2, box.width * 0.3, color=None, fill=0)


def _greyed_out(page, box):
    page.draw_circle((box.tl + box.br) / 2, box.width * 0.3, color=None, fill=0.85)


@pytest.mark.parametrize(
    ("frame", "tick", "side"),
    [
        (_square, _cross, 8),
        (_sides, _letter, 11),
        (_rounded, _pen, 13),
        (_circle, _dot, 10),
        (_circle, _greyed_out, 12),
    ],
)
def test_a_drawn_box_is_ticked_by_whatever_shows_in_it(saved, frame, tick, side):
    document, page, write = form()
    for top, label in (160, "Water"), (180, "Power"), (200, "Waste"):
        frame(page, box := pymupdf.Rect(60, top + 1 - side, 60 + side, top + 1))
        if label == "Power":
            tick(page, box)
        write(80, top, label)
    assert texts_of(saved(document.tobytes()))[2:] == ["[ ] Water", "[x] Power", "[ ] Waste"]


def test_the_boxes_of_a_table_of_answers_are_its_cells(saved):
    document, page, write = form()
    for left, answer in (200, "Poor"), (280, "Fair"), (360, "Good"):
        write(left, 160, answer)
    for top, question, chosen in (180, "Showers", 280), (200, "Fuel berth", 360):
        write(60, top, question)
        for left in 200, 280, 360:
            _square(page, box := pymupdf.Rect(left + 5, top - 9, left + 15, top + 1))
            if left == chosen:
                _cross(page, box)
    assert texts_of(saved(document.tobytes()))[2:] == [
        "\tPoor\tFair\tGood\nShowers\t[ ]\t[x]\t[ ]\nFuel berth\t[ ]\t[ ]\t[x]"
    ]


def test_a_drawn_comb_gives_one_word(saved):
    document, page, write = form()
    write(60, 160, "Account")
    for cell, character in enumerate("40719352  "):
        left = 170 + 18 * cell
        page.draw_rect((left, 147, left + 18, 165))
        write(left + 6, 160, character)
    _square(page, pymupdf.Rect(60, 191, 70, 201))
    write(80, 200, "Joint account")
    assert texts_of(saved(document.tobytes()))[2:] == ["Account 40719352", "[ ] Joint account"]


def test_ballot_boxes_and_dingbats_are_check_boxes(saved):
    document, page, write = form()
    page.insert_htmlbox((60, 140, 400, 200), "\u2612Water<br>\u2610 Power<br>Waste \u2611")
    for top, glyphs, label in (230, "o", "Fuel"), (250, "o4", "Ice"):
        for glyph in glyphs:
            write(60, top, glyph, fontname="zadb")
        write(76, top, label)
    found = texts_of(saved(document.tobytes()))
    assert found[2:] == ["[x] Water", "[ ] Power", "Waste [x]", "[ ] Fuel", "[x] Ice"]


@pytest.mark.parametrize(
    ("font", "empty", "ticked"), [("Wingdings-Regular", 0xA8, 0xFE), ("Wingdings2", 0xA3, 0x52)]
)
def test_the_private_codes_of_wingdings_are_check_boxes(saved, font, empty, ticked):
    document, page, write = form()
    for top, glyph, label in (160, "o", "Water"), (180, "p", "Power"):
        write(60, top, glyph, fontname="zadb")
        write(76, top, label)
    (xref,) = (one[0] for one in page.get_fonts() if one[3] == "ZapfDingbats")
    document.update_object(table := document.get_new_xref(), "<<>>")
    document.update_stream(
        table,
        b"1 begincodespacerange <00> <ff> endcodespacerange "
        b"2 beginbfchar <6f> <f0%x> <70> <f0%x> endbfchar" % (empty, ticked),
    )
    document.xref_set_key(xref, "ToUnicode", f"{table} 0 R")
    document.xref_set_key(xref, "BaseFont", f"/{font}")
    assert texts_of(saved(document.tobytes()))[2:] == ["[ ] Water", "[x] Power"]


@pytest.mark.slow
def test_a_legend_a_badge_and_the_end_of_a_proof_are_no_check_boxes(saved):
    document, page, write = form()
    page.insert_htmlbox((60, 140, 500, 230), f"{PROSE} \u25a1")
    for top, fill, label in (260, (1, 1, 1), "Coal"), (280, (0.2, 0.4, 0.9), "Salt"):
        page.draw_rect((60, top - 9, 70, top + 1), fill=fill)
        write(76, top, label)
    page.draw_rect((60, 308, 76, 324))
    write(65, 320, "7      Timber")
    assert "[" not in " ".join(texts_of(saved(document.tobytes())))


def test_the_room_booking(paper_cases):
    assert texts_of(paper_cases / "form-ticks.pdf")[2:] == [
        "Name of group Thursday Sketch Club",
        "Date wanted 14 October",
        "Number of people 23",
        *("[x] Projector", "[ ] Kitchen", "[ ] Piano", "[x] Hearing loop"),
    ]


@pytest.mark.slow
def test_a_real_form_keeps_its_headings_and_has_a_box_for_each_widget(real_paper):
    path = real_paper / "pages/form_on_later_pages.pdf"
    pages = [blocks_of(path, index) for index in range(4)]
    texts = [" ".join(block.text for block in blocks) for blocks in pages]
    assert [(text.count("[ ]"), text.count("[x]")) for text in texts] == [
        (count, 0) for count in (6, 24, 5, 10)
    ]
    parts = [block for blocks in pages for block in blocks if block.text.startswith("Part ")]
    assert [(block.label, block.level) for block in parts] == [("title", parts[0].level)] * 3
    assert [[block.label for block in blocks[:3]] for blocks in pages] == [["header"] * 3] * 4
    assert "b) Was a conviction recorded? Yes [ ] Enter details below No [ ]" in texts[0]
