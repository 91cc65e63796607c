"""The audit as a sample that reviewers can finish.

Audits are counted off in *blocks*, by their records' own time. Each has a random *ticket*, and the queue hands out the
lowest first. However far reviewers get, they have then answered a random part of each block. An audit is *asked* once
they answer or skip it, or answer one of its block that is both newer and later in line: whether they go by ticket or
by age, they have then passed it over. One that is answered *early*, for its risk or by an outcome, says nothing of
the others, and is asked only when its turn comes.
"""

import hashlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, select, update

from monitor.labels.rule import OUTCOMES
from monitor.labels.schema import AnyRow, blocks, has_label, is_audit, label_log, predictions, records, totals, upsert
from monitor.labels.versions import stored_name, versions_by_age
from monitor.labels.votes import Vote, Votes
from monitor.messages.review import Review
from reference.core import Bools, Cells, Floats, objects
from reference.stats import Blocks, Sample, Totals, graded

BLOCK = 100
LEAST_WAITING = 1_000  # audits that are never dropped for want of room
GRACE_SECONDS, PATIENCE_SECONDS = 3_600, 2 * 86_400
_r, _p, _b, _l = records.c, predictions.c, blocks.c, label_log.c
in_line = _r.waiting & _r.by_ticket


def ticket(name: str) -> float:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=6, person=b"ticket").digest()) / 2**48


class Counting:
    """Counts arrivals into their blocks. A message that comes late, as after a rebuild, joins the block of its time."""

    def __init__(self, db: Connection, earliest: float) -> None:
        first = select(func.max(_b.number)).where(_b.start <= earliest).scalar_subquery()
        found = db.execute(select(blocks).where(_b.number >= func.coalesce(first, 0)).order_by(_b.number))
        self._db, self._blocks = db, [dict(row) for row in found.mappings()]
        self._touched: dict[int, dict[str, Any]] = {}
        self._records, self._risks = Counter[tuple[int, str, str]](), Counter[tuple[int, str, str]]()

    def add_record(self, time: float, *, is_audit: bool, is_review: bool) -> int:
        """Returns the number of its block. `time` must not lie in the future."""
        known = self._blocks
        block = known[max(0, bisect_right(known, time, key=lambda one: one["start"]) - 1)] if known else None
        if block is None or (block is known[-1] and block["audits"] >= BLOCK and time >= block["start"]):
            number = block["number"] + 1 if block else 0
            known.append(
                block := {"number": number, "start": time, "last": 0, "audits": 0, "reviews": 0, "forgotten": 0}
            )
        block["audits"] += is_audit
        block["reviews"] += is_review
        block["last"] = max(block["last"], is_audit * time)
        self._touched[block["number"]] = block
        return int(block["number"])

    def add_totals(self, review: Review, block: int) -> None:
        for decision, own in (review.stands_for or {}).items():
            self._records[block, stored_name(review), decision] += own.records
            self._risks[block, stored_name(review), decision] += own.risk  # type: ignore[assignment]

    def store(self) -> None:
        upsert(self._db, blocks, list(self._touched.values()))
        rows = [(*key, count, self._risks[key]) for key, count in self._records.items()]
        named = [dict(zip(totals.c.keys(), row, strict=True)) for row in rows]
        upsert(self._db, totals, named, adding=["records", "risk"])


_other = records.alias("other").c
_ASK = update(records).where(_r.audit & ~_r.asked, _r.block == bindparam("own_block")).values(asked=True)
# The queue cannot pass over an audit that was dropped from it. A tool that answers one of those can.
_passed = (_r.seq <= bindparam("own_seq")) & (_r.by_ticket | bindparam("is_dropped", type_=_r.asked.type))
_ASK_PASSED = _ASK.where(_r.ticket <= bindparam("own_ticket"), _passed | has_label | _r.undecided)
_ASK_WHOLE = _ASK.where(
    ~exists().where(
        _other.audit & ~_other.asked, _other.block == bindparam("own_block"), _other.label.is_(None), ~_other.undecided
    )
)


def mark_asked(db: Connection, audits: Sequence[tuple[AnyRow, bool]]) -> bool:
    """For audits of which something was said, each with whether that was in its turn. True if any is asked now."""
    reached = [
        {"own_block": row.block, "own_ticket": row.ticket, "own_seq": row.seq, "is_dropped": not row.by_ticket}
        for row, in_turn in audits
        if in_turn
    ]
    if reached:
        db.execute(_ASK_PASSED, reached)
    touched = [{"own_block": block} for block in {row.block for row, _ in audits}]
    return bool(touched and db.execute(_ASK_WHOLE, touched).rowcount) or bool(reached)


def out_of_reach(db: Connection, now: float, most: int) -> Sequence[int]:
    """The numbers of up to `most` audits that reviewers will not reach at their pace.

    With nobody at work there is no pace, and the queue is left to show that.
    """
    if not (pace := db.scalar(select(func.count()).where(has_label, _r.labeled_at > now - PATIENCE_SECONDS, is_audit))):
        return []
    last = db.scalar(select(_r.ticket).where(in_line).order_by(_r.ticket).offset(max(LEAST_WAITING, pace)).limit(1))
    hopeless = (_r.scored_at < now - PATIENCE_SECONDS) | (_r.ticket >= (1 if last is None else last))
    return db.scalars(select(_r.seq).where(in_line, _r.scored_at < now - GRACE_SECONDS, hopeless).limit(most)).all()


def take_out_of_line(db: Connection, numbers: Sequence[int]) -> int:
    """Returns how many still waited."""
    chosen = update(records).where(_r.seq.in_(numbers), in_line)
    return db.execute(chosen.values(by_ticket=False, waiting=_r.by_risk)).rowcount


class Graded(NamedTuple):
    """Stored predictions by block, with a row for each version of the model. `sample.record` is the record's number."""

    sample: Sample
    served: Bools  # the version is the oldest that judged its record
    labels: Cells
    votes: Cells  # a list of `Vote` for each
    numbers: Cells  # of the predictions
    forgotten: Floats  # by the number of a block: its skipped audits that are no longer stored

    @property
    def of_served(self) -> Sample:
        return self.sample.take(self.served)


def asked_audits(db: Connection, most: int, classes: Collection[str] = ()) -> Graded:
    """The whole blocks that hold the newest `most`."""
    first = db.scalar(select(_r.block).where(_r.asked).order_by(_r.block.desc()).offset(most).limit(1))
    return graded_where(db, _r.asked & (_r.block >= (first or 0)), classes)


def graded_reviews(db: Connection, first_block: int, classes: Collection[str]) -> Sample:
    found = graded_where(db, has_label & _r.by_risk & (_r.block >= first_block), classes).of_served
    return found.take(np.asarray(found.decision == "review"))


def graded_where(db: Connection, which: ColumnElement[bool], classes: Collection[str]) -> Graded:
    wanted = [*_r["seq", "label", "time", "labeled_at", "block"], *_b["audits", "forgotten"]]
    wanted += _p["model_version", "prediction", "decision", "risk", "seq"]
    query = select(*wanted, _r.votes, _l.via, _l.reviewer).join(predictions, _p.record == _r.seq)
    query = query.outerjoin(blocks, _b.number == _r.block).outerjoin(label_log, _l.seq == _r.word)
    rows = db.execute(query.where(which).order_by(_r.block, _r.seq)).all()
    record, labels, time, labeled_at, block, drawn, forgotten, version, predicted, decision, risk, numbers = (
        objects(list(column))
        for column in (list(zip(*rows, strict=True))[: len(wanted)] if rows else [()] * len(wanted))
    )
    record, block, ages = record.astype(np.int64), block.astype(np.intp), versions_by_age(db)
    by_age = np.lexsort((np.array([ages.get(name, len(ages)) for name in version]), record))
    served = np.zeros(len(rows), bool)
    served[by_age[np.unique(record[by_age], return_index=True)[1]]] = True
    lost = np.zeros(block.max(initial=0) + 1)
    lost[block] = np.nan_to_num(forgotten.astype(float))
    floats = {"risk": risk, "time": time, "labeled_at": labeled_at, "drawn": drawn}
    votes = objects([_votes(row) for row in rows])
    sample = Sample.of(
        *graded(predicted, labels, classes),
        **{name: column.astype(float) for name, column in floats.items()},
        decision=decision,
        record=record,
        version=objects([name or None for name in version]),
        block=block,
        asked=np.bincount(block, served)[block] + lost[block],
        prediction=predicted,
        readings=np.array([len(own) for own in votes], np.intp),
        against=np.array(
            [sum(vote.label != name for vote in own) for own, name in zip(votes, predicted, strict=True)], np.intp
        ),
        settled=np.array([row.via in OUTCOMES or (row.via == "record" and bool(row.votes)) for row in rows], bool),
        is_outcome=np.array([row.via in OUTCOMES for row in rows], bool),
    )
    return Graded(sample, served, labels, votes, numbers, lost)


def _votes(row: AnyRow) -> list[Vote]:
    """A label that nobody has signed may well be an outcome, so it is taken as it is."""
    if row.votes:
        return [vote for vote in Votes.read(row.votes).cast if vote.reviewer]
    return [Vote(row.reviewer, row.label, 0)] if row.label and row.reviewer else []


def all_blocks(db: Connection) -> Blocks:
    found = np.array(db.execute(select(*_b["number", "audits", "reviews", "last"])).all(), float).reshape(-1, 4)
    number, size = found[:, 0].astype(np.intp), (db.scalar(select(func.max(_r.block)).where(_r.asked)) or 0) + 1
    audits, reviews, last = (np.bincount(number, column, size) for column in found.T[1:])
    return Blocks(audits.astype(np.intp), reviews.astype(np.intp), last.astype(float))


def served_totals(db: Connection, first_block: int, audits: Graded) -> Totals:
    """A shadow's records are no traffic. So each version's count for the share of its audits that it served."""
    names, summed = audits.sample.version, dict[tuple[int, str], Any]()
    judged, served = Counter(names.tolist()), Counter(names[audits.served].tolist())
    for block, name, decision, *sums in db.execute(select(totals).where(totals.c.block >= first_block)):
        if share := served[name or None] / judged[name or None] if judged[name or None] else 1:
            summed[block, decision] = summed.get((block, decision), 0) + share * np.array(sums, float)
    columns = np.array(list(summed.values())).reshape(-1, 2).T
    return Totals(np.array([block for block, _ in summed], np.intp), objects([name for _, name in summed]), *columns)


def waiting_accepted(db: Connection) -> int:
    """Audits of accepted records that reviewers have not reached."""
    return db.execute(select(func.count()).where(in_line, _r.accepted, ~_r.asked)).scalar_one()
