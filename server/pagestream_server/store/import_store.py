"""Moves the sessions of other stores into a library: `python -m ... LIBRARY STORE...`.

A store is deleted only once the library has all of it, and doing it again adds nothing twice.
"""

import itertools
import os
import shutil
import sys
from pathlib import Path

import sqlalchemy as sa

from pagestream_server.errors import StartupError
from pagestream_server.store import database, schema
from pagestream_server.store.records import Record, SessionRecord, TextRecord
from pagestream_server.store.secrets import Vault
from pagestream_server.store.sqlite_index import SqliteIndex

_BATCH = 200
# In the order of their foreign keys.
_CONTENTS = "inputs", "events", "words", "texts", "changes", "parts"


def _opened(root: Path) -> sa.Engine:
    (path := root / "pagestream.db").touch(0o600)
    return database.sqlite(sa.URL.create("sqlite", database=str(path))).execution_options(
        writing=True
    )


def _link(source: str, target: str) -> None:
    if not Path(target).exists():
        os.link(source, target)


def _copy_session(
    key: str, old: sa.Connection, new: sa.Connection, vaults: tuple[Vault, Vault]
) -> None:
    tables, s = Record.metadata.tables, SessionRecord
    row = dict(old.execute(sa.select(tables["sessions"]).filter_by(key=key)).mappings().one())
    others = (f"{row['id']}-{number}" for number in itertools.count(2))
    for name in itertools.chain([wanted := row["id"]], others):
        if not new.scalar(sa.select(s.key).filter_by(tenant=row["tenant"], id=name)):
            break
    if name != wanted:
        print(
            f"pagestream: the library has a session {wanted}, so another is {name}", file=sys.stderr
        )
    new.execute(sa.insert(tables["sessions"]), row | {"id": name, "lease_owner": None})
    for table in map(tables.__getitem__, _CONTENTS):
        found = old.execute(sa.select(table).filter_by(session=key)).mappings()
        for batch in found.partitions(_BATCH):
            rows = list(map(dict, batch))
            for row in rows:
                if table.name == "texts":
                    del row["id"]
                elif row.get("password") and (password := vaults[0].open(row["password"])):
                    row["password"] = vaults[1].seal(password)
            new.execute(sa.insert(table), rows)
    texts = new.execute(sa.select(TextRecord.id, TextRecord.terms).filter_by(session=key))
    SqliteIndex(new).add((text_id, terms) for text_id, terms in texts)


def import_store(library: Path, store: Path) -> None:
    """Move a store's sessions, with their files and the name of their model, into the library."""
    vaults = Vault(None, store / "secret"), Vault(None, library / "secret")
    if (store / "blobs").is_dir():
        shutil.copytree(store / "blobs", library / "blobs", copy_function=_link, dirs_exist_ok=True)
    engines, s = (_opened(store), _opened(library)), SessionRecord
    try:
        with engines[0].begin() as old, engines[1].begin() as new:
            schema.migrate(old)
            schema.migrate(new)
            for key in old.scalars(sa.select(s.key).where(s.id.is_not(None))).all():
                if not new.scalar(sa.select(s.key).filter_by(key=key)):
                    _copy_session(key, old, new, vaults)
    finally:
        for engine in engines:
            engine.dispose()
    model = (store / "model").read_text() if (store / "model").exists() else ""
    (library / "sessions" / store.name).write_text(model)
    shutil.rmtree(store)


def main() -> None:
    """Import each store, and say which could not be."""
    library, *stores = map(Path, sys.argv[1:])
    for store in stores:
        try:
            import_store(library, store)
        except (OSError, StartupError, sa.exc.SQLAlchemyError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            print(f"pagestream: cannot import {store} into your library ({cause})", file=sys.stderr)


if __name__ == "__main__":
    main()
