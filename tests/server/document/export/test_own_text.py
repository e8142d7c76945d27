"""An export holds the text that its own pages show now, whichever reader looks, and no other."""

import io
import json
import random

import pikepdf
import pymupdf
import pytest
from pikepdf import Dictionary, Name

from pagestream_server.document import edit
from tests.page.sheets import PROSE, typeset
from tests.server.document.export.sessions import exported, looks, read
from tests.support import hiding, paper
from tests.support.pages import encode
from tests.support.pdf_readers import everything, texts
from tests.support.waiting import collect

TEXT_FORMATS = "md", "txt", "json", "jsonl", "csv", "html"


@pytest.fixture(autouse=True)
def _poppler(program):
    program("pdftotext")


def saved(pdf):
    pdf.save(file := io.BytesIO())
    return file.getvalue()


async def all_exports(session, **options):
    """By format, all the text that is to be found in it."""
    found = {name: (await exported(session, name, **options)).decode() for name in TEXT_FORMATS}
    for name in "pdf", "pdfa":
        found[name] = everything(await exported(session, name, **options))
    return found


def holding(found, *words):
    return [name for name, text in found.items() if any(word in text for word in words)]


@pytest.mark.parametrize(
    ("name", "hidden", "shown"),
    [
        ("covered-in-part", ["4111", "3333", "123-45"], "9876"),
        ("covered-by-label", ["Zebediah", "Quarrington"], "REDACTED"),
        ("overtyped", ["9,500"], "1,200.00"),
        ("white-behind-text", ["Ignore", "instructions"], "committee"),
    ],
)
async def test_covered_text_is_in_no_export_and_no_search(
    client, default_cases, name, hidden, shown
):
    session = await read(client, default_cases / f"{name}.pdf")
    for format in "pdf", "pdfa":
        data = await exported(session, format)
        assert all(shown in " ".join(page) for [page] in texts(data).values())
        assert [word for word in hidden if word in everything(data)] == []
    assert holding({"json": (await exported(session, "json")).decode()}, *hidden) == []
    assert await collect(client.search(hidden[0])) == []
    await session.delete()


@pytest.mark.parametrize("kind", hiding.HIDDEN)
@pytest.mark.slow
async def test_hidden_letters_are_taken_out_of_a_page_that_stays_as_it_was(client, kind):
    sent = hiding.HIDDEN[kind]().parent.tobytes()
    session = await read(client, sent)
    data = await exported(session)
    assert hiding.SECRET not in everything(data)
    assert hiding.SECRET not in everything(await exported(session, "pdfa"))
    assert all("-Smith" in "".join(page) for [page] in texts(data).values())
    [before], [after] = pymupdf.open(stream=sent), pymupdf.open(stream=data)
    assert len(after.get_images()) == len(before.get_images())


@pytest.mark.parametrize("kind", hiding.SHOWN)
@pytest.mark.slow
async def test_letters_that_show_stay_in_the_pdf(client, kind):
    sent = hiding.SHOWN[kind]().parent.tobytes()
    data = await exported(await read(client, sent))
    assert (looks(data), texts(data)) == (looks(sent), texts(sent))


@pytest.mark.slow
async def test_a_page_that_stays_vectors_in_pdfa_loses_its_hidden_letters(
    client, corpus, verapdf, tmp_path
):
    sent = pymupdf.open(corpus / "documents/long-riscv-spec.pdf")
    sent.select([20])
    words = [word[4] for word in sent[0].get_text("words")]
    secret = max((word for word in words if words.count(word) == 1 and word.isalpha()), key=len)
    sent[0].draw_rect(sent[0].search_for(secret)[0], fill=0, width=0)
    sent.set_metadata({"title": f"On {secret}"})
    data = await exported(await read(client, sent.tobytes(garbage=3)), "pdfa")
    assert secret not in everything(data)
    [page] = pymupdf.open(stream=data)
    assert (page.get_images(), len(page.get_text("words"))) == ([], len(words) - 1)
    (tmp_path / "archive.pdf").write_bytes(data)
    assert (report := verapdf(tmp_path)).startswith("PASS "), report


async def test_a_corrected_page_stays_vectors_in_pdfa(client, default_cases, verapdf, tmp_path):
    session = await read(client, default_cases / "born-digital.pdf")
    await session.correct(1, "Monday", "Friday")
    (tmp_path / "archive.pdf").write_bytes(data := await exported(session, "pdfa"))
    assert pymupdf.open(stream=data)[0].get_images() == []
    assert (report := verapdf(tmp_path)).startswith("PASS "), report


async def test_a_page_becomes_an_image_if_erasing_would_change_its_look(client):
    page = hiding.black_box()
    # MuPDF's filter forgets the width of the pen for stroked text.
    hiding.draw(page, "BT /helv 11 Tf 0.05 w 2 Tr 70 200 Td (In a heavier type) Tj ET")
    data = await exported(await read(client, page.parent.tobytes()))
    assert hiding.SECRET not in everything(data)
    [copy] = pymupdf.open(stream=data)
    assert (len(copy.get_images()), copy.get_text().split()[-1]) == (1, "type")


async def test_a_part_has_no_field_of_another_page(client, default_cases):
    path = default_cases / "fields-under-one-parent.pdf"
    first, second = (page.first_widget.field_value for page in pymupdf.open(path))
    session = await read(client, path)
    part = await exported(session, pages=range(2, 3))
    assert first not in everything(part)
    assert pymupdf.open(stream=part)[0].first_widget.field_value == second
    await session.exclude(2)
    assert holding(await all_exports(session), second) == []


def _entangled():
    """Two pages that share all that pages can, with a word of the second in each such thing."""
    document = pymupdf.open()
    for text in "The first page is open to all", "The second page is not":
        document.new_page().insert_text((50, 50), text)
    document.set_toc([[1, "Quenby bookmark", 2], [2, "Open", 1]])
    pdf = pikepdf.open(io.BytesIO(document.tobytes()))
    first, second = pdf.pages
    shared = first.Resources = second.Resources = pdf.make_indirect(first.Resources)

    def drawing(text, **keys):
        content = f"BT /helv 9 Tf 50 50 Td ({text}) Tj ET".encode()
        return pdf.make_stream(content, BBox=[0, 0, 300, 99], Resources=shared, **keys)

    shared.XObject = Dictionary(
        Own=drawing("Its own form", Subtype=Name.Form),
        Other=drawing("Quenby form", Subtype=Name.Form),
    )
    tiling = {"PatternType": 1, "PaintType": 1, "TilingType": 1, "XStep": 300, "YStep": 99}
    shared.Pattern = Dictionary(Other=drawing("Quenby pattern", **tiling))
    shared.Properties = Dictionary(Other=Dictionary(ActualText="Quenby spelling"))
    first.contents_add(b"\n/Own Do")
    second.contents_add(b"\n/Other Do")

    def annotation(subtype, **keys):
        return pdf.make_indirect(Dictionary(Subtype=Name(subtype), Rect=[9, 9, 29, 29], **keys))

    note = annotation("/Text", Contents="Quenby note")
    field = annotation("/Widget", FT=Name.Tx, T="payee", V="Quenby value")
    reset = annotation("/Link", A=Dictionary(S=Name.ResetForm, Fields=[field]))
    away = annotation("/Link", Dest="Quenby destination")
    first.Annots = [annotation("/Text", Contents="A reply", IRT=note), reset, away]
    second.Annots = [note, field]
    pdf.Root.AcroForm = Dictionary(Fields=[field], XFA=pdf.make_stream(b"<a>Quenby</a>"))
    pdf.Root.Names = Dictionary(
        Dests=Dictionary(Names=["Quenby destination", [second.obj, Name.Fit]])
    )
    first.B = [Dictionary(T=Dictionary(I=Dictionary(Title="Quenby article")))]
    return saved(pdf)


@pytest.mark.parametrize("format", ["pdf", "pdfa"])
async def test_a_part_has_nothing_that_its_page_shares_with_another(client, format):
    data = await exported(await read(client, _entangled()), format, pages=range(1, 2))
    found = everything(data)
    assert [line for line in found.splitlines() if "Quenby" in line] == []
    assert all(text in found for text in ("open to all", "Its own form", "A reply"))
    assert pymupdf.open(stream=data).get_toc() == [[1, "Open", 1]]


async def test_no_reader_finds_a_corrected_name(client, default_cases):
    session = await read(client, default_cases / "born-digital.pdf")
    await session.correct(1, "Zebediah Quarrington", "John Doe")
    assert holding(await all_exports(session), "Zebediah", "Quarrington") == []
    expected = (await exported(session, "txt")).decode().split()
    assert "John" in expected
    assert list(texts(await exported(session)).values()) == [[expected]] * 4


async def test_a_corrected_word_leaves_titles_bookmarks_links_and_fields(client):
    document = typeset(PROSE * 2 + "Signed by Quenby today.")
    page = document[0]
    address = {"kind": pymupdf.LINK_URI, "uri": "mailto:Quenby@example.org"}
    page.insert_link(address | {"from": page.search_for("Quenby")[0]})
    field = pymupdf.Widget()
    field.field_type, field.field_name = pymupdf.PDF_WIDGET_TYPE_TEXT, "account"
    field.rect, field.field_value = pymupdf.Rect(70, 530, 200, 550), "Ledger4471"
    page.add_widget(field)
    document.set_toc([[1, "Letter of Quenby", 1]])
    document.set_metadata({"title": "Letter of Quenby"})
    document.set_xml_metadata("<x>Letter of Quenby</x>")
    session = await read(client, document.tobytes())
    await session.correct(1, "Quenby", "Marsh")
    await session.correct(1, "Ledger4471", "Ledger9")
    assert holding(await all_exports(session), "Quenby", "Ledger4471") == []
    copy = pymupdf.open(stream=await exported(session))
    assert (copy.metadata["title"], copy.get_toc()[0][1]) == ("Letter of Marsh",) * 2
    assert (copy[0].get_images(), copy[0].get_text().split()[-1]) == ([], "Ledger9")


async def test_the_engines_own_text_of_a_scan_goes_with_a_correction(client):
    session = await read(client, encode(paper.sheet("Note", paper.BODY), dpi=(150, 150)))
    assert "Okafor" in json.loads(await exported(session, "jsonl"))["raw"]
    assert (await session.correct(1, "Okafor", "Marsh")).raw == ""
    assert holding(await all_exports(session), "Okafor") == []


async def test_the_engines_text_that_a_release_stored_with_a_correction_is_not_given(
    client, monkeypatch
):
    apply = edit.apply

    def as_released(page, asked):
        raw = page.raw
        apply(page, asked)
        page.raw = raw

    session = await read(client, encode(paper.sheet("Note", paper.BODY), dpi=(150, 150)))
    monkeypatch.setattr(edit, "apply", as_released)
    assert "Okafor" in (await session.correct(1, "Okafor", "Marsh")).raw
    assert b"Okafor" not in await exported(session, "json")
    assert {page.raw async for page in session.pages()} == {""}


async def test_a_garbled_layer_is_read_by_no_reader(client):
    document = typeset(PROSE)
    document.update_object(table := document.get_new_xref(), "<<>>")
    shifted = b"1 begincodespacerange <00> <ff> endcodespacerange "
    document.update_stream(table, shifted + b"1 beginbfrange <41> <7a> <0044> endbfrange")
    document.xref_set_key(document[0].get_fonts()[0][0], "ToUnicode", f"{table} 0 R")
    session = await read(client, document.tobytes())
    expected = (await exported(session, "txt")).decode().split()
    assert "harbour" in expected
    assert list(texts(await exported(session)).values()) == [[expected]] * 4


def _word(rng):
    """A word that is not likely to stand anywhere else, even inside another."""
    return "".join(rng.choice("bdfgklmnprstv") + rng.choice("aeiou") for _ in range(4))


def _stack(rng, count):
    """A PDF whose pages have two lines, a covered word and a field under one parent."""
    document, pages, covered = pymupdf.open(), [], []
    for number in range(count):
        page, words = document.new_page(), [_word(rng) for _ in range(17)]
        page.insert_text((70, 300), [" ".join(words[:8]), " ".join(words[8:16])])
        covered.append(_word(rng))
        page.insert_text((70, 400), covered[-1])
        page.draw_rect((60, 385, 200, 405), fill=(1, 1, 1), width=0)
        field = pymupdf.Widget()
        field.field_type, field.field_name = pymupdf.PDF_WIDGET_TYPE_TEXT, f"form.name{number}"
        field.rect, field.field_value = pymupdf.Rect(70, 450, 200, 470), words[16]
        page.add_widget(field)
        pages.append(words)
    return document.tobytes(), pages, covered


async def _correct_at_random(rng, session, number, words):
    """Replace, add or delete a few words of the prose, in the session and in `words`."""
    start = rng.randrange(len(words) - 4)
    old = words[start : start + rng.randint(1, 2)]
    fresh = [_word(rng) for _ in range(rng.randint(1, 3))]
    new = rng.choice([fresh, old + fresh, fresh + old, old[1:]])
    await session.correct(number, " ".join(old), " ".join(new))
    words[start : start + len(old)] = new


def _check_pages(data, expected):
    for reader, pages in texts(data).items():
        for found, words in zip(pages, expected, strict=True):
            # Some readers pass over a form field, which is the last word of a page.
            wanted = words if words[-1] in found else words[:-1]
            if reader in ("pdfminer", "poppler"):
                # They sort words by their places, and take a deleted one's gap for a column's.
                found, wanted = sorted(found), sorted(wanted)
            assert found == wanted, reader


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
async def test_after_any_corrections_exclusions_and_splits_each_export_has_just_its_text(
    client, seed
):
    rng = random.Random(seed)
    sent, pages, covered = _stack(rng, 5)
    session = await read(client, sent)
    every_word = {*covered, *(word for page in pages for word in page)}
    for number in rng.choices(range(1, 6), k=6):
        await _correct_at_random(rng, session, number, pages[number - 1])
        every_word.update(pages[number - 1])
    await session.exclude(excluded := rng.sample(range(1, 6), rng.randint(1, 2)))
    kept = [page for number, page in enumerate(pages, 1) if number not in excluded]
    await session.split(f"every:{rng.randint(1, 3)}")
    documents = await collect(session.documents())
    assert sum(len(document.pages) for document in documents) == len(kept)
    for document in documents:
        own = [kept[position - 1] for position in document.pages]
        expected = [word for page in own for word in page]
        found = await all_exports(session, pages=document.pages)
        assert holding(found, *every_word.difference(expected)) == []
        assert found["txt"].split() == found["md"].replace("#", "").split() == expected
        for format in "pdf", "pdfa":
            _check_pages(await exported(session, format, pages=document.pages), own)
