"""Writing reviews and labels down. Offsets go in the same transaction, so each message counts exactly once."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, Integer, bindparam, case, delete, insert, literal, select, true, update

from monitor.labels import cases
from monitor.labels import log as label_log
from monitor.labels.audits import Counting, ticket
from monitor.labels.database import Database
from monitor.labels.erasure import erase, erased_among
from monitor.labels.log import Entry
from monitor.labels.outbox import KEY_HEADER, came_back
from monitor.labels.schema import has_label, in_parts, note_change, offsets, predictions, records, set_facts, upsert
from monitor.labels.versions import note_versions, stored_name
from monitor.labels.votes import MAJORITY
from monitor.messages.decision import Judgement
from monitor.messages.label import Label
from monitor.messages.record import STEM_BITS, Position, RecordKey, read_digest
from monitor.messages.review import Review
from monitor.transport.base import Message, Partition
from reference.core import MAX_NAME_LENGTH, InputError, as_name, quoted

log = logging.getLogger(__name__)
_r, _p = records.c, predictions.c


@dataclass
class Written:
    labels: Counter[str] = field(default_factory=Counter)  # by outcome
    reused_ids: int = 0
    audits: list[Review] = field(default_factory=list)  # the new ones


class Progress(NamedTuple):
    start: int | None  # None in a partition that has no stored offset
    end: int


class Overtaken(Exception):
    """Another curator has read on in a partition, or a write that seemed to fail had not."""


class _Arrival(Struct, gc=False):
    """What is stored of a review message. Only an audit's is kept whole, as a batch of those would burden memory."""

    body: bytes
    id: str
    digest: int
    version: str
    time: float
    scored_at: float
    decision: str
    prediction: str | None
    risk: float
    urgency: float
    audit: Review | None

    @classmethod
    def read(cls, body: bytes) -> "_Arrival":
        review = Review.read(body)
        (name, digest), (time, scored_at) = review.key, review.times
        verdict = review.decision, as_name(review.prediction), review.risk, review.urgency
        return cls(body, name, digest, stored_name(review), time, scored_at, *verdict, review if review.audit else None)


class Intake:
    def __init__(self, database: Database, labels_topic: str, second_rate: float = 0, cases_topic: str = "") -> None:
        self._cases_topic = cases_topic
        self._database, self._labels_topic, self._second_rate = database, labels_topic, second_rate

    def offsets(self) -> dict[Partition, int]:
        with self._database.read() as db:
            return _offsets(db)

    def identities(self) -> dict[str, str]:
        """Of the topics that the offsets count in."""
        return dict(self._database.fact("topics") or {})

    def follow(self, identities: dict[str, str]) -> list[str]:
        """Returns the topics that are others now. Their offsets are forgotten."""
        known = self.identities()
        remade = [topic for topic, now in identities.items() if known.get(topic, now) != now]
        with self._database.write() as db:
            db.execute(delete(offsets).where(offsets.c.topic.in_(remade)))
            set_facts(db, topics=known | identities)
        return remade

    def write(self, messages: Sequence[Message], progress: Mapping[Partition, Progress] | None = None) -> Written:
        """Raises `Overtaken`, and writes nothing, if a partition's `progress` does not begin at the stored offset."""
        written, arrivals, entries, erasures = Written(), list[_Arrival](), list[Entry](), list[str]()
        judgements, decided_before = list[Judgement](), self._cases_topic and self._database.fact("decided_before")
        for message in messages:  # before the transaction, so that reviewers get their turn meanwhile
            is_label = message.topic == self._labels_topic
            try:
                if message.value is None:
                    written.labels["ignored"] += is_label
                elif message.topic == self._cases_topic:
                    judgements += _judgements(message, decided_before or 0)
                elif not is_label:
                    arrivals.append(_Arrival.read(message.value))
                elif (label := Label.read(message.value)).erase:
                    erasures.append(label.id)
                else:
                    entries.append(_entry(label, message, self._second_rate))
            except InputError as error:
                written.labels["invalid"] += is_label
                log.warning("Skipping %s: %s", Position.of(message), quoted(error.problem.cause, 200))
        with self._database.write() as db:
            stored = _offsets(db) if progress else {}
            if progress and any(stored.get(key) != own.start for key, own in progress.items()):
                raise Overtaken
            named = {one.id for one in arrivals} | {one.id for one in entries} | {one.id for one in judgements}
            gone = erased_among(db, {*erasures, *named})
            erase(db, fresh := sorted(set(erasures) - gone))
            gone.update(fresh)
            for part in in_parts([one for one in arrivals if one.id not in gone]):
                _store(db, part, written)
            if judgements:
                cases.add(db, judgements, time.time())
                cases.close_for_erasure(db, [one.id for one in judgements if one.id in gone], time.time())
            kept = [one for one in entries if one.id not in gone]
            # A majority is worked out from the readings, also when the topic is read again.
            new = label_log.append(db, [one for one in kept if not str(one.key).startswith(f"{MAJORITY}:")])
            kinds = came_back(db, kept) + [one.kind for one in new]
            ends = {(message.topic, message.partition): message.offset + 1 for message in messages}
            ends |= {key: own.end for key, own in (progress or {}).items()}
            upsert(db, offsets, [{"topic": key[0], "partition": key[1], "next": at} for key, at in ends.items()])
        written.labels.update(
            labeled=kinds.count("label") + kinds.count("second"), withdrawn=kinds.count("withdrawal"), erased=len(fresh)
        )
        written.labels["ignored"] += len(entries) + len(erasures) - len(kinds) - len(fresh)
        written.labels = +written.labels
        return written


def _offsets(db: Connection) -> dict[Partition, int]:
    return {Partition(topic, number): at for topic, number, at in db.execute(select(offsets))}


def _judgements(message: Message, decided_before: float) -> list[Judgement]:
    """Without those whose decision lies further back on its topic than was recalled."""
    try:
        found = msgspec.json.decode(message.value or b"", type=list[Judgement])
    except msgspec.DecodeError as error:
        raise InputError(str(error)) from None
    return [one for one in found if max(message.timestamp / 1000, one.deadline) >= decided_before]


def _entry(label: Label, message: Message, second_rate: float) -> Entry:
    received, name = message.timestamp / 1000, as_name(label.label)
    at = min(received, label.labeled_at.timestamp()) if label.labeled_at else received  # or it would block corrections
    own = (value[: 2 * MAX_NAME_LENGTH] for header, value in message.headers if header == KEY_HEADER and value)
    key = next(own, b"").decode(errors="replace") or f"{message.timestamp}:{message.partition}:{message.offset}"
    kind: label_log.Kind = "second" if label.opinion else "withdrawal" if name is None else "label"
    said = label.id, read_digest(label.digest), kind, name, as_name(label.reviewer) or "", label.note
    reread = kind == "label" and label_log.is_drawn(RecordKey(*said[:2]), second_rate)
    return Entry(*said, at, received, "topic", key, reread=reread, body=message.value if label.complete else None)


class _Known(Struct, gc=False):
    """A record, stored or about to be."""

    seq: int  # 0 until it is
    block: int
    digests: list[int]
    versions: list[str]


_NEW_RECORDS = insert(records).values(waiting=true()).returning(_r.id, _r.digest, _r.seq)
_NEW_PREDICTIONS = insert(predictions)
_KIN = (
    select(_p.id, _p.digest, _p.model_version, _r.seq, _r.block)
    .join(records, _r.seq == _p.record)
    .where(_p.id.in_(bindparam("ids", expanding=True)))
    .where(_p.digest.bitwise_rshift(literal(STEM_BITS, Integer)).in_(bindparam("stems", expanding=True)))
    .order_by(_r.seq)
)
_seen, _urgency = bindparam("seen", type_=_r.time.type), bindparam("own_urgency", type_=_r.urgency.type)
_RIVALLED = (
    update(records)
    .where(_r.id == bindparam("name"), _r.time == bindparam("first"), _r.rival.is_(None) | (_r.rival > _seen))
    .values(rival=_seen)
)
# A record waits in the place that the most worried version gives it.
_WORRIED = (
    update(records)
    .where(_r.seq == bindparam("number"))
    .values(
        urgency=case((_r.urgency < _urgency, _urgency), else_=_r.urgency),
        by_risk=_r.by_risk | (_r.waiting & bindparam("doubted", type_=_r.by_risk.type)),
    )
)


def _store(db: Connection, arrivals: Sequence[_Arrival], written: Written) -> None:
    earliest = label_log.earliest_times(db, {one.id for one in arrivals})
    kin, counting = _kin(db, [one for one in arrivals if one.id in earliest]), Counting(db, min(map(_past, arrivals)))
    judged, further, rows = list[tuple[_Known, _Arrival]](), list[tuple[_Known, _Arrival]](), []
    rivals: dict[tuple[str, float], float] = {}  # by an id and its earliest time: when another record came
    for one in arrivals:
        alike = kin[one.id, one.digest >> STEM_BITS]
        if (known := _same_record(alike, one) if alike else None) is None:
            block = counting.add_record(_past(one), is_audit=bool(one.audit), is_review=one.decision == "review")
            alike.append(known := _Known(0, block, [], []))
            rows.append(_row(one, block, first := earliest.get(one.id)))
            if first is not None:
                rivals[one.id, first] = min(one.time, rivals.get((one.id, first), one.time))
                written.reused_ids += 1
            earliest[one.id] = one.time if first is None else min(first, one.time)
        elif one.version in known.versions:  # a replay
            continue
        else:
            further.append((known, one))
        known.digests.append(one.digest)
        known.versions.append(one.version)
        judged.append((known, one))
        if one.audit:
            counting.add_totals(one.audit, known.block)
            written.audits.append(one.audit)
    _insert(db, rows, judged)
    _note_further(db, further)
    counting.store()
    note_versions(db, ((one.version, one.time) for one in arrivals))
    # A label without a digest may now mean another record, or none.
    changed = {row["id"] for row in rows if row["rival"] is None or row["time"] < row["rival"]}
    for (name, first), seen in rivals.items():
        changed.update([name] * db.execute(_RIVALLED, {"name": name, "first": first, "seen": seen}).rowcount)
    if said := label_log.ids_among(db, {one.id for _, one in judged}):
        keys = [RecordKey(one.id, one.digest) for _, one in judged if one.id in said]
        label_log.settle(db, [*keys, *map(RecordKey, changed & said)])


def _insert(db: Connection, rows: list[dict[str, Any]], judged: list[tuple[_Known, _Arrival]]) -> None:
    numbers = {(name, digest): seq for name, digest, seq in db.execute(_NEW_RECORDS, rows).all()} if rows else {}
    for known, one in judged:
        known.seq = known.seq or numbers[one.id, one.digest]
    if judged:
        db.execute(_NEW_PREDICTIONS, [_prediction(one, known.seq) for known, one in judged])


def _note_further(db: Connection, further: list[tuple[_Known, _Arrival]]) -> None:
    """Further versions have judged these records."""
    if rows := [
        {"number": to.seq, "own_urgency": by.urgency, "doubted": by.decision == "review"} for to, by in further
    ]:
        db.execute(_WORRIED, rows)
        if db.scalar(select(_r.seq).where(_r.seq.in_([known.seq for known, _ in further]), has_label)):
            note_change(db)


def _kin(db: Connection, keys: list[_Arrival]) -> dict[tuple[str, int], list[_Known]]:
    """The stored records that share an id and a stem with one of these."""
    kin, found = defaultdict[tuple[str, int], list[_Known]](list), dict[int, _Known]()
    wanted = {"ids": list({key.id for key in keys}), "stems": list({key.digest >> STEM_BITS for key in keys})}
    for name, digest, version, seq, block in db.execute(_KIN, wanted) if keys else ():
        if seq not in found:
            kin[name, digest >> STEM_BITS].append(found.setdefault(seq, _Known(seq, block, [], [])))
        found[seq].digests.append(digest)
        found[seq].versions.append(version)
    return kin


def _same_record(alike: list[_Known], arrival: _Arrival) -> _Known | None:
    """The one with its digest, or else one that only other versions of the model have judged."""
    exact = (known for known in alike if arrival.digest in known.digests)
    twins = (known for known in alike if arrival.version not in known.versions)
    has_stem = arrival.digest >> STEM_BITS  # which the digest of an earlier release's message lacks
    return next(exact, None) or (next(twins, None) if has_stem else None)


def _past(arrival: _Arrival) -> float:
    return min(arrival.time, arrival.scored_at)


def _row(one: _Arrival, block: int, rival: float | None) -> dict[str, Any]:
    return {
        "id": one.id,
        "digest": one.digest,
        "time": one.time,
        "scored_at": one.scored_at,
        "rival": rival,
        "audit": bool(one.audit),
        "accepted": one.decision == "accept",
        "by_risk": one.decision == "review" or not one.audit,
        "by_ticket": bool(one.audit),
        "urgency": one.urgency,
        "block": block,
        "ticket": ticket(f"{one.id} {one.digest}") if one.audit else None,
    }


def _prediction(one: _Arrival, record: int) -> dict[str, Any]:
    return {
        "record": record,
        "id": one.id,
        "digest": one.digest,
        "model_version": one.version,
        "prediction": one.prediction,
        "decision": one.decision,
        "risk": one.risk,
        "body": one.body,
    }
