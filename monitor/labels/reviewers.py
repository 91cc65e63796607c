"""How often each reviewer is right, and which classes get confused."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from monitor.labels.audits import graded_where
from monitor.labels.schema import has_label, records
from reference.stats import Interval, Readings, accuracies, is_checked

_r = records.c
_MOST_RECORDS = 5_000  # of each of the two kinds


class Accuracy(NamedTuple):
    share: Interval
    readings: int
    stands_out: bool  # surely twice as many mistakes as the others make


class Confusion(NamedTuple):
    label: str  # that stands
    read_as: str
    readings: int


class Measured(NamedTuple):
    by_reviewer: dict[str, Accuracy]
    confusions: list[Confusion]


def measured(db: Connection, since: float, classes: Collection[str]) -> Measured:
    """From the audits, and the other records that were read again or have an outcome. Empty if nothing checks them."""
    kinds = (_r.asked & has_label, _r.block), (~_r.audit & _r.votes.is_not(None), _r.labeled_at)
    newest = [select(_r.seq).where(kind, _r.labeled_at + 0 >= since).order_by(order.desc()) for kind, order in kinds]
    numbers = [seq for query in newest for seq in db.scalars(query.limit(_MOST_RECORDS))]
    found = graded_where(db, _r.seq.in_(numbers), classes)
    rows = np.flatnonzero(found.served & found.sample.labeled)
    sample, labels = found.sample.take(rows), found.labels[rows]
    votes = [(at, vote) for at, own in enumerate(found.votes[rows].tolist()) for vote in own if vote.reviewer]
    if not (votes and is_checked(sample)):
        return Measured({}, [])
    places, read = np.array([at for at, _ in votes]), np.array([vote.label for _, vote in votes], object)
    names, who, counts = np.unique([vote.reviewer for _, vote in votes], return_inverse=True, return_counts=True)
    differs = read != labels[places]
    each = accuracies(sample, Readings(places, who, read != sample.prediction[places], differs))
    right = counts * np.array([own.estimate for own in each])
    others = (right.sum() - right) / np.maximum(1, counts.sum() - counts)
    by_reviewer = {
        str(name): Accuracy(own, int(count), bool(1 - own.upper > 2 * (1 - usual)))
        for name, own, count, usual in zip(names, each, counts, others, strict=True)
    }
    confused = Counter(zip(labels[places][differs], read[differs], strict=True)).most_common()
    return Measured(by_reviewer, [Confusion(*pair, count) for pair, count in confused])
