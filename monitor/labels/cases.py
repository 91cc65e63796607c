"""One final decision for each record. A doubtful one is a *case*: it waits for a reviewer until its deadline.

A record that is read twice may get two verdicts, so workers cannot decide. The first verdict to arrive here counts,
and a decision is stored before anyone learns of it. Each open case has a *task*: the stored record whose label answers
it, which identical records share.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, func, insert, or_, select, update

from monitor.labels.schema import AnyRow, decisions, has_label, in_parts, is_open, label_log, predictions, records
from monitor.messages.decision import DecidedBy, Decision, Judgement, Waiting
from monitor.messages.record import NO_DIGEST, RecordKey, digest_text, read_digest
from monitor.settings import CaseSettings
from reference.stats import usable_labels

SHADOW_SECONDS = 2.0  # for which a newer version's verdict waits for the established one's
_LEAST_STAKE, AT_ONCE = 1e-9, 2_000
_TWIN = "twin"  # in place of a verdict: the case has no review message of its own
_d, _r, _p, _l = decisions.c, records.c, predictions.c, label_log.c
_WITHOUT_WAITING: dict[str, tuple[DecidedBy, str | None]] = {
    "accept": ("model", None),
    "unreviewed": ("fallback", "unreviewed"),
}
_CHANGE = update(decisions).where(_d.seq == bindparam("number"), is_open)
_KNOWN = select(*_d["id", "digest", "seq", "is_case", "may_be_shadow", "decided_by"]).where(
    _d.id.in_(bindparam("ids", expanding=True))
)


def add(db: Connection, judgements: Sequence[Judgement], now: float) -> None:
    for part in in_parts(judgements):
        known = {(row.id, row.digest): row for row in db.execute(_KNOWN, {"ids": list({one.id for one in part})})}
        new = dict[tuple[str, int], Judgement]()
        for one in part:
            row, first = known.get(key := (one.id, one.digest)), new.get(key)
            if row and row.may_be_shadow and not (one.may_be_shadow or row.decided_by):
                db.execute(delete(decisions).where(_d.seq == known.pop(key).seq))
            elif row:
                continue
            if first is None or (first.may_be_shadow and not one.may_be_shadow):
                new[key] = one
        if new:
            db.execute(insert(decisions), [_row(one, now) for one in _with_twins(db, list(new.values()))])
        # Whoever has just been told "review" must find the decision that it got before.
        accepted = {key for key, row in known.items() if not row.is_case}
        accepted |= {key for key, one in new.items() if one.verdict == "accept"}
        for name, digest in accepted & {(one.id, one.digest) for one in part if one.verdict != "accept"}:
            db.execute(update(decisions).where(_d.id == name, _d.digest == digest).values(is_case=True))


def _with_twins(db: Connection, new: list[Judgement]) -> list[Judgement]:
    """A record over the review budget needs no review of its own if an identical one has a case."""
    if not (spare := [one for one in new if one.verdict == "unreviewed" and one.content is not None]):
        return new
    since = min(2 * one.time - one.deadline for one in spare)
    shared = {one.content for one in new if one.verdict not in _WITHOUT_WAITING}
    shared.update(db.scalars(select(_d.content).where(_d.content.in_({one.content for one in spare}), _stands(since))))
    for one in spare:
        one.verdict = _TWIN if one.content in shared else one.verdict
    return new


def _stands(since: Any, own: Any = _d) -> ColumnElement[bool]:
    """The case is open, or has a reviewer's answer that is recent."""
    return or_(own.decided_by.is_(None), (own.decided_by == "reviewer") & (own.decided_at > since))


def _row(one: Judgement, now: float) -> dict[str, Any]:
    decided_by, reason = _WITHOUT_WAITING.get(one.verdict, (None, None))
    row = {name: getattr(one, name) for name in ("id", "digest", "verdict", "answer", "time", "may_be_shadow", "stake")}
    row |= {"deadline": now + SHADOW_SECONDS if decided_by else one.deadline, "is_case": one.verdict != "accept"}
    row |= {"content": None if decided_by else one.content, "decided_by": None, "reason": None, "decided_at": None}
    if decided_by and not one.may_be_shadow:
        row |= {"decided_by": decided_by, "reason": reason, "decided_at": round(now, 3)}
    return row


def adopt(db: Connection, sent: Sequence[Decision]) -> None:
    """Those that the topic has, which a database that was restored or rebuilt must not make again."""
    for part in in_parts(list({(one.id, one.digest): one for one in sent}.values())):
        rows = [
            {name: getattr(one, name) for name in ("id", "answer", "decided_by", "reason")}
            | dict.fromkeys(("time", "deadline", "decided_at"), one.decided_at.timestamp())
            | {"digest": read_digest(one.digest), "verdict": "", "is_case": one.decided_by != "model", "sent": True}
            for one in part
        ]
        same = (_d.id == bindparam("id")) & (_d.digest == bindparam("digest"))
        db.execute(delete(decisions).where(same), rows)
        db.execute(insert(decisions), rows)
    db.execute(update(records).where(_r.priority.is_not(None), _r.seq.not_in(_OPEN_TASKS)).values(priority=None))


_OPEN_TASKS = select(_d.task).where(is_open, _d.task.is_not(None))
_other = decisions.alias().c
_HAS_A_TWIN = exists().where(_other.content == _d.content, _other.task == _r.seq, _stands(0, _other))
_UNLINKED = (
    select(_d.seq, _d.content, _d.time, _p.record)
    .outerjoin(predictions, (_p.id == _d.id) & (_p.digest == _d.digest))
    .where(is_open, _d.task.is_(None), _d.verdict.not_in(list(_WITHOUT_WAITING)))
    .where(_p.record.is_not(None) | ((_d.verdict == _TWIN) & _HAS_A_TWIN))
    .order_by(_d.seq)
    .limit(AT_ONCE)
)
_SHARED = (
    select(_d.task)
    .join(records, _r.seq == _d.task)
    .where(_d.content == bindparam("content"), _stands(bindparam("since")))
    .limit(1)
)


def unlinked(db: Connection) -> Sequence[AnyRow]:
    """The open cases whose review message has come since."""
    return db.execute(_UNLINKED).all()


def link(db: Connection, rows: Sequence[AnyRow], settings: CaseSettings) -> None:
    """A record that shares another's task leaves the queue, unless it is an audit."""
    tasks, spare = set[int](), list[int]()
    for seq, content, time, record in rows:
        since = time - (settings.deadline_seconds or 0) if record else 0
        task = (content is not None and db.scalar(_SHARED, {"content": content, "since": since})) or record
        db.execute(_CHANGE, {"number": seq, "task": task, "record": record})
        tasks.add(task)
        spare += [record] * (record not in (task, None))
    for part in in_parts(spare):
        db.execute(update(records).where(_r.seq.in_(part)).values(by_risk=False, waiting=_r.waiting & _r.by_ticket))
    rank(db, tasks, settings)


def rank(db: Connection, tasks: Collection[int], settings: CaseSettings) -> None:
    """A task's stake counts e times as much for each `deadline_seconds` that it is due earlier."""
    for part in in_parts(list(tasks)):
        sums = select(_d.task, func.sum(_d.stake), func.min(_d.deadline), func.max(_d.deadline))
        found = {task: own for task, *own in db.execute(sums.where(is_open, _d.task.in_(part)).group_by(_d.task))}
        rows = [{"number": task, "priority": None, "due": None} for task in part if task not in found]
        for task, (stake, first, last) in found.items():
            priority = math.log(max(stake, _LEAST_STAKE)) - first / (settings.deadline_seconds or 1)
            rows.append({"number": task, "priority": priority, "due": last})
        db.execute(update(records).where(_r.seq == bindparam("number")), rows)
        again = update(records).where(_r.seq.in_(list(found)), ~_r.waiting, ~has_label, ~_r.undecided)
        db.execute(again.values(by_risk=True, waiting=True))


class Due(NamedTuple):
    seq: int
    task: int | None
    id: str
    answer: str | None
    decided_by: DecidedBy
    reason: str | None
    time: float
    is_case: bool


_SAID = (
    select(*_d["seq", "task", "id", "answer", "time", "deadline"], _r.label, _l.received, _r.seq.label("said_of"))
    .join(records, or_(_r.seq == _d.task, _r.seq == _d.record))
    .join(label_log, _l.seq == _r.word)
    .where(is_open, _d.task.is_not(None), has_label | _r.undecided)
)
_FIRST_LABEL = select(func.min(_l.received)).where(_l.record == bindparam("record"), _l.kind == "label")
_OVERDUE = select(decisions).where(is_open, _d.deadline <= bindparam("until")).order_by(_d.deadline)


def is_any_overdue(db: Connection, now: float) -> bool:
    return db.execute(_OVERDUE.limit(1), {"until": now}).first() is not None


def due(
    db: Connection, now: float, read_until: float, undo: float, classes: Collection[str], *, has_lead: bool
) -> list[Due]:
    """A deadline counts only once all labels up to it are read: `read_until`. An answer in time outlasts it."""
    found, answered, said = dict[int, Due](), set[int](), db.execute(_SAID).all()
    usable = usable_labels((row.label for row in said), classes)
    for row in sorted(said, key=lambda row: row.label is not None):
        own, is_final = (row.seq, row.task, row.id), now >= min(row.received, row.deadline) + undo
        if row.label is None and is_final and not has_lead and row.received <= row.deadline:
            found[row.seq] = Due(*own, row.answer, "fallback", "cannot_tell", row.time, True)
        elif row.label in usable and (
            row.received <= row.deadline or db.scalar(_FIRST_LABEL, {"record": row.said_of}) <= row.deadline
        ):
            answered.add(row.seq)
            found.pop(row.seq, None)
            found |= {row.seq: Due(*own, row.label, "reviewer", None, row.time, True)} if is_final else {}
    for row in db.execute(_OVERDUE.limit(AT_ONCE + len(answered)), {"until": min(now, read_until)}).all():
        if row.seq not in answered:
            decided_by, reason = _WITHOUT_WAITING.get(row.verdict, ("fallback", "deadline"))
            found.setdefault(
                row.seq, Due(row.seq, row.task, row.id, row.answer, decided_by, reason, row.time, row.is_case)
            )
    return list(found.values())


def decide(db: Connection, found: Sequence[Due], now: float, settings: CaseSettings) -> None:
    rows = [
        {"answer": one.answer, "decided_by": one.decided_by, "reason": one.reason, "number": one.seq} for one in found
    ]
    db.execute(_CHANGE.values(decided_at=round(now, 3)), rows)
    rank(db, {one.task for one in found if one.task}, settings)


def close_for_erasure(db: Connection, ids: Sequence[str], now: float) -> None:
    """Their application is still waiting, so the rows go only once it has been told."""
    tasks = db.scalars(select(_d.task).where(is_open, _d.id.in_(ids), _d.task.is_not(None))).all()
    erased = {"decided_by": "fallback", "reason": "erased", "decided_at": round(now, 3), "content": None}
    db.execute(update(decisions).where(is_open, _d.id.in_(ids)).values(erased))
    db.execute(delete(decisions).where(_d.id.in_(ids), _d.sent))
    db.execute(update(decisions).where(is_open, _d.task.in_(tasks)).values(task=None))  # they find another


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def as_message(row: AnyRow) -> Decision | Waiting:
    if row.decided_by is None:
        return Waiting(row.id, digest_text(row.digest), _moment(row.deadline))
    return Decision(row.id, digest_text(row.digest), row.answer, row.decided_by, row.reason, _moment(row.decided_at))


_UNSENT = select(decisions).where(~is_open, ~_d.sent).order_by(_d.seq).limit(2 * AT_ONCE)


def unsent(db: Connection) -> Sequence[AnyRow]:
    return db.execute(_UNSENT).all()


def mark_sent(db: Connection, numbers: Sequence[int]) -> None:
    for part in in_parts(numbers):
        db.execute(update(decisions).where(_d.seq.in_(part)).values(sent=True))


def of_record(db: Connection, key: RecordKey) -> Decision | Waiting | None:
    """Without a digest, of the newest record with that id. None if that is no case."""
    query = select(decisions).where(_d.id == key.id, *[_d.digest == key.digest] * (key.digest != NO_DIGEST))
    row = db.execute(query.order_by(_d.time.desc(), _d.seq.desc()).limit(1)).first()
    return as_message(row) if row and row.is_case else None


def of_records(db: Connection, keys: Iterable[RecordKey]) -> list[Decision | Waiting]:
    """Also of those that were accepted."""
    wanted, found = set(keys), list[Decision | Waiting]()
    for part in in_parts(list({key.id for key in wanted})):
        rows = db.execute(select(decisions).where(_d.id.in_(part), _d.is_case | ~is_open))
        found += [as_message(row) for row in rows if (row.id, row.digest) in wanted]
    return found


def prune(db: Connection, oldest: float, most: int) -> int:
    """Some of those that were sent. An accepted record is remembered until `most` others have come."""
    newest = db.scalar(select(func.max(_d.seq))) or 0
    kinds: list[ColumnElement[bool]] = [~_d.is_case & (_d.seq <= newest - most), _d.is_case & (_d.decided_at < oldest)]
    chosen = [seq for kind in kinds for seq in db.scalars(select(_d.seq).where(kind, _d.sent).limit(AT_ONCE))]
    for part in in_parts(chosen):
        db.execute(delete(decisions).where(_d.seq.in_(part)))
    return len(chosen)


class Summary(NamedTuple):
    open: int
    decided: int
    fell_back: int
    median_seconds: float | None  # until a reviewer's answer was final


def decided_since(db: Connection, since: float) -> set[str]:
    return set(db.scalars(select(_d.id).where(_d.is_case, _d.decided_at >= since)))


def count_open(db: Connection) -> int:
    return db.execute(select(func.count()).where(is_open, _d.is_case)).scalar_one()


def summary(db: Connection, since: float) -> Summary:
    recent, by = _d.is_case & (_d.decided_at >= since), defaultdict[str, int](int)
    by.update(db.execute(select(_d.decided_by, func.count()).where(recent).group_by(_d.decided_by)).all())
    waits = select(wait := _d.decided_at - _d.time).where(recent, _d.decided_by == "reviewer").order_by(wait)
    median = db.scalar(waits.offset(by["reviewer"] // 2).limit(1))
    return Summary(count_open(db), by["reviewer"] + by["fallback"], by["fallback"], median)
