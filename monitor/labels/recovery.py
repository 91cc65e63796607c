"""Backing the curator's database up, and putting a sound one in the place of a damaged one."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from monitor.labels.database import FILE, SHRINKABLE, Database, migrate, require_known_format, sole_user, unusable
from monitor.labels.marks import note_change
from reference.core import InputError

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
    with _becoming(target) as partial:
        try:
            _copy(folder / FILE, partial)
        except sqlite3.OperationalError as error:
            raise InputError(f"{target} cannot be written: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise unusable(folder, error) from None


def restore(folder: Path, backup: Path, curator_id: str | None) -> Replaced:
    """The curator then reads on from the backup's offsets. `curator_id` is that of the store, if it has one."""
    with sole_user(folder):
        with _becoming(folder / f"{FILE}.new") as partial:
            try:
                _copy(backup, partial)
                with closing(sqlite3.connect(partial)) as copy:
                    require_known_format(copy, backup)
                    ((own,),) = copy.execute("SELECT value FROM facts WHERE name = 'curator_id'").fetchall()
            except (sqlite3.Error, ValueError) as error:
                raise InputError(f"{backup} cannot be restored: {error}.") from None
            if curator_id not in (None, own):
                raise InputError(
                    f"{backup} is another curator's than the snapshot store's. If it is the right one, delete "
                    "owner.json in the store."
                )
        return _put_in_place(folder, own, [])


def rebuild(folder: Path, curator_id: str | None) -> Replaced:
    """Keep every row that can still be read, and forget the offsets, so that the topics fill in the rest."""
    with sole_user(folder):
        with (
            _becoming(folder / f"{FILE}.new") as partial,
            closing(sqlite3.connect(partial, isolation_level=None)) as new,
        ):
            new.execute(SHRINKABLE)
            try:
                losses = _salvage(folder / FILE, new) if (folder / FILE).exists() else ["all"]
                migrate(new)
                new.execute("DELETE FROM offsets")
            except sqlite3.OperationalError as error:
                raise InputError(f"A new database cannot be written in {folder}: {error}.") from None
        return _put_in_place(folder, curator_id, losses)


@contextmanager
def _becoming(path: Path) -> Iterator[Path]:
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy(source: Path, target: Path) -> None:
    """It reads every row, and leaves out what was deleted."""
    with closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True, timeout=30)) as connection:
        with suppress(sqlite3.OperationalError):  # the source is not to change, but the copy still takes it
            connection.execute(SHRINKABLE)
        connection.execute("VACUUM INTO ?", [str(target)])


def _put_in_place(folder: Path, curator_id: str | None, losses: list[str]) -> Replaced:
    earlier = (
        folder / f"{FILE}.replaced-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"
        if (folder / FILE).exists()
        else None
    )
    for suffix in ("-wal", "-shm", ""):
        if (path := folder / f"{FILE}{suffix}").exists():
            path.replace(f"{earlier}{suffix}") if earlier else path.unlink()
    (folder / f"{FILE}.new").replace(folder / FILE)
    with closing(Database(folder)) as database, database.transaction() as db:
        if curator_id:
            database.set_fact("curator_id", curator_id)
        note_change(db)
        counts = db.execute("SELECT (SELECT count(*) FROM records), count(label) FROM labels").fetchone()
    return Replaced(counts[0], counts[1], earlier, losses)


def _salvage(path: Path, new: sqlite3.Connection) -> list[str]:
    with closing(sqlite3.connect(path)) as old:
        try:
            version = require_known_format(old, path)
            old.execute("SELECT count(*) FROM sqlite_master").fetchall()
        except sqlite3.DatabaseError:
            return ["all"]
        migrate(new, version)
        parts = new.execute("SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'").fetchall()
        triggers, losses = [(name, sql) for kind, name, sql in parts if kind == "trigger"], list[str]()
        new.execute("BEGIN")
        for name, _ in triggers:  # what they wrote is among the rows
            new.execute(f"DROP TRIGGER {name}")
        for name, sql in ((name, sql) for kind, name, sql in parts if kind == "table"):
            marks = ", ".join("?" * len(new.execute(f"PRAGMA table_info({name})").fetchall()))
            rows = (_from_both_ends if "WITHOUT ROWID" in sql else _around_gaps)(old, name, losses)
            new.executemany(f"INSERT OR IGNORE INTO {name} VALUES ({marks})", rows)
        for _, sql in triggers:
            new.execute(sql)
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
