"""Keeps and queries the full-text index: FTS5 on SQLite, and a GIN index on PostgreSQL."""

from collections.abc import Sequence

from sqlalchemy import (
    ColumnElement,
    cast,
    column,
    delete,
    func,
    literal,
    literal_column,
    select,
    table,
    text,
    update,
)
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.orm import Session

from pagestream.ranges import Runs
from pagestream.v1.document_pb2 import Page
from pagestream_page.terms import terms, text_of
from pagestream_server.store.records import SessionRecord, TextRecord

_FTS = table("texts_index", column("rowid"), column("terms"))


class TextIndex:
    """Runs the index's queries within a transaction."""

    def __init__(self, orm: Session) -> None:
        self._orm = orm
        self._is_sqlite = orm.get_bind().dialect.name == "sqlite"

    def put(self, key: str, page: Page) -> None:
        """Index a page's result, in place of any earlier one."""
        if page.revision > 1:
            self._orm.execute(delete(TextRecord).filter_by(session=key, page=page.number))
        found = terms(text_of(page))
        self._orm.add(
            TextRecord(session=key, page=page.number, terms=found, excluded=not page.position)
        )

    def exclude(self, key: str, pages: Runs, excluded: bool) -> None:
        """Hide pages from searches, or show them again."""
        for run in pages:
            among = TextRecord.session == key, TextRecord.page.between(run[0], run[-1])
            self._orm.execute(update(TextRecord).where(*among).values(excluded=excluded))

    def compact(self) -> None:
        """Rewrite SQLite's index, which until then keeps the words of deleted pages."""
        if self._is_sqlite:
            self._orm.execute(text("INSERT INTO texts_index (texts_index) VALUES ('optimize')"))

    def find(
        self, tenant: str, phrases: Sequence[str], before: int | None, limit: int
    ) -> list[tuple[int, int, SessionRecord]]:
        """List the id, number and session of the pages with all these phrases, newest first.

        The index knows only which terms a page has, so their order is checked in the text.
        """
        t, s = TextRecord, SessionRecord
        words = sorted({word for phrase in phrases for word in phrase.split()})
        query = select(t.id, t.page, s)
        if self._is_sqlite:
            age: ColumnElement[int] = _FTS.c.rowid
            query = query.select_from(_FTS).join(t, t.id == age)
            query = query.where(
                literal_column("texts_index").match(" ".join(f'"{w}"' for w in words))
            )
        else:
            age = t.id.expression
            indexed = func.array_to_tsvector(func.string_to_array(t.terms, literal_column("' '")))
            wanted = cast(" & ".join(f"'{word}'" for word in words), TSQUERY)
            query = query.select_from(t).where(indexed.bool_op("@@")(wanted))
        padded = literal(" ") + t.terms + " "
        query = query.join(s, s.key == t.session).where(
            s.tenant == tenant,
            s.state != "deleted",
            ~t.excluded,
            *(padded.contains(f" {phrase} ") for phrase in phrases if " " in phrase),
            *([age < before] if before else []),
        )
        rows = self._orm.execute(query.order_by(age.desc()).limit(limit))
        return [(cursor, page, session) for cursor, page, session in rows]
