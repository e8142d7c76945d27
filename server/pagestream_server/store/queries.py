"""Defines every query, as a method of one transaction."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, case, delete, func, or_, select, true, tuple_, update
from sqlalchemy.orm import Session

from pagestream.v1.document_pb2 import PAGE_STATUS_OK, Page
from pagestream.v1.session_pb2 import Event
from pagestream_engine.protocol import EngineInfo
from pagestream_server.store.changes import Changes
from pagestream_server.store.parts import Parts
from pagestream_server.store.records import (
    ChangeRecord,
    EngineRecord,
    EventRecord,
    InputRecord,
    PartRecord,
    SessionRecord,
    WordsRecord,
)
from pagestream_server.store.search import TextIndex

# Changes whenever a stream or a runner has something new to look at.
Version = tuple[int, int, int, int, str]
# A server's engines by name, with its default also under "". One that has not started has no info.
Roster = Mapping[str, EngineInfo | None]
_KEYS_PER_QUERY = 5000
_UNCLOSED = SessionRecord.state.in_(("open", "finishing"))
# A list, and not `!= "deleted"`, so that the index passes over the records of expired sessions.
_STORED = SessionRecord.state.in_(("open", "finishing", "complete", "cancelled"))


def _suits(engine: EngineInfo | None) -> ColumnElement[bool]:
    if engine is None:
        return true()
    same_model = SessionRecord.model == engine.model
    return same_model if engine.carries else or_(same_model, ~SessionRecord.carries)


def _is_for(engines: Roster) -> ColumnElement[bool]:
    s = SessionRecord
    own = or_(*(and_(s.engine == name, _suits(info)) for name, info in engines.items()))
    return or_(and_(s.guest == "", own), s.guest.in_(list(filter(None, engines))))


def _event(payload: bytes) -> Event:
    event = Event.FromString(payload)
    if event.page.corrections:
        # Earlier releases stored it with the text that the corrections replaced.
        event.page.raw = ""
    return event


def _without_repeats(inputs: Iterable[InputRecord]) -> list[InputRecord]:
    """Leave out each input that repeats an earlier one by its key, and so has no file."""
    found: dict[str | int, InputRecord] = {}
    for source in inputs:
        found.setdefault(source.key or source.sequence, source)
    return list(found.values())


class Census(NamedTuple):
    """Holds counts over the whole store, of the sessions that one server can read."""

    # Pages with no result, in sessions that have work. Those that wait for more input are not.
    runnable_pages: int
    queued_pages: int
    # Unfinished sessions with work, and those that wait for input and hold nothing on a device.
    runnable_sessions: int
    parked_sessions: int


class Transaction:
    """Runs queries within one database transaction.

    In a write, a session is locked as it is loaded, and changes to records are saved.
    """

    def __init__(self, orm: Session, writing: bool) -> None:
        self._orm, self._writing = orm, writing
        self.index = TextIndex(orm)
        self.changes = Changes(orm)
        self.parts = Parts(orm, self.index)

    def add(self, record: SessionRecord | InputRecord | ChangeRecord) -> None:
        """Insert a new session, input or change."""
        self._orm.add(record)

    def session(self, key: str) -> SessionRecord | None:
        """Load a session by the server's key for it, or return None."""
        return self._orm.get(SessionRecord, key, with_for_update=self._writing or None)

    def session_by_id(self, tenant: str, session_id: str) -> SessionRecord | None:
        """Load a tenant's session by the client's id for it, or return None."""
        query = select(SessionRecord).filter_by(tenant=tenant, id=session_id)
        return self._orm.scalar(query.with_for_update() if self._writing else query)

    def sessions(
        self, tenant: str, before: tuple[float, str] | None, limit: int
    ) -> Sequence[SessionRecord]:
        """List a tenant's undeleted sessions, newest first, from a (time, key) cursor."""
        age = SessionRecord.created_at, SessionRecord.key
        query = select(SessionRecord).where(
            SessionRecord.tenant == tenant, SessionRecord.state != "deleted"
        )
        if before:
            query = query.where(tuple_(*age) < before)
        return self._orm.scalars(query.order_by(*(c.desc() for c in age)).limit(limit)).all()

    def _of_keys(self, keys: Collection[str]) -> list[Sequence[str]]:
        listed = list(keys)
        return [listed[at : at + _KEYS_PER_QUERY] for at in range(0, len(listed), _KEYS_PER_QUERY)]

    def versions(self, keys: Collection[str]) -> dict[str, Version]:
        """Return the version of each of these sessions that exists, by its key."""
        s = SessionRecord
        query = select(s.key, s.last_event, s.work_version, s.feed_epoch, s.lease_epoch, s.waiting)
        return {
            key: (event, work, feed, lease, waiting)
            for some in self._of_keys(keys)
            for key, event, work, feed, lease, waiting in self._orm.execute(
                query.where(s.key.in_(some))
            )
        }

    def unclosed(self, keys: Collection[str]) -> set[str]:
        """Return those of these keys whose sessions are open or finishing."""
        query = select(SessionRecord.key).where(_UNCLOSED)
        return {
            key
            for some in self._of_keys(keys)
            for key in self._orm.scalars(query.where(SessionRecord.key.in_(some)))
        }

    def _in_turn(self, limit: int, *conditions: ColumnElement[bool]) -> dict[str, str]:
        """Sessions with work, and their tenants: each tenant's longest waiting, then its next."""
        s = SessionRecord
        turn = func.row_number().over(partition_by=s.tenant, order_by=s.updated_at)
        query = select(s.key, s.tenant).where(s.runnable, *conditions)
        return dict(self._orm.execute(query.order_by(turn, s.updated_at).limit(limit)).all())

    def orphans(self, engines: Roster, owner: str, now: float, limit: int) -> dict[str, str]:
        """Find the sessions with work whose lease `owner` may take. Maps keys to tenants."""
        s = SessionRecord
        free = or_(s.lease_owner.is_(None), s.lease_owner == owner, s.lease_expires_at <= now)
        return self._in_turn(limit, _is_for(engines), free)

    def offered(self, engines: Roster, owner: str, limit: int) -> dict[str, str]:
        """Find the sessions that other servers have no room for. Maps keys to tenants."""
        s = SessionRecord
        on_offer = s.lease_owner != owner, s.offered_epoch == s.lease_epoch
        return self._in_turn(limit, _is_for(engines), *on_offer)

    def holdings(self, tenant: str) -> tuple[int, int]:
        """Count a tenant's unfinished sessions and stored bytes. A write locks them to its end."""
        if self._writing and self._orm.get_bind().dialect.name == "postgresql":
            self._orm.execute(select(func.pg_advisory_xact_lock(0, func.hashtext(tenant))))
        s = SessionRecord
        query = select(func.count().filter(_UNCLOSED), func.sum(s.input_bytes))
        sessions, size = self._orm.execute(query.where(s.tenant == tenant, _STORED)).one()
        return sessions, int(size or 0)

    def census(self, engines: Roster) -> Census:
        """Count the unfinished sessions that these engines can read, and their unread pages."""
        s = SessionRecord
        query = select(s.runnable, func.count(), func.sum(s.page_count - s.pages_done))
        query = query.where(_is_for(engines), _UNCLOSED)
        found = {
            r: (n, int(pages)) for r, n, pages in self._orm.execute(query.group_by(s.runnable))
        }
        (busy, runnable), (parked, waiting) = found.get(True, (0, 0)), found.get(False, (0, 0))
        return Census(runnable, runnable + waiting, busy, parked)

    def advertise(self, engines: Collection[str], until: float) -> None:
        """Tell the other servers that these engines can be had."""
        for name in sorted(engines):
            self._orm.merge(EngineRecord(name=name, expires_at=until))
            self._orm.flush()

    def advertised(self, now: float) -> list[str]:
        """List the engines that some server of the cluster has."""
        query = select(EngineRecord.name).where(EngineRecord.expires_at > now)
        return sorted(self._orm.scalars(query))

    def renew_leases(self, owner: str, keys: Collection[str], now: float, until: float) -> None:
        """Extend to `until` the leases that `owner` holds on these sessions, unless they lapsed."""
        s = SessionRecord
        live = update(s).where(s.lease_owner == owner, s.lease_expires_at > now)
        for some in self._of_keys(keys):
            self._orm.execute(live.where(s.key.in_(some)).values(lease_expires_at=until))

    def expired(self, now: float, limit: int) -> Sequence[SessionRecord]:
        """List the sessions whose time is up, other than those with a page still to be read."""
        s = SessionRecord
        unread = and_(_UNCLOSED, or_(s.runnable, s.pages_done < s.page_count))
        query = select(s).where(_STORED, s.expires_at <= now, ~unread).limit(limit)
        return self._orm.scalars(query.with_for_update() if self._writing else query).all()

    def postpone_expired(self, now: float, most: float) -> int:
        """Give each session whose time is up its ttl again, up to `most`. Returns how many."""
        s = SessionRecord
        ttl = s.expires_at - s.updated_at
        overdue = update(s).where(_STORED, s.expires_at <= now)
        later = overdue.values(expires_at=now + case((ttl < most, ttl), else_=most))
        return self._orm.connection().execute(later).rowcount

    def limit_expiry(self, latest: float) -> None:
        """Bring forward to `latest` the expiry of each session that would expire after it."""
        s = SessionRecord
        self._orm.execute(update(s).where(_STORED, s.expires_at > latest).values(expires_at=latest))

    def due_for_sweep(self, now: float, limit: int) -> Sequence[SessionRecord]:
        """List the closed sessions whose last purge of blobs is due."""
        query = select(SessionRecord).where(SessionRecord.sweep_at <= now)
        return self._orm.scalars(query.limit(limit)).all()

    def with_files_to_erase(self, limit: int) -> Sequence[SessionRecord]:
        """List the sessions that may still have blobs which no page needs."""
        query = select(SessionRecord).filter_by(has_files_to_erase=True)
        return self._orm.scalars(query.limit(limit)).all()

    def erase_contents(self, key: str, limit: int) -> bool:
        """Delete up to `limit` of a session's rows in each other table. False at the end."""
        erased = self.index.erase(key, limit)
        for number in EventRecord.id, InputRecord.sequence, ChangeRecord.key, PartRecord.number:
            table = number.class_
            some = select(number).filter_by(session=key).limit(limit)
            rows = delete(table).filter_by(session=key).where(number.in_(some))
            erased += self._orm.connection().execute(rows).rowcount
        return erased > 0

    def erase(self, session: SessionRecord) -> None:
        """Delete a session's own row. Its events and inputs must have been erased first."""
        self._orm.delete(session)

    def input(self, key: str, sequence: int) -> InputRecord | None:
        """Load a session's input by its sequence number, or return None."""
        return self._orm.get(InputRecord, (key, sequence))

    def input_by_key(self, key: str, input_key: str) -> InputRecord | None:
        """Load the first of a session's inputs that the client gave this key, or return None."""
        query = select(InputRecord).filter_by(session=key, key=input_key)
        return self._orm.scalar(query.order_by(InputRecord.sequence).limit(1))

    def input_of_page(self, key: str, page: int) -> InputRecord | None:
        """Load the input that added this page to the session, and not a rescan of it, if any."""
        i = InputRecord
        query = select(i).where(i.session == key, i.end_page >= page)
        return self._orm.scalar(query.order_by(i.end_page, i.sequence).limit(1))

    def inputs(self, key: str, limit: int) -> Sequence[tuple[str, str]]:
        """Return the name and digest of each of a session's first `limit` inputs."""
        i = InputRecord
        query = select(i.name, i.sha256).filter_by(session=key).order_by(i.sequence)
        return [(name, digest) for name, digest in self._orm.execute(query.limit(limit))]

    def inputs_of(self, key: str, pages: range) -> Sequence[InputRecord]:
        """List the inputs that have any of these pages, with rescans and repeats, oldest first."""
        i = InputRecord
        query = select(i).where(i.session == key, i.end_page >= pages[0])
        query = query.where(i.first_page <= pages[-1], i.first_page + i.page_count > pages[0])
        return self._orm.scalars(query.order_by(i.sequence)).all()

    def scans(self, key: str, pages: range) -> list[InputRecord]:
        """List those of these pages' inputs whose files are kept, oldest first."""
        return [scan for scan in _without_repeats(self.inputs_of(key, pages)) if scan.size]

    def rescans(self, key: str, page: int) -> list[InputRecord]:
        """List those of a page's rescans whose files are kept, oldest first."""
        return [scan for scan in self.scans(key, range(page, page + 1)) if scan.replaces]

    def erased_inputs(self, key: str) -> set[int]:
        """Return the sequence numbers of a session's inputs that are to have no file."""
        return set(self._orm.scalars(select(InputRecord.sequence).filter_by(session=key, size=0)))

    def forget_passwords(self, key: str, before: int) -> None:
        """Erase the stored passwords of a session's inputs with sequence numbers under `before`."""
        i = InputRecord
        sealed = update(i).where(i.session == key, i.sequence < before, i.password.is_not(None))
        self._orm.execute(sealed.values(password=None))

    def next_flush(self, key: str, page: int) -> int | None:
        """Return the first page, from `page` on, that a flush follows, or None."""
        i = InputRecord
        query = select(func.min(i.end_page)).where(i.session == key, i.flushed, i.end_page >= page)
        return self._orm.scalar(query)

    def erase_result(self, key: str, number: int) -> None:
        """Erase a page's result, with its words, thumbnail and search terms. Its event stays."""
        earlier = select(EventRecord.id).filter_by(session=key, page=number)
        stale = delete(WordsRecord).filter_by(session=key)
        self._orm.execute(stale.where(WordsRecord.event.in_(earlier)))
        older = update(EventRecord).filter_by(session=key, page=number)
        stub = Event(page=Page(number=number)).SerializeToString()
        self._orm.execute(
            older.values(page=None, status=None, fingerprint=None, thumbnail=None, payload=stub)
        )
        self.index.remove(key, number)

    def add_event(self, session: SessionRecord, event: Event, fingerprint: str = "") -> None:
        """Give an event the next id and store it. A revised result replaces the earlier ones.

        A result's lines are moved out of `event`, to a table of their own. With a `fingerprint`, an
        OK result can be found by `cached`.
        """
        if event.page.revision > 1:
            self.erase_result(session.key, event.page.number)
        if event.page.number:
            self.index.put(session.key, event.page)
        if session.is_split:
            session.outdate_listing()
        session.last_event += 1
        event.id = session.last_event
        if words := Page(lines=event.page.lines).SerializeToString():
            event.page.ClearField("lines")
        self._orm.add(
            EventRecord(
                session=session.key,
                id=event.id,
                page=event.page.number or None,
                payload=event.SerializeToString(),
                status=None if event.page.status in (0, PAGE_STATUS_OK) else event.page.status,
                fingerprint=(event.page.status == PAGE_STATUS_OK and fingerprint) or None,
            )
        )
        if words:
            self._orm.flush()
            self._orm.add(WordsRecord(session=session.key, event=event.id, payload=words))

    def events(self, key: str, after: int, through: int, limit: int) -> list[Event]:
        """List up to `limit` events with ids over `after` and up to `through`, in order.

        A result that has since been revised comes as its newest revision.
        """
        e = EventRecord
        query = select(e.id, e.page, e.payload).where(
            e.session == key, e.id > after, e.id <= through
        )
        events = []
        for event_id, current, payload in self._orm.execute(
            query.order_by(e.id).limit(limit)
        ).all():
            event = _event(payload)
            if (number := event.page.number) and current is None:
                newest = self.pages(key, number - 1, number, 1)
                event = Event(id=event_id, page=newest[0] if newest else None)
            events.append(event)
        return events

    def statuses(self, key: str) -> list[tuple[int, int]]:
        """Return the number and status of each page whose result is not OK."""
        e = EventRecord
        query = select(e.page, e.status).where(e.session == key, e.status > PAGE_STATUS_OK)
        return [(page, status) for page, status in self._orm.execute(query) if page and status]

    def pages(
        self, key: str, after: int, through: int, limit: int, words: bool = False
    ) -> list[Page]:
        """List the newest results of up to `limit` pages, over `after` and up to `through`.

        They come in the order of their numbers. With `words`, they have their lines.
        """
        e, w = EventRecord, WordsRecord
        query = select(e.id, e.payload).where(e.session == key, e.page > after, e.page <= through)
        rows = self._orm.execute(query.order_by(e.page).limit(limit))
        pages = {event: _event(payload).page for event, payload in rows}
        if words:
            lines = select(w.event, w.payload).where(w.session == key, w.event.in_(pages))
            for event, payload in self._orm.execute(lines):
                pages[event].MergeFromString(payload)
        return list(pages.values())

    def page(self, key: str, number: int, words: bool = False) -> Page | None:
        """Load a page's newest result, or return None. With `words`, it has its lines."""
        return next(iter(self.pages(key, number - 1, number, 1, words)), None)

    def thumbnail(self, key: str, number: int) -> tuple[int, bytes | None]:
        """Return the id of the event with a page's newest result, or 0, and its thumbnail."""
        e = EventRecord
        query = select(e.id, e.thumbnail).filter_by(session=key, page=number)
        event, thumbnail = self._orm.execute(query).first() or (0, None)
        return event, thumbnail

    def put_thumbnail(self, key: str, event: int, thumbnail: bytes) -> None:
        """Store the thumbnail of the result in this event, unless that has been erased since."""
        e = EventRecord
        result = update(e).where(e.session == key, e.id == event, e.page.is_not(None))
        self._orm.execute(result.values(thumbnail=thumbnail))

    def cached(self, tenant: str, fingerprint: str) -> Page | None:
        """Load, with its lines, the newest of a tenant's results that has this fingerprint."""
        e, s = EventRecord, SessionRecord
        query = select(e.session, e.page).join(s).where(e.fingerprint == fingerprint)
        query = query.where(s.tenant == tenant, _STORED).order_by(s.updated_at.desc(), e.id.desc())
        for key, number in self._orm.execute(query.limit(1)).all():
            return self.page(key, number or 0, words=True)
        return None

    def pages_since(self, key: str, event: int) -> list[int]:
        """Return the numbers of the pages whose newest result came after this event."""
        e = EventRecord
        pages = self._orm.scalars(select(e.page).where(e.session == key, e.id > event))
        return [page for page in pages if page is not None]
