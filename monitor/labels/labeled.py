"""Stored records with their labels, as a fit and the export read them."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, func, select, union, update

from monitor.labels import log
from monitor.labels.audits import Graded, asked_audits
from monitor.labels.erasure import erased_digests
from monitor.labels.log import Entry
from monitor.labels.records import is_ambiguous
from monitor.labels.rule import OUTCOMES
from monitor.labels.schema import (
    AnySelect,
    has_label,
    in_parts,
    is_audit,
    is_stored,
    label_log,
    note_change,
    predictions,
    records,
    set_facts,
)
from monitor.messages.label import Label
from monitor.messages.record import NO_DIGEST, Record, RecordKey
from monitor.messages.review import Review

_r, _p, _l = records.c, predictions.c, label_log.c
_is_usable = has_label & (is_stored | _r.brought.is_not(None))
_time = func.coalesce(_r.time, _r.scored_at)


class Prediction(Protocol):
    """What one version of the model made of a record. It is read when it is asked for, which saves memory."""

    @property
    def digest(self) -> int: ...

    @property
    def suspect_features(self) -> list[str]: ...

    def record(self) -> Record | None:
        """None if it cannot be fitted."""


class StoredPrediction(NamedTuple):
    digest: int
    body: bytes | None  # the review message
    brought: bytes | None  # a label with features

    @property
    def suspect_features(self) -> list[str]:
        """Those that were broken when it was judged, unless a label has brought the right values."""
        if self.brought or self.body is None or b'"suspect_features":[]' in self.body:
            return []
        return Review.read(self.body).suspect_features

    def record(self) -> Record | None:
        """A label may bring features, but the outputs that were served stay."""
        label = Label.read(self.brought) if self.brought else None
        if self.body is None:
            return label.record() if label else None
        review = Review.read(self.body)
        if label is None:
            return review.record() if review.complete and review.decision != "invalid" else None
        own, served = label.record(), review.record()
        if "probabilities" in (review.withheld or ()) or (review.judges == "surrogate" and own.prediction is not None):
            return own
        return replace(served, features=own.features, context=own.context or served.context)


class LabeledRecord(NamedTuple):
    name: str  # among a snapshot's rows
    id: str
    label: str | None
    audit: bool
    time: float
    seq: int  # 0 if only the history has it
    predictions: tuple[Prediction, ...]

    def records(self) -> list[Record]:
        """One for each version, under the row's name."""
        return [replace(record, id=self.name) for own in self.predictions if (record := own.record())]


class Stored(NamedTuple):
    """Rows come oldest first."""

    labeled: list[LabeledRecord]
    skipped: list[LabeledRecord]
    normal: list[LabeledRecord]  # the audits of the latest rebaseline
    asked: Graded
    classes: Counter[str]  # of all labels that have a record
    erased: set[bytes]
    complete: frozenset[str] = frozenset()  # the names from periods that the history's outcomes cover


def read_stored(db: Connection, most: int, of_each_class: int) -> Stored:
    newest = select(_r.seq).where(_is_usable).order_by(_time.desc(), _r.seq.desc()).limit(most)
    place = func.row_number().over(partition_by=_r.label, order_by=_r.labeled_at.desc()).label("place")
    ranked = select(_r.seq, place).where(_is_usable).subquery()
    wanted = (
        newest.where(_r.audit),
        newest.where(~_r.audit),
        select(ranked.c.seq).where(ranked.c.place <= of_each_class),
    )
    return Stored(
        _read(db, *wanted),
        newest_audits(db, most, _r.asked & ~has_label),
        newest_audits(db, most, _r.normal),
        asked_audits(db, 2 * most),
        Counter(dict(db.execute(select(_r.label, func.count()).where(_is_usable).group_by(_r.label)).all())),
        erased_digests(db),
    )


def all_labeled(db: Connection) -> Iterator[tuple[LabeledRecord, Entry]]:
    """Each with the entry that stands."""
    for part in in_parts(db.scalars(select(_r.seq).where(_is_usable)).all()):
        words = log.read(db, log.ENTRIES.where(_l.seq.in_(select(_r.word).where(_r.seq.in_(part)))))
        of_record = {word.record: word for word in words}
        yield from ((row, of_record[row.seq]) for row in _numbered(db, part))


def labeled_reviews(db: Connection, most: int) -> list[tuple[Review, str]]:
    """The review messages of the latest labels' records, oldest first, each with its row's name for an id."""
    rows = _read(db, select(_r.seq).where(has_label, is_stored).order_by(_r.labeled_at.desc()).limit(most))
    each = ((row, own.body) for row in rows for own in row.predictions if isinstance(own, StoredPrediction))
    found = ((replace(Review.read(body), id=row.name), str(row.label)) for row, body in each if body)
    return [pair for pair in found if pair[0].decision != "invalid"]


def newest_audits(db: Connection, most: int, which: ColumnElement[bool] = is_audit) -> list[LabeledRecord]:
    return _read(db, select(_r.seq).where(which).order_by(_r.time.desc(), _r.seq.desc()).limit(most))


def reviews_of(db: Connection, numbers: Sequence[int]) -> list[Review]:
    """Of these predictions, in their order."""
    found = (db.execute(select(_p.seq, _p.body).where(_p.seq.in_(part))) for part in in_parts(numbers))
    bodies = {seq: body for rows in found for seq, body in rows}
    return [Review.read(bodies[seq]) for seq in numbers]


class FirstLabels(NamedTuple):
    """What a first fit needs enough of."""

    audits: int = 0
    errors: int = 0
    second_class: int = 0  # labels of the second most common class


def count_first_labels(db: Connection) -> FirstLabels:
    is_wrong = select(_p.seq).where(_p.record == _r.seq, _p.prediction != _r.label).exists()
    counts = func.count(), func.count().filter(_r.asked), func.count().filter(is_wrong)
    found = db.execute(select(*counts).where(_is_usable).group_by(_r.label)).all()
    return FirstLabels(
        sum(audits for _, audits, _ in found),
        sum(errors for *_, errors in found),
        sorted([0, 0, *(labels for labels, *_ in found)])[-2],
    )


def has_waiting_audit(db: Connection) -> bool:
    return db.scalar(select(_r.seq).where(_r.waiting & _r.by_ticket).limit(1)) is not None


def homeless_labels(db: Connection) -> dict[str, int]:
    """How many mean no stored record, and how many could mean several."""
    alone = ~is_stored & _r.brought.is_(None)
    ambiguous = _l.record.in_(select(_r.seq).where(is_ambiguous)) & (_l.kind == "label")
    return {
        "unmatched": db.execute(select(func.count()).where(alone, has_label, ~is_ambiguous)).scalar_one(),
        "ambiguous": db.execute(select(func.count()).where(ambiguous)).scalar_one(),
    }


def mark_normal(db: Connection, numbers: Collection[int]) -> None:
    db.execute(update(records).where(_r.normal).values(normal=False))
    for part in in_parts(list(numbers)):
        db.execute(update(records).where(_r.seq.in_(part)).values(normal=True))
    set_facts(db, rebaselines=uuid.uuid4().hex)
    note_change(db)


def stored_keys(db: Connection, *which: ColumnElement[bool]) -> set[tuple[str, int]]:
    """Each id and digest under which a label may mean a row here."""
    judged = select(_p.id, _p.digest).join(records, _r.seq == _p.record).where(*which)
    return set(db.execute(union(judged, select(_r.id, _r.digest).where(*which, ~is_stored))))


def keys_with_brought_features(db: Connection) -> set[tuple[str, int]]:
    return stored_keys(db, _r.brought.is_not(None))


def keys_of_unasked_audits(db: Connection) -> set[tuple[str, int]]:
    return stored_keys(db, _r.audit, has_label, ~_r.asked)


def known_outcomes(db: Connection) -> Sequence[Any]:
    """The id, digest and time of each."""
    return db.execute(select(_l.id, _l.digest, _l.at).where(_l.via.in_(OUTCOMES))).all()


def labeled_by_id(db: Connection) -> Sequence[Any]:
    """The id, digest and rival of each record that a label without a digest is taken to mean."""
    query = select(_r.id, _r.digest, _r.rival).join(label_log, _l.record == _r.seq)
    return db.execute(query.where(_l.digest == NO_DIGEST, is_stored).distinct()).all()


def _read(db: Connection, *queries: AnySelect) -> list[LabeledRecord]:
    numbers = sorted({seq for query in queries for seq in db.scalars(query)})
    return sorted(
        (row for part in in_parts(numbers) for row in _numbered(db, part)), key=lambda row: (row.time, row.seq)
    )


def _numbered(db: Connection, numbers: Sequence[int]) -> Iterator[LabeledRecord]:
    bodies = defaultdict[int, list[tuple[int, bytes | None]]](list)
    judged = select(_p.record, _p.digest, _p.body).where(_p.record.in_(numbers)).order_by(_p.seq)
    for seq, digest, body in db.execute(judged):
        bodies[seq].append((digest, body))
    query = select(records, _l.body).outerjoin(label_log, _l.seq == _r.brought).where(_r.seq.in_(numbers))
    for row in db.execute(query).all():
        if row.time is None:
            time, is_first = row.scored_at, row.rival is None and row.digest == NO_DIGEST
        else:
            time, is_first = row.time, row.rival is None or row.time < row.rival
        each = tuple(StoredPrediction(*own, row.body) for own in bodies[row.seq] or [(row.digest, None)])
        name = RecordKey(row.id, row.digest).row_name(is_first=is_first)
        yield LabeledRecord(name, row.id, row.label, row.audit, time, row.seq, each)
