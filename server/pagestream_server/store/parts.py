"""Keeps the parts of sessions that are split, and finds what else a list of documents shows."""

from collections.abc import Collection, Sequence

from sqlalchemy import and_, delete, func, or_, select
from sqlalchemy.orm import Session

from pagestream import ranges
from pagestream.ranges import Runs
from pagestream_server.store.records import EventRecord, InputRecord, PartRecord, SessionRecord
from pagestream_server.store.search import TextIndex


class Parts:
    """Runs those queries within a transaction."""

    def __init__(self, orm: Session, index: TextIndex) -> None:
        self._orm, self._index = orm, index

    def of(self, key: str, after: int = 0, limit: int | None = None) -> Sequence[PartRecord]:
        """List a session's parts in order, from the one behind the number `after`."""
        query = select(PartRecord).where(PartRecord.session == key, PartRecord.number > after)
        return self._orm.scalars(query.order_by(PartRecord.number).limit(limit)).all()

    def at(self, key: str, position: int) -> PartRecord | None:
        """Load the part that had this position when the parts were stored, if any."""
        p = PartRecord
        holds = p.first_position <= position, p.last_position >= position
        return self._orm.scalar(select(p).where(p.session == key, *holds))

    def counts(self, keys: Collection[str]) -> dict[str, int]:
        """Return the number of the last part of each of these sessions that has any."""
        p = PartRecord
        query = select(p.session, func.max(p.number)).where(p.session.in_(keys))
        return dict(self._orm.execute(query.group_by(p.session)).all())

    def replace(self, key: str, parts: Sequence[PartRecord]) -> None:
        """Store a session's parts, in place of all that it had."""
        self._orm.execute(delete(PartRecord).filter_by(session=key))
        self._orm.add_all(parts)

    def remove_having(self, key: str, pages: Runs) -> None:
        """Delete the parts that have any of these pages, with their names."""
        for part in self.of(key):
            if ranges.common(part.pages, pages):
                self._index.remove_name(key, part.first_page)
                self._orm.delete(part)

    def outdated(self, tenants: Collection[str], limit: int) -> Sequence[SessionRecord]:
        """List the sessions whose listing is stale, and those of these tenants that have none."""
        s = SessionRecord
        stale = select(s).where(s.listing == "stale")
        new = select(s).where(s.listing == "new", s.tenant.in_(tenants)).order_by(s.created_at)
        return [
            *self._orm.scalars(stale.order_by(s.runnable).limit(limit)),
            *self._orm.scalars(new.limit(limit)),
        ]

    def lock_free(self, keys: Collection[str]) -> Sequence[SessionRecord]:
        """Lock these sessions, oldest first. To wait for one that is locked could deadlock."""
        s = SessionRecord
        query = select(s).where(s.key.in_(keys)).order_by(s.created_at)
        return self._orm.scalars(query.with_for_update(skip_locked=True)).all()

    def first_names(self, keys: Collection[str]) -> dict[str, str]:
        """Return the name of each session's first input that has one."""
        i = InputRecord
        firsts = select(i.session, func.min(i.sequence).label("sequence"))
        named = firsts.where(i.session.in_(keys), i.name != "").group_by(i.session).subquery()
        same = and_(i.session == named.c.session, i.sequence == named.c.sequence)
        return dict(self._orm.execute(select(i.session, i.name).join(named, same)).all())

    def result_events(self, pages: Collection[tuple[str, int]]) -> dict[tuple[str, int], int]:
        """Return the id of the event with each page's newest result, by session key and number."""
        if not pages:
            return {}
        e = EventRecord
        # SQLite would scan the table for a list of pairs.
        among = or_(*(and_(e.session == key, e.page == number) for key, number in pages))
        rows = self._orm.execute(select(e.session, e.page, e.id).where(among))
        return {(key, number or 0): event for key, number, event in rows}
