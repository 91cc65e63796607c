"""Erasing records from the database for good: themselves, and their names among other records' neighbours."""

import re
import time
from collections.abc import Collection, Sequence
from functools import lru_cache, partial

import msgspec
from sqlalchemy import Connection, bindparam, func, select, update

from monitor.labels.cases import close_for_erasure
from monitor.labels.database import Database
from monitor.labels.records import forget
from monitor.labels.schema import (
    decisions,
    erased,
    in_parts,
    note_change,
    predictions,
    records,
    set_facts,
    tasks,
    upsert,
)
from monitor.messages.record import id_digest, is_erased
from monitor.messages.review import Review

_r, _p = records.c, predictions.c
_ANY = select(erased).limit(1)
_AMONG = select(erased.c.digest).where(erased.c.digest.in_(bindparam("digests", expanding=True)))
_NEIGHBOUR = re.compile(rb'\{\s*"id":\s*("(?:[^"\\]|\\.)*"),\s*"label"')
_LOOKED_AT_TOGETHER = 2_000


def erased_digests(db: Connection) -> set[bytes]:
    return set(db.scalars(select(erased.c.digest)))


def erased_among(db: Connection, ids: Collection[str]) -> set[str]:
    named = {id_digest(name): name for name in ids} if db.scalar(_ANY) else {}
    return {named[one] for part in in_parts(list(named)) for one in db.scalars(_AMONG, {"digests": part})}


def erase(db: Connection, ids: Sequence[str]) -> None:
    """Every record with one of these ids."""
    for part in in_parts(ids):
        db.execute(update(tasks).where(tasks.c.record.in_(select(_r.seq).where(_r.id.in_(part)))).values(open=True))
        close_for_erasure(db, part, time.time())
        forget(db, _r.id.in_(part))
        upsert(db, erased, [{"digest": id_digest(name)} for name in part])
        note_change(db)


def erase_digests(database: Database, digests: Collection[bytes]) -> set[bytes]:
    """For erasures that it may have missed, as a backup has. Returns all that it now knows of."""
    with database.read() as db:
        new = set(digests) - (known := erased_digests(db))
        found, ends = _ids_among(db, new, [0, 0]) if new else ([], [])
    if new:
        with database.write() as db:  # which looks only at what has come since, so that it is short
            erase(db, found + _ids_among(db, new, ends)[0])
            upsert(db, erased, [{"digest": digest} for digest in new])
            note_change(db)
    return known | new


def _ids_among(db: Connection, digests: set[bytes], after: list[int]) -> tuple[list[str], list[int]]:
    """Of the records and the decisions with a later number; and the last number of each."""
    tables, found = (_r, decisions.c), set[str]()
    for own, last in zip(tables, after, strict=True):
        found.update(name for name in db.scalars(select(own.id).where(own.seq > last)) if id_digest(name) in digests)
    return sorted(found), [db.scalar(select(func.max(own.seq))) or 0 for own in tables]


def erase_neighbours(database: Database, digests: Collection[bytes]) -> None:
    """From the review messages that have not been looked at since the latest erasure."""
    count, last = database.fact("erased_in_neighbours") or (0, 0)
    last, is_gone = last * (count == len(digests)), lru_cache(2**16)(partial(is_erased, erased=digests))
    further = select(_p.seq, _p.body).where(_p.seq > bindparam("last")).order_by(_p.seq).limit(_LOOKED_AT_TOGETHER)
    while digests:
        with database.read() as db:
            if not (rows := db.execute(further, {"last": last}).all()):
                return
        mended, last = [], rows[-1].seq
        for seq, body in rows:
            if any(is_gone(msgspec.json.decode(name)) for name in _NEIGHBOUR.findall(body)):
                review = Review.read(body)
                review.neighbours = [one for one in review.neighbours or () if not is_gone(one.id)]
                mended.append({"number": seq, "body": msgspec.json.encode(review)})
        with database.write() as db:
            if mended:
                db.execute(update(predictions).where(_p.seq == bindparam("number")), mended)
            set_facts(db, erased_in_neighbours=[len(digests), last])
