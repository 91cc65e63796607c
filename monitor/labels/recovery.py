"""Backing the curator's database up, and putting a sound one in the place of a damaged one."""

import sqlite3
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, exists, func, select

from monitor.labels.database import Database
from monitor.labels.erasure import erase_digests, erase_neighbours
from monitor.labels.log import settle_all
from monitor.labels.records import forget
from monitor.labels.schema import (
    has_label,
    is_stored,
    label_log,
    note_change,
    offsets,
    outbox,
    predictions,
    records,
    set_facts,
    tasks,
)
from monitor.labels.sqlite import FILE, SHRINKABLE, copy, format_of, sole_user, unusable
from reference.core import InputError, replacing

REPLACED = f"{FILE}.replaced-"  # how the name of a file that was set aside begins
_LONGEST_GAP = 200_000  # of rows that cannot be read, before the rest of a table is given up


class Replaced(NamedTuple):
    records: int
    labels: int
    earlier: Path | None  # where the file that it replaced now is
    losses: list[str]  # the tables that could not be read whole


def back_up(folder: Path, target: Path) -> None:
    """Of one moment, while the curator runs. A damaged database is refused."""
    if not (folder / FILE).exists():
        raise InputError(f"There is no curator's database in {folder}. Run this where the curator runs.")
    if target.exists():
        raise InputError(f"{target} exists already, and a backup overwrites nothing.")
    try:
        with replacing(target) as partial:
            copy(folder / FILE, partial)
    except (OSError, sqlite3.OperationalError) as error:
        raise InputError(f"{target} cannot be written: {getattr(error, 'strerror', error)}.") from None
    except sqlite3.DatabaseError as error:
        raise unusable(folder, error) from None


def restore(folder: Path, backup: Path, curator_id: str | None, erased: Collection[bytes] = ()) -> Replaced:
    """The curator then reads on from the backup's offsets. `curator_id` is that of the store, if it has one."""
    with sole_user(folder), tempfile.TemporaryDirectory(dir=folder) as scratch:
        try:
            copy(backup, new := Path(scratch) / FILE)
            with closing(sqlite3.connect(new)) as file:
                if not format_of(file, backup):
                    raise InputError(f"{backup} cannot be restored: it is no curator's database.")
        except sqlite3.Error as error:
            raise InputError(f"{backup} cannot be restored: {error}.") from None
        with closing(Database(new.parent)) as database:
            if curator_id not in (None, database.fact("curator_id")):
                raise InputError(
                    f"{backup} is another curator's than the snapshot store's. If it is the right one, delete "
                    "owner.json in the store."
                )
        return _put_in_place(new, folder, [], erased)


def rebuild(folder: Path, curator_id: str | None, erased: Collection[bytes] = ()) -> Replaced:
    """Keep every row that can still be read, and forget the offsets, so that the topics fill in the rest."""
    with sole_user(folder), tempfile.TemporaryDirectory(dir=folder) as scratch:
        new = Path(scratch) / FILE
        try:
            losses = _salvage(folder / FILE, new) if (folder / FILE).exists() else ["all"]
            with closing(Database(new.parent)) as database, database.write() as db:
                _drop_halves(db)
                db.execute(delete(offsets))
                settle_all(db)
                set_facts(db, topics={}, **{"curator_id": curator_id} if curator_id else {})
        except (OSError, sqlite3.OperationalError) as error:
            raise InputError(f"A new database cannot be written in {folder}: {error}.") from None
        return _put_in_place(new, folder, losses, erased)


def _drop_halves(db: Connection) -> None:
    """A record and its review messages are of no use apart. Its labels stay, for when the topic brings it again."""
    own, judged = records.c, predictions.c
    bare = is_stored & ~exists().where(judged.record == own.seq)
    db.execute(label_log.update().where(label_log.c.record.in_(select(own.seq).where(bare))).values(record=None))
    forget(db, bare)
    db.execute(delete(predictions).where(~exists().where(own.seq == judged.record)))
    db.execute(delete(tasks).where(tasks.c.record.is_not(None), ~exists().where(own.seq == tasks.c.record)))
    db.execute(delete(outbox).where(~exists().where(label_log.c.seq == outbox.c.entry)))


def _put_in_place(new: Path, folder: Path, losses: list[str], erased: Collection[bytes]) -> Replaced:
    with closing(Database(new.parent)) as database:
        erase_neighbours(database, erase_digests(database, erased))
        with database.write() as db:
            note_change(db)
            set_facts(db, decisions_recalled=False)
            stored, labeled = db.execute(select(func.count().filter(is_stored), func.count().filter(has_label))).one()
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    earlier = folder / f"{REPLACED}{stamp}" if (folder / FILE).exists() else None
    for suffix in ("-wal", "-shm", ""):
        if (path := folder / f"{FILE}{suffix}").exists():
            path.replace(f"{earlier}{suffix}") if earlier else path.unlink()
    new.replace(folder / FILE)
    return Replaced(stored, labeled, earlier, losses)


def _salvage(path: Path, target: Path) -> list[str]:
    """Into a file of the same format, whichever that is. Returns the tables that could not be read whole."""
    with closing(sqlite3.connect(path)) as old:
        try:
            found, losses = format_of(old, path), list[str]()
            parts = old.execute("SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'").fetchall()
        except sqlite3.DatabaseError:
            return ["all"]
        with closing(sqlite3.connect(target, isolation_level=None)) as new:
            new.executescript(f"{SHRINKABLE}; PRAGMA user_version = {found}; BEGIN")
            for sql in (sql for kind, _, sql in parts if kind != "trigger"):
                new.execute(sql)
            for name, sql in ((name, sql) for kind, name, sql in parts if kind == "table"):
                marks = ", ".join("?" * len(new.execute(f"PRAGMA table_info({name})").fetchall()))
                rows = (_from_both_ends if "WITHOUT ROWID" in sql else _around_gaps)(old, name, losses)
                new.executemany(f"INSERT OR IGNORE INTO {name} VALUES ({marks})", rows)
            new.execute("COMMIT")
    return list(dict.fromkeys(losses))


def _around_gaps(old: sqlite3.Connection, table: str, losses: list[str]) -> Iterator[list[Any]]:
    """A scan ends at a damaged page. Rows are then asked for one by one, until one is found beyond it."""
    query, last = f"SELECT rowid, * FROM {table} NOT INDEXED WHERE rowid", 0
    while True:
        with suppress(sqlite3.DatabaseError):
            for last, *row in old.execute(f"{query} > {last} ORDER BY rowid"):  # noqa: B020, B007
                yield row
            return
        losses.append(table)
        has_failed = False
        for last in range(last + 1, last + _LONGEST_GAP):  # noqa: B020
            try:
                found = old.execute(f"{query} = ?", [last]).fetchall()
            except sqlite3.DatabaseError:
                has_failed = True
                continue
            yield from (row for _, *row in found)
            if has_failed:
                break
        else:
            return


def _from_both_ends(old: sqlite3.Connection, table: str, losses: list[str]) -> Iterator[list[Any]]:
    for direction in ("ASC", "DESC"):
        with suppress(sqlite3.DatabaseError):
            yield from old.execute(f"SELECT * FROM {table} ORDER BY 1 {direction}")
            return
        losses.append(table)
