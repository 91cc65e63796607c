"""Predictions beside their labels. What counts as an error is decided here."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, Self, cast

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints

_LEAST_RECORDS = 10  # of a prediction, for a lack of outcomes to be more than chance
_CODE = re.compile(r"-?\d+|true|false")


class Sample(NamedTuple):
    """A row for each prediction, oldest first. One without a usable label is not marked wrong."""

    labeled: Bools
    wrong: Bools
    decision: Cells
    risk: Floats
    time: Floats  # the record's own
    labeled_at: Floats
    record: Ints  # any numbers that tell records apart, and whose order says nothing of them
    version: Cells  # of the model
    cost: Floats  # of an error, given the label; NaN if an amount is missing
    stake: Floats  # the most that an error could cost, whatever the label
    block: Ints  # of audits, numbered in order of time
    asked: Floats  # the audits of its block that reviewers were asked for, with those that are no longer stored
    drawn: Floats  # all audits of its block
    prediction: Cells
    readings: Ints  # how many named reviewers gave it a class, each blind to the others
    against: Ints  # how many of those contradict the prediction
    settled: Bools  # its label is an outcome, or a lead's who saw the readings
    is_outcome: Bools

    @classmethod
    def of(cls, labeled: Bools, wrong: Bools, **known: Any) -> Self:
        """A column that is not given holds nothing."""
        usual: dict[str, Any] = dict.fromkeys(cls._fields[2:], np.nan)
        usual |= dict.fromkeys(["decision", "version", "prediction"]) | dict.fromkeys(["settled", "is_outcome"], False)
        usual |= dict.fromkeys(["record", "block", "readings", "against"], 0)
        return cls(labeled, wrong, **{name: np.broadcast_to(own, len(wrong)) for name, own in (usual | known).items()})

    @property
    def size(self) -> int:
        return len(self.wrong)

    @property
    def accepted(self) -> Bools:
        return np.asarray(self.decision == "accept")

    def take(self, rows: Bools | Ints | slice) -> Self:
        return type(self)(*[cast(Any, column)[rows] for column in self])


def graded(predictions: Cells, labels: Cells, classes: Collection[str]) -> tuple[Bools, Bools]:
    """Which predictions have a usable label, and which of those are wrong.

    >>> graded(np.array(["ok"] * 4, object), np.array(["ok", "refund", "OK", None], object), ["ok", "fraud"])
    (array([ True,  True, False, False]), array([False,  True, False, False]))
    """
    usable = usable_labels(set(labels.tolist()), {*classes, *filter(None, predictions.tolist())})
    labeled = np.fromiter(map(usable.__contains__, labels.tolist()), bool, len(labels))
    return labeled, labeled & (labels != predictions)


def without_outcomes(records: Mapping[str, float], labeled: Mapping[str, float]) -> set[str]:
    """The predictions that get no outcomes where others do. Both count the records that nobody reviewed.

    >>> without_outcomes({"ok": 900, "fraud": 90, "refund": 2}, {"ok": 900, "fraud": 3})
    {'fraud'}
    """
    shares = {name: labeled.get(name, 0) / count for name, count in records.items() if count >= _LEAST_RECORDS}
    best = max(shares.values(), default=0)
    return {name for name, share in shares.items() if share < best / 2} if best >= 0.5 else set()


def usable_labels(labels: Iterable[str | None], classes: Collection[str]) -> set[str]:
    """A new class counts, as an error. A known one in other letters says nothing, nor does a code among words.

    >>> sorted(usable_labels(["fraud", "FRAUD", "Not_Fraud", "1", "refund"], ["fraud", "not fraud"]))
    ['fraud', 'refund']
    """
    spellings = set(map(_letters, classes))
    codes = {name.isalpha() for name in classes if _CODE.fullmatch(name)}

    def is_misspelt(label: str) -> bool:
        return label.isalpha() not in codes if _CODE.fullmatch(label) else _letters(label) in spellings

    return {label for label in labels if label and (label in classes or not classes or not is_misspelt(label))}


def _letters(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.casefold())
