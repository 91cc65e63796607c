"""The stored records: finding one, and forgetting it with all that hangs on it."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, update

from monitor.labels.schema import (
    AnySelect,
    is_stored,
    label_log,
    outbox,
    predictions,
    records,
    tasks,
)
from monitor.messages.record import NO_DIGEST, RecordKey

_r, _p = records.c, predictions.c
is_ambiguous = ~is_stored & (_r.digest == NO_DIGEST) & _r.rival.is_not(None) & _r.brought.is_(None)


class StoredRecord(NamedTuple):
    """A row of `records`, which describes the columns."""

    seq: int
    id: str
    digest: int
    stored: bool
    ambiguous: bool
    waiting: bool
    label: str | None
    word: int | None
    undecided: bool
    dispute: int | None
    second_since: float | None
    seat: str | None
    held_since: float
    held_until: float
    held_for_second: bool

    @property
    def key(self) -> RecordKey:
        return RecordKey(self.id, self.digest)


_WORKED_OUT = {"stored": is_stored, "ambiguous": is_ambiguous}
ROWS = select(*(_WORKED_OUT[name] if name in _WORKED_OUT else _r[name] for name in StoredRecord._fields))
_OF_ID = ROWS.where(_r.id == bindparam("id"), ~is_ambiguous).limit(2)
_JUDGED = ROWS.join(predictions, _p.record == _r.seq).where(_p.id == bindparam("id"), _p.digest == bindparam("digest"))
_STAND_IN = ROWS.where(~is_stored, _r.id == bindparam("id"), _r.digest == bindparam("digest"))
_NUMBERED = ROWS.where(_r.seq == bindparam("seq"))
_BODIES = select(_p.body).where(_p.record == bindparam("seq")).order_by(_p.seq)
_BODY = _BODIES.limit(1)


def read(db: Connection, query: AnySelect, **parameters: object) -> list[StoredRecord]:
    """`query` narrows `ROWS` down."""
    return [StoredRecord(*row) for row in db.execute(query, parameters)]


def find(db: Connection, key: RecordKey) -> StoredRecord | None:
    """Without a digest, only if no other record has its id."""
    if key.digest == NO_DIGEST:
        found = read(db, _OF_ID, id=key.id)
        return found[0] if len(found) == 1 else None
    return next(iter(read(db, _JUDGED, **key._asdict()) or read(db, _STAND_IN, **key._asdict())), None)


def numbered(db: Connection, seq: int | None) -> StoredRecord | None:
    return next(iter(read(db, _NUMBERED, seq=seq)), None)


def newest_number(db: Connection) -> int | None:
    return db.execute(select(func.max(_r.seq))).scalar()


def review_body(db: Connection, record: StoredRecord) -> bytes | None:
    """The first review message about it."""
    return db.execute(_BODY, {"seq": record.seq}).scalar()


def review_bodies(db: Connection, record: StoredRecord) -> list[bytes]:
    """One for each version of the model that judged it."""
    return list(db.scalars(_BODIES, {"seq": record.seq}))


def first_with_id(db: Connection, record_id: str) -> StoredRecord | None:
    return next(iter(read(db, ROWS.where(_r.id == record_id, is_stored).order_by(_r.time).limit(1))), None)


def forget(db: Connection, which: ColumnElement[bool]) -> None:
    """An open task in Label Studio is marked to be deleted there."""
    chosen = select(_r.seq).where(which)
    said = label_log.c.record.in_(chosen)
    db.execute(delete(outbox).where(outbox.c.entry.in_(select(label_log.c.seq).where(said))))
    db.execute(delete(label_log).where(said))
    db.execute(delete(predictions).where(_p.record.in_(chosen)))
    db.execute(delete(tasks).where(tasks.c.record.in_(chosen), ~tasks.c.open))
    db.execute(update(tasks).where(tasks.c.record.in_(chosen)).values(record=None))
    db.execute(delete(records).where(which))
