"""Turns counts of records, as a database sums them up, into a report."""

from collections import Counter
from datetime import datetime
from itertools import groupby
from typing import Any, Literal, NamedTuple, Self, cast

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints
from reference.reports.breakdowns import Breakdown, ComparedPeriod, Group, Period, moment
from reference.reports.figures import LEAST_LABELED_SHARE, Compared, Figures, Peer, Sums, terms
from reference.reports.slices.conditions import Slices
from reference.reports.timeline import ClassFigures, Confusion, Incident, Report, ReportPeriod, Tally
from reference.stats.sample import without_outcomes

OTHER_VALUES = ""  # the key for all the values of a column that are not listed


class Counts(NamedTuple):
    """One entry for each combination of the first four that occurs."""

    key: Cells  # a period's start in seconds since the epoch, or a column's value, which is None where it is missing
    decision: Cells  # accept, review, unreviewed or invalid
    prediction: Cells
    label: Cells  # None for the unlabeled
    records: Floats
    drifting: Floats  # how many of them were judged during a drift alarm
    risk: Floats  # their sum
    cost: Floats  # of the wrong ones whose cost is known
    unpriced: Floats  # how many wrong ones have an unknown cost

    def take(self, entries: Ints | Bools) -> Self:
        return type(self)(*(column[entries] for column in self))

    def by_key(self) -> dict[Any, Self]:
        places: dict[Any, list[int]] = {}
        for at, key in enumerate(self.key.tolist()):
            places.setdefault(key, []).append(at)
        return {key: self.take(np.array(own)) for key, own in places.items()}

    @property
    def is_labeled(self) -> Bools:
        has_both = [None not in pair for pair in zip(self.label.tolist(), self.prediction.tolist(), strict=True)]
        labeled: Bools = np.array(has_both, bool) & (self.decision != "invalid")
        return labeled

    def sums(self) -> Floats:
        """The fields of `Sums`."""
        wrong = self.label != self.prediction
        each = terms(self.decision, np.ones(len(wrong)), self.is_labeled, wrong, drifting=True)
        scales = {"drifting": self.drifting, "risk": self.risk, "accepted_risk": self.risk}
        # nansum, since an invalid record has no risk
        return np.array(
            [np.nansum(each[:, at] * scales.get(name, self.records)) for at, name in enumerate(Sums._fields)]
        )

    def confusion(self) -> Counter[tuple[str, str]]:
        own, cells = self.take(self.is_labeled), Counter[tuple[str, str]]()
        for label, prediction, records in zip(own.label, own.prediction, own.records.tolist(), strict=True):
            cells[label, prediction] += int(records)
        return cells


class Grades(NamedTuple):
    """The valid records of each period, by the grade of their confidence."""

    period: Floats
    grade: Floats
    records: Floats
    errors: Floats

    def peer(self, within: Period | None = None) -> Peer:
        peer, rows = Peer(), np.ones(len(self.period), bool)
        if within and isinstance(within.start, datetime) and isinstance(within.end, datetime):
            rows = (self.period >= within.start.timestamp()) & (self.period < within.end.timestamp())
        peer.add_counts(self.grade[rows], self.records[rows], self.errors[rows])
        return peer


def make_report(
    periods: Counts,
    width: int,
    *,
    by: tuple[str, Counts] | None,
    grades: Grades,
    snapshot: str,
    judges: Literal["model", "surrogate"],
    incidents: list[Incident] | None,
    changes: list[Incident],
    unknown_labels: int,
    presumed_labels: int,
    has_costs: bool,
    slices: Slices | None,
    warnings: list[str],
) -> Report:
    """`width` is that of a period, in seconds."""
    parts = dict(sorted(periods.by_key().items()))
    sums = {start: own.sums() for start, own in parts.items()}
    complete, known_for = _known(periods, _complete(sums, width), width)

    def confusion_of(counts: Counts) -> Counter[tuple[str, str]]:
        return (_predicted(counts, known_for) if known_for else counts).confusion()

    confusion = confusion_of(periods)

    def tally(*decisions: str) -> Tally:
        return _tally(periods.take(np.isin(periods.decision, decisions)), has_costs)

    return Report(
        snapshot=snapshot,
        judges=judges,
        overall=Compared.of(periods.sums()).beside(grades.peer()),
        unknown_labels=unknown_labels,
        incidents=incidents,
        changes=changes,
        axis="time",
        period_width=width,
        periods=[
            ReportPeriod.of(sums[start], **_span(start, start + width), classes=_classes(confusion_of(own), known_for))
            for start, own in parts.items()
        ],
        by=_breakdown(*by) if by else None,
        warnings=warnings,
        complete=complete.beside(grades.peer(complete)) if complete and not known_for else complete,
        known_for=known_for,
        presumed_labels=presumed_labels,
        classes=_classes(confusion, known_for),
        confusion=[Confusion(label=key[0], prediction=key[1], records=n) for key, n in sorted(confusion.items())],
        caught=tally("review"),
        let_through=tally("accept", "unreviewed"),
        over_budget=tally("unreviewed"),
        slices=slices,
    )


def _span(start: float, end: float) -> dict[str, object]:
    return {"start": moment(start, "time"), "end": moment(end, "time")}


def _complete(periods: dict[float, Floats], width: int) -> ComparedPeriod | None:
    def is_labeled(start: float) -> bool:
        sums = Sums(*periods[start])
        return sums.labeled >= LEAST_LABELED_SHARE * sums.valid

    runs = [list(run) for labeled, run in groupby(periods, is_labeled) if labeled]
    joined = [
        ComparedPeriod.of(np.sum([periods[at] for at in run], axis=0), **_span(run[0], run[-1] + width)) for run in runs
    ]
    return max((own for own in joined if own.error is not None), key=lambda own: own.labeled, default=None)


def _known(periods: Counts, whole: ComparedPeriod | None, width: int) -> tuple[ComparedPeriod | None, list[str] | None]:
    """A declined payment can have no chargeback. Where that leaves no period complete, the rest may still be."""
    labeled = periods.take(periods.is_labeled)
    commonest = max(labeled.confusion().items(), key=lambda cell: cell[1], default=None)
    if commonest is None or not (run := _complete_for(periods, [commonest[0][1]], width)):
        return whole, None
    start, end = (cast(datetime, moment).timestamp() for moment in (run.start, run.end))
    within, records, known = (periods.key >= start) & (periods.key < end), Counter[str](), Counter[str]()
    own = periods.take(within & (periods.decision != "invalid") & (periods.decision != "review"))
    for name, count, has_label in zip(own.prediction, own.records.astype(int).tolist(), own.is_labeled, strict=True):
        records[name] += count
        known[name] += count * int(has_label)
    lacking = without_outcomes(records, known)
    classes = sorted(set(periods.prediction.tolist()) - lacking - {None})
    part = _complete_for(periods, classes, width) if lacking else None
    return (part, classes) if part and part.labeled > (whole.labeled if whole else 0) / 2 else (whole, None)


def _predicted(counts: Counts, classes: list[str]) -> Counts:
    return counts.take(np.array([name in classes for name in counts.prediction.tolist()], bool))


def _complete_for(periods: Counts, classes: list[str], width: int) -> ComparedPeriod | None:
    parts = sorted(_predicted(periods, classes).by_key().items())
    return _complete({start: own.sums() for start, own in parts}, width)


def _classes(confusion: Counter[tuple[str, str]], known_for: list[str] | None) -> list[ClassFigures]:
    labeled, predicted = Counter[str](), Counter[str]()
    for (label, prediction), records in confusion.items():
        labeled[label] += records
        predicted[prediction] += records
    return [
        ClassFigures(
            name=name,
            labeled=labeled[name],
            predicted=predicted[name],
            correct=confusion[name, name],
            precision=confusion[name, name] / predicted[name] if predicted[name] else None,
            recall=confusion[name, name] / labeled[name] if labeled[name] and not known_for else None,
        )
        for name in sorted(labeled.keys() | predicted.keys())
    ]


def _tally(counts: Counts, has_costs: bool) -> Tally:
    sums = Sums(*counts.sums())
    return Tally(
        records=int(sums.valid),
        labeled=int(sums.labeled),
        estimated_errors=sums.risk,
        errors=int(sums.wrong),
        cost=float(np.nansum(counts.cost)) if has_costs else None,
        unpriced=int(np.nansum(counts.unpriced)) if has_costs else 0,
    )


def _breakdown(column: str, counts: Counts) -> Breakdown:
    parts = counts.by_key()
    others = parts.pop(OTHER_VALUES, None)
    groups = [Group.of(own.sums(), value=value) for value, own in parts.items()]
    return Breakdown(
        column=column,
        groups=sorted(groups, key=lambda own: (-own.records, own.value or "")),
        others=None if others is None else Figures.of(others.sums()),
        complete=True,
    )
