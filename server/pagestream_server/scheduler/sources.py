"""Finds the input that each of a session's pages comes from, and has its file fetched."""

from pagestream_server.scheduler.lease import Lease, LeaseLostError
from pagestream_server.sessions.inputs import InputFiles
from pagestream_server.store.records import InputRecord


async def first_scan(lease: Lease, files: InputFiles, number: int) -> InputRecord:
    """Return the input that a page first came in, so that a replay sees what the first run saw."""
    for source in files.held.values():
        if source.replaces is None and source.first_page <= number <= source.end_page:
            return source
    stored = await lease.read(lambda tx: tx.input_of_page(lease.key, number))
    if stored is None:
        raise LeaseLostError
    await files.fetch(stored)
    return stored


async def newest_scan(lease: Lease, files: InputFiles, number: int) -> InputRecord:
    """Return a page's last rescan, or else its first scan, and let go of every other file."""
    rescans = await lease.read(lambda tx: tx.rescans(lease.key, number))
    source = rescans[-1] if rescans else await first_scan(lease, files, number)
    await files.fetch(source)
    files.drop(lambda other: other.sequence != source.sequence)
    return source
