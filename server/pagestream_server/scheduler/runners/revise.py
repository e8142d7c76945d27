"""Gives a page that has a result a new one, for a retry or a rescan."""

from pagestream.v1.document_pb2 import Page
from pagestream_server.scheduler.image_buffer import ImageBuffer
from pagestream_server.scheduler.lease import Lease, LeaseLostError
from pagestream_server.scheduler.page_buffer import PageBuffer
from pagestream_server.scheduler.runners.single_page import SinglePageReader, better


async def revise(
    lease: Lease, reader: SinglePageReader, pages: PageBuffer, number: int, ticket: int
) -> Page:
    """Read a page again. Stores and returns its rescan's result, or else the better of the two."""
    old = await lease.read(lambda tx: tx.page(lease.key, number, words=True))
    if old is None:
        raise LeaseLostError
    session = await lease.check()
    rotation, language = session.rotations.get(str(number)), session.languages.get(str(number), "")
    lease.checkpoint.attempts.setdefault(number, old.attempt)
    await pages.prepare_again(old, rotation, language)
    blank = pages.result(number)
    is_rescan = blank.input.sequence != old.input.sequence
    # The old text is then of another image, and is not compared with the new.
    is_new_image = is_rescan or rotation not in (None, old.rotation)
    # Another engine has not tried this page yet, and begins with its usual settings.
    is_first = is_new_image or old.engine not in ("", blank.engine)
    new = await reader.read(pages, number, 0 if is_first else max(old.attempt, old.cached))
    # A person who names a language knows better than a status does.
    is_new_language = bool(language and new.blocks) and new.language != old.language
    if isinstance(pages, ImageBuffer) and not is_new_image:
        await pages.checks.make_up_for(old)
    fingerprint = pages.fingerprint(new)
    pages.forget_before(number + 1, keep_files=True)
    kept = new if is_new_image or is_new_language else better(old, new)
    kept.revision, kept.attempt = old.revision + 1, lease.checkpoint.attempts[number]
    # After a crash in between, the sweep erases them.
    for scan in await lease.revise(kept, ticket, fingerprint if kept is new else ""):
        await pages.files.erase(scan)
    return kept
