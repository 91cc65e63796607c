"""The versions of the model that review messages have named, by their records' own time."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from monitor.labels.records import newest_number
from monitor.labels.schema import is_audit, predictions, records, upsert, versions
from monitor.messages.review import Review
from reference.core import MAX_NAME_LENGTH, as_name
from reference.stats import ModelVersion, by_age

_REMEMBERED = 200
_VOTING_AUDITS = 400
_MESSAGES_TO_MISS = 100  # of other versions, before one counts as gone. So a quiet weekend retires nothing.
_r, _p = records.c, predictions.c


class Seen(NamedTuple):
    model_version: str
    first_seen: float
    last_seen: float
    last_seq: int
    messages: int

    @property
    def compared(self) -> ModelVersion:
        return ModelVersion(self.model_version or None, self.first_seen, self.messages)


def stored_name(review: Review) -> str:
    return (as_name(review.model_version) or "")[:MAX_NAME_LENGTH]


def note_versions(db: Connection, messages: Iterable[tuple[str, float]], weight: int = 1) -> None:
    """Each message's version and time."""
    times: dict[str, list[float]] = {}
    for name, time in messages:
        times.setdefault(name, []).append(time)
    known, last_seq = {one.model_version: one for one in _seen(db)}, newest_number(db) or 0
    for name, own in times.items():
        _, first, last, _, count = known.get(name, (name, own[0], own[0], 0, 0))
        known[name] = Seen(name, min(first, *own), max(last, *own), last_seq, count + weight * len(own))
    upsert(db, versions, [known[name]._asdict() for name in times])
    for one in sorted(known.values(), key=lambda one: (-one.last_seq, -one.messages))[_REMEMBERED:]:
        db.execute(delete(versions).where(versions.c.model_version == one.model_version))


def expect_version(db: Connection, name: str | None, now: float) -> None:
    """For a version that has a snapshot before any record: if none comes, it is retired like any other."""
    if (name or "") not in {one.model_version for one in _seen(db)}:
        note_versions(db, [(name or "", now)], weight=0)


def gone_versions(db: Connection, after_seconds: float) -> set[str | None]:
    """Those that sent nothing for that long, while others did."""
    seen = _seen(db)
    latest, last_seq = max((one.last_seen for one in seen), default=0), max((one.last_seq for one in seen), default=0)
    return {
        one.model_version or None
        for one in seen
        if last_seq - one.last_seq >= _MESSAGES_TO_MISS and latest - one.last_seen > after_seconds
    }


def live_versions(db: Connection, after_seconds: float) -> list[ModelVersion]:
    """The busiest first."""
    gone, sending = gone_versions(db, after_seconds), [one.compared for one in _seen(db) if one.messages]
    return sorted((one for one in sending if one.name not in gone), key=lambda one: -one.records)


def versions_by_age(db: Connection) -> dict[str, int]:
    """0 for the oldest."""
    return {one.name or "": at for at, one in enumerate(by_age(one.compared for one in _seen(db) if one.messages))}


def traffic_by_version(db: Connection) -> Counter[str | None]:
    """Among the newest audits."""
    newest = select(_r.seq).where(is_audit).order_by(_r.seq.desc()).limit(_VOTING_AUDITS)
    return Counter(name or None for name in db.scalars(select(_p.model_version).where(_p.record.in_(newest))))


def version_of_oldest_audit(db: Connection) -> str | None:
    """Empty if it names none, and None if there is no audit."""
    oldest = select(func.min(_r.seq)).where(is_audit).scalar_subquery()
    return db.execute(select(_p.model_version).where(_p.record == oldest).order_by(_p.seq).limit(1)).scalar()


def _seen(db: Connection) -> list[Seen]:
    return [Seen(*row) for row in db.execute(select(versions).order_by(versions.c.model_version))]
