"""Keeps the changes that can be undone."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session, defer

from pagestream_server.store.records import ChangeRecord


class Changes:
    """Runs the queries of those changes within a transaction."""

    def __init__(self, orm: Session) -> None:
        self._orm = orm

    def get(self, session_key: str, key: str) -> ChangeRecord | None:
        """Load a session's change by the client's key for it, or return None."""
        return self._orm.get(ChangeRecord, (session_key, key))

    def of_pages(self, session_key: str, pages: range) -> Sequence[ChangeRecord]:
        """List the changes to any of these pages that have not been undone."""
        c = ChangeRecord
        query = select(c).options(defer(c.result)).filter_by(session=session_key, is_undone=False)
        return self._orm.scalars(
            query.where(c.first_page <= pages[-1], c.last_page >= pages[0])
        ).all()

    def expired(self, now: float, limit: int) -> dict[str, list[str]]:
        """Return the keys of up to `limit` changes whose time is up, by their session's key."""
        c = ChangeRecord
        found: dict[str, list[str]] = {}
        for session_key, key in self._orm.execute(
            select(c.session, c.key).where(c.expires_at <= now).limit(limit)
        ):
            found.setdefault(session_key, []).append(key)
        return found

    def delete(self, change: ChangeRecord) -> None:
        """Delete a change, with what it kept."""
        self._orm.delete(change)
