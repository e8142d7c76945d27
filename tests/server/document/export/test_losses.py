"""A PDF keeps the signatures, locks, attachments and notes of its files, or is refused."""

import errno
import io
import resource

import pikepdf
import pymupdf
import pytest
from pikepdf import Dictionary, Name

from pagestream import ConflictError, PagestreamError
from pagestream.v1.document_pb2 import Page, PageInput
from pagestream_page.inputs import InputFile
from pagestream_page.pdf.job import PdfJob
from pagestream_page.pdf.writer import write_pdf
from tests.server.document.export.sessions import exported, read
from tests.support import pages
from tests.support.limits import LIMITS

TWO_PAGES = ["The price is fixed for the year.", "Either side may give notice."]


def changed(data, change, **saving):
    with pikepdf.open(io.BytesIO(data)) as pdf:
        change(pdf)
        pdf.save(file := io.BytesIO(), **saving)
    return file.getvalue()


def locked(user, owner="owner", texts=TWO_PAGES, revision=6, **allowed):
    lock = pikepdf.Encryption(
        user=user, owner=owner, R=revision, allow=pikepdf.Permissions(**allowed)
    )
    return changed(pages.pdf(texts), lambda _: None, encryption=lock)


def lock_of(data, password):
    with pikepdf.open(io.BytesIO(data), password=password) as pdf:
        return pdf.user_password_matched, pdf.owner_password_matched, pdf.allow


def _sign(pdf):
    value = Dictionary(Type=Name.Sig, ByteRange=[0, 1, 2, 3], Contents=b"\x30\x82")
    keys = {"Subtype": Name.Widget, "FT": Name.Sig, "T": "Signature", "Rect": [0, 0, 0, 0]}
    field = pdf.make_indirect(Dictionary(V=value, **keys))
    pdf.pages[0].Annots = [field]
    pdf.Root.AcroForm = Dictionary(Fields=[field], SigFlags=3)


async def refusal(session, format="pdf", **options):
    with pytest.raises(ConflictError) as raised:
        await exported(session, format, **options)
    assert raised.value.reason == "WOULD_LOSE"
    return str(raised.value)


async def test_a_signed_scan_is_refused_and_when_allowed_has_no_broken_signature(
    client, paper_cases
):
    session = await read(client, paper_cases / "signed.pdf")
    assert "the digital signature of signed.pdf" in await refusal(session)
    with pikepdf.open(io.BytesIO(data := await exported(session, allow_loss=True))) as copy:
        assert not any(isinstance(one, Dictionary) and "/ByteRange" in one for one in copy.objects)
        assert "/V" not in copy.Root.AcroForm.Fields[0]
    assert pymupdf.open(stream=data)[0].get_text().split()


async def test_a_signed_file_that_needs_no_change_is_kept_byte_for_byte(client):
    session = await read(client, sent := changed(pages.pdf(TWO_PAGES), _sign))
    assert await exported(session) == sent
    assert "signature" in await refusal(session, pages=range(2, 3))
    assert "signature" in await refusal(session, "pdfa")
    await session.correct(1, "year", "month")
    assert "signature" in await refusal(session)


async def test_both_passwords_and_the_restrictions_are_kept(client, default_cases):
    sent = (default_cases / "locked.pdf").read_bytes()
    session = await read(client, sent, password="user")
    for part in None, range(2, 3):
        assert lock_of(await exported(session, pages=part), "user") == lock_of(sent, "user")
    assert "the password of" in await refusal(session, "pdfa")
    assert not pymupdf.open(stream=await exported(session, "pdfa", allow_loss=True)).needs_pass


@pytest.mark.parametrize(
    ("user", "given", "revision"), [("", None, 6), ("user", "user", 4), ("user", "owner", 6)]
)
async def test_a_lock_outlasts_corrections_and_other_files(client, user, given, revision):
    sent = locked(user, revision=revision, extract=False)
    session = await read(client, pages.pdf(["A cover sheet"]), sent, password=given)
    await session.correct(2, "year", "month")
    for part in None, range(2, 3), range(2, 4):
        data = await exported(session, pages=part)
        assert [lock_of(data, one) for one in (user, "owner")] == [
            lock_of(sent, one) for one in (user, "owner")
        ]
        (copy := pymupdf.open(stream=data)).authenticate(user)
        text = "".join(page.get_text() for page in copy)
        assert ("month" in text, "year" in text) == (True, False)
    assert "cannot keep" in await refusal(session, "pdfa")


async def test_two_owners_cannot_both_keep_their_restrictions(client):
    files = locked("user", "one", extract=False), locked("user", "two", print_highres=False)
    session = await read(client, *files, password="user")
    assert "the restrictions and the owner's password of" in await refusal(session)
    assert lock_of(await exported(session, allow_loss=True), "user")[:2] == (True, False)


def notes_of(data):
    with pikepdf.open(io.BytesIO(data)) as pdf:
        found = (one for page in pdf.pages for one in page.get("/Annots", []))
        return sorted(str(one.Contents) for one in found if one.get("/Contents"))


@pytest.mark.slow
async def test_pdfa_keeps_notes_and_refuses_to_drop_an_attachment(
    client, default_cases, verapdf, tmp_path
):
    sent = (default_cases / "note-and-attachment.pdf").read_bytes()
    session = await read(client, sent)
    [name] = pymupdf.open(stream=sent).embfile_names()
    assert name in await refusal(session, "pdfa")
    data = await exported(session, "pdfa", allow_loss=True)
    assert notes_of(data) == notes_of(sent) != []
    (tmp_path / "archive.pdf").write_bytes(data)
    assert (report := verapdf(tmp_path)).startswith("PASS "), report


@pytest.mark.slow
async def test_pdfa_keeps_comments_on_drawn_and_on_vector_pages(client, corpus, verapdf, tmp_path):
    sent = pymupdf.open(corpus / "documents/long-riscv-spec.pdf")
    sent.select([20])
    sent.new_page().insert_text((50, 50), "This font is not embedded")
    for page in sent:
        page.add_highlight_annot(page.get_text("words")[2][:4]).set_info(content="Is it?")
        page.add_text_annot((20, 20), "Ask the board")
        page.add_ink_annot([[(10, 300), (30, 320)]]).set_info(content="Here")
    data = await exported(await read(client, sent.tobytes(garbage=3)), "pdfa")
    assert notes_of(data) == sorted(["Is it?", "Ask the board", "Here"] * 2)
    archived = pymupdf.open(stream=data)
    assert [len(page.get_images()) for page in archived] == [0, 1]
    for page in archived:
        assert [note.type[1] for note in page.annots()] == ["Highlight", "Text", "Ink"]
    (tmp_path / "archive.pdf").write_bytes(data)
    assert (report := verapdf(tmp_path)).startswith("PASS "), report


async def test_attachments_go_with_a_whole_file_and_never_with_a_part(client):
    files = []
    for content in b"<first/>", b"<second/>":
        (document := pymupdf.open(stream=pages.pdf(TWO_PAGES))).embfile_add("invoice.xml", content)
        files.append(document.tobytes())
    session = await read(client, *files)
    both = pymupdf.open(stream=await exported(session))
    assert [both.embfile_get(at) for at in range(2)] == [b"<first/>", b"<second/>"]
    assert "the attachment 'invoice.xml'" in await refusal(session, pages=range(1, 2))
    part = pymupdf.open(stream=await exported(session, pages=range(1, 2), allow_loss=True))
    assert part.embfile_count() == 0


async def test_a_file_that_is_pinned_to_a_page_stays_with_it_but_not_in_pdfa(client):
    document = pymupdf.open(stream=pages.pdf(TWO_PAGES))
    document[1].add_file_annot((20, 20), b"1,2,3", "sums.csv")
    session = await read(client, document.tobytes())
    [page] = part = pymupdf.open(stream=await exported(session, pages=range(2, 3)))
    assert (len(part), page.first_annot.get_file()) == (1, b"1,2,3")
    assert "an attachment on page 2" in await refusal(session, "pdfa")
    assert await exported(session, "pdfa", pages=range(1, 2))


async def test_a_full_disk_is_named_as_the_cause(client, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    session = await read(client, pages.pdf(TWO_PAGES))
    monkeypatch.setattr(PdfJob, "add", fail)
    with pytest.raises(PagestreamError, match="scratch folder is full") as raised:
        await exported(session)
    assert raised.value.reason == "STORAGE_FULL"


@pytest.mark.parametrize("full", ["book.pdf", "scans-0.pdf"])
def test_a_full_disk_is_not_blamed_on_a_scan(tmp_path, full):
    (scan := tmp_path / "scan").write_bytes(pages.tiny(1))
    job = PdfJob(tmp_path / "book.pdf", False, files={1: InputFile(scan)})
    for number in range(1, 61):
        job.add(Page(number=number, width=32, height=32, input=PageInput(sequence=1)))
    (tmp_path / full).symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        write_pdf(job, LIMITS)


def test_a_disk_that_fills_at_any_point_is_an_error_and_no_crash(corpus, tmp_path):
    sent = corpus / "documents/table-warn-report.pdf"
    job = PdfJob(tmp_path / "book.pdf", False, files={1: InputFile(sent)})
    job.add(Page(number=1, width=32, born_digital=True, input=PageInput(sequence=1)))
    write_pdf(job, LIMITS)
    size, limits = job.target.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in range(0, size, size // 10):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OSError, match="File too large"):
                write_pdf(job, LIMITS)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
