"""Checks an uploaded file against the server's limits, before it is acknowledged."""

from dataclasses import dataclass
from pathlib import Path

from pagestream import ranges
from pagestream_page.inputs import InputFile, UnreadableError
from pagestream_server.settings import MIB, Settings
from pagestream_server.store.records import InputRecord
from pagestream_server.store.secrets import Vault
from pagestream_server.workers.jobs import Jobs


def _selected(new: InputRecord, in_file: int) -> int:
    """How many of the file's pages are taken."""
    whole = [ranges.span(1, in_file)]
    chosen = [ranges.span(*run) for run in new.selection] or whole
    if chosen[-1].start > in_file:
        raise UnreadableError("WRONG_PAGES", f"it has no page {chosen[-1].start}, only {in_file}")
    count = ranges.count(ranges.common(chosen, whole))
    if new.replaces is not None and count > 1:
        raise UnreadableError("WRONG_PAGES", f"one page cannot be replaced by {count}")
    return count


@dataclass(frozen=True)
class Inspector:
    """Decides whether a file can be taken. Each refusal is an UnreadableError."""

    jobs: Jobs
    vault: Vault
    settings: Settings

    @property
    def page_limit(self) -> str:
        """The limit on a session's pages, in words."""
        return f"a session on this server holds up to {self.settings.max_pages:,} pages"

    def check_size(self, size: int) -> None:
        """Refuse a file by its header, before any of it is sent."""
        if size == 0:
            raise UnreadableError("EMPTY_INPUT", "it is empty")
        if size > (limit := self.settings.max_input_mib) * MIB:
            cause = f"it is larger than this server's limit of {limit} MiB"
            raise UnreadableError("INPUT_TOO_LARGE", cause)

    async def inspect(self, tenant: str, new: InputRecord, path: Path, password: str) -> None:
        """Fill in an input's count of pages, and its sealed password if it needs one."""
        try:
            in_file = await self.jobs.count_pages(tenant, InputFile(path))
        except UnreadableError as error:
            # Tried without it first, so that a password is kept only if it is needed.
            if error.reason != "PASSWORD_REQUIRED" or not password:
                raise
            in_file = await self.jobs.count_pages(tenant, InputFile(path, password))
            new.password = self.vault.seal(password)
        new.page_count = _selected(new, in_file)

    def check_room(self, new: InputRecord, room: int) -> None:
        """Refuse an input with more pages than the session has `room` for."""
        if new.replaces is None and new.page_count > room:
            cause = f"{self.page_limit}, and this one has room for {room:,} more"
            raise UnreadableError("INPUT_TOO_LARGE", cause)
