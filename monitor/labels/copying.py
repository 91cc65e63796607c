"""`database copy`: every row from one database into an empty one, of either kind, and a check that all arrived."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
from sqlalchemy import Connection, Table, delete, insert, select

from monitor.labels.curators import live_curators
from monitor.labels.database import Database, Place, existing
from monitor.labels.schema import AnyRow, facts, metadata, revision
from monitor.labels.sqlite import sole_user
from reference.core import InputError

_TABLES = [table for table in metadata.sorted_tables if table is not revision]
_ROWS = 2_000


def copy_database(source: Place, target: Place) -> dict[str, int]:
    """Returns the rows of each table. The target is written in one transaction, so it gets all or nothing."""
    with ExitStack() as stack:
        old = stack.enter_context(existing(source))
        for place in (source, target):
            if isinstance(place, Path):
                stack.enter_context(sole_user(place, "Stop it first."))
        new = stack.enter_context(closing(Database(target)))
        with old.read() as before, new.write() as after:
            if live_curators(after) or live_curators(before):
                raise InputError(
                    "A curator is at work, and what it wrote meanwhile would be lost. Stop them all first."
                )
            if any(after.execute(select(table).limit(1)).first() for table in _TABLES if table is not facts):
                raise InputError(f"{new} is not empty, and a copy overwrites nothing.")
            after.execute(delete(facts))
            counts = {table.name: _copy(table, before, after) for table in _TABLES}
            after.execute(delete(facts).where(facts.c.name == "curators"))
            new.backend.mark_current(after)
    return counts


def _copy(table: Table, before: Connection, after: Connection) -> int:
    count = checksum = 0
    for rows in _parts(table, before):
        after.execute(insert(table), [row._asdict() for row in rows])
        count, checksum = count + len(rows), checksum + _checksum(rows)
    if sum(map(_checksum, _parts(table, after))) != checksum:
        raise InputError(f"The table {table.name} does not read back as it was written, so nothing was copied.")
    return count


def _parts(table: Table, db: Connection) -> Iterator[Sequence[AnyRow]]:
    return db.execute(select(table).execution_options(yield_per=_ROWS)).partitions()


def _checksum(rows: Sequence[AnyRow]) -> int:
    """Whatever their order."""
    return sum(
        int.from_bytes(hashlib.md5(msgspec.msgpack.encode(tuple(row)), usedforsecurity=False).digest()) for row in rows
    )
