"""Keeps and queries the full-text index: FTS5 on SQLite, and a GIN index on PostgreSQL."""

from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import ColumnElement, cast, delete, func, literal, literal_column, select, update
from sqlalchemy.orm import Session

from pagestream.ranges import Runs
from pagestream.v1.document_pb2 import Page
from pagestream_page.terms import terms, text_of
from pagestream_server.store.records import SessionRecord, TextRecord
from pagestream_server.store.sqlite_index import SqliteIndex

# It begins each term of a name, and no term of a page, so one index keeps the two apart.
_NAME_MARK = "\N{SECTION SIGN}"


def _as_name(words: str) -> str:
    return " ".join(_NAME_MARK + word for word in words.split())


class TextIndex:
    """Runs the index's queries within a transaction."""

    def __init__(self, orm: Session) -> None:
        self._orm = orm
        # PostgreSQL keeps its index up to date by itself.
        self._is_sqlite = orm.get_bind().dialect.name == "sqlite"

    @property
    def _shards(self) -> SqliteIndex:
        return SqliteIndex(self._orm.connection())

    def _delete(self, key: str, which: ColumnElement[bool]) -> int:
        among = TextRecord.session == key, which
        if self._is_sqlite:
            rows = self._orm.execute(select(TextRecord.id, TextRecord.terms).where(*among))
            self._shards.remove((text_id, words) for text_id, words in rows)
        return self._orm.connection().execute(delete(TextRecord).where(*among)).rowcount

    def _add(self, record: TextRecord) -> None:
        self._orm.add(record)
        if self._is_sqlite:
            self._orm.flush()
            self._shards.add([(record.id, record.terms)])

    def put(self, key: str, page: Page) -> None:
        """Index the result of a page that is not in the index."""
        found = terms(text_of(page))
        self._add(
            TextRecord(session=key, page=page.number, terms=found, excluded=not page.position)
        )

    def put_names(self, key: str, names: Mapping[int, str]) -> None:
        """Index all the names of a session's documents, by first page, or under 0 for the whole."""
        t = TextRecord
        wanted = {-first: _as_name(terms(name)) for first, name in names.items()}
        stored = select(t.page, t.terms).where(t.session == key, t.page <= 0)
        for page, held in self._orm.execute(stored).all():
            if wanted.get(page) == held:
                del wanted[page]
            else:
                self._delete(key, t.page == page)
        # The newest row is found first.
        for page, found in reversed(wanted.items()):
            self._add(TextRecord(session=key, page=page, terms=found, excluded=False))

    def remove_name(self, key: str, first_page: int) -> None:
        """Delete the names of the part that begins with this page."""
        self._delete(key, TextRecord.page == -first_page)

    def remove(self, key: str, number: int) -> None:
        """Delete a page's terms."""
        self._delete(key, TextRecord.page == number)

    def erase(self, key: str, limit: int) -> int:
        """Delete the terms of up to `limit` of a session's pages, and return how many."""
        pages = select(TextRecord.page).filter_by(session=key).order_by(TextRecord.page)
        return self._delete(key, TextRecord.page.in_(pages.limit(limit)))

    def exclude(self, key: str, pages: Runs, excluded: bool) -> None:
        """Hide pages from searches, or show them again."""
        for run in pages:
            among = TextRecord.session == key, TextRecord.page.between(run[0], run[-1])
            self._orm.execute(update(TextRecord).where(*among).values(excluded=excluded))

    def holds_deleted_words(self) -> bool:
        """Return whether `compact` has anything to do."""
        return self._is_sqlite and bool(self._shards.stale_shards())

    def compact(self) -> None:
        """Rewrite the parts of SQLite's index that still hold the words of deleted pages."""
        if self._is_sqlite:
            self._shards.compact()

    def _candidates(
        self, words: Sequence[str], beginnings: Sequence[str], before: int | None
    ) -> Iterator[ColumnElement[bool]]:
        """Yield conditions that together select the pages with these terms, the newest first."""
        if self._is_sqlite:
            for ids in self._shards.matches(words, beginnings, before):
                yield TextRecord.id.in_(ids)
            return
        # The dialect takes long to import, and a local reader never needs it.
        from sqlalchemy.dialects.postgresql import TSQUERY

        split = func.string_to_array(TextRecord.terms, literal_column("' '"))
        quoted = [f"'{word}'" for word in words] + [f"'{start}':*" for start in beginnings]
        wanted = cast(" & ".join(quoted), TSQUERY)
        yield func.array_to_tsvector(split).bool_op("@@")(wanted)

    def find(
        self,
        tenant: str,
        phrases: Sequence[str],
        before: int | None,
        limit: int,
        whole: bool = True,
    ) -> list[tuple[int, int, SessionRecord]]:
        """List the id, number and session of the pages with all these phrases, newest first.

        Unless they are to be `whole`, a phrase's last term may be only the beginning of a word. The
        index knows only which terms a page has, so their order is checked in the text.
        """
        t, s = TextRecord, SessionRecord
        beginnings = set() if whole else {phrase.split()[-1] for phrase in phrases}
        words = {word for phrase in phrases for word in phrase.split()} - beginnings
        end = " " if whole else ""
        padded = literal(" ") + t.terms + " "
        query = select(t.id, t.page, s).join(s, s.key == t.session)
        query = query.order_by(t.id.desc()).where(
            s.tenant == tenant,
            s.state != "deleted",
            ~t.excluded,
            *(padded.contains(f" {phrase}{end}") for phrase in phrases if " " in phrase),
            *([t.id < before] if before else []),
        )
        found: list[tuple[int, int, SessionRecord]] = []
        for candidates in self._candidates(sorted(words), sorted(beginnings), before):
            rows = self._orm.execute(query.where(candidates).limit(limit - len(found)))
            found += [(cursor, page, session) for cursor, page, session in rows]
            if len(found) == limit:
                break
        return found

    def find_names(
        self, tenant: str, phrases: Sequence[str], before: int | None, limit: int
    ) -> list[tuple[int, int, SessionRecord]]:
        """List the id, first page and session of the documents with these beginnings in a name."""
        found = self.find(tenant, list(map(_as_name, phrases)), before, limit, whole=False)
        return [(cursor, -page, session) for cursor, page, session in found]
