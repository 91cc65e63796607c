"""Metrics of what really happened, by the labels in the history."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from monitor.messages.record import MOST_SEGMENTS, OTHER, segment_values
from monitor.metrics import Registry
from monitor.settings import PrivacySettings
from reference.core import objects
from reference.stats import LEAST_LABELS, MOSTLY_OUTCOMES, Evidence, Headline, Interval, Sample, observed_errors

if TYPE_CHECKING:
    from monitor.history.sample import Sampled

_MOST_CLASSES = 20
_Cell = tuple[str, str, str]


class Counted(msgspec.Struct):
    """The most that each cell has held on each day. So a counter never falls, when a label changes or a day expires."""

    classes: list[str] = []
    days: dict[date, list[tuple[_Cell, int]]] = {}

    def add(self, cells: Sequence[tuple[date, str, str, str, int]]) -> None:
        seen, found = Counter[str](), dict[date, Counter[_Cell]]()
        for _, _, label, _, count in cells:
            seen[label] += count
        new = [name for name, _ in seen.most_common() if name not in self.classes]
        new += sorted({cell[1] for cell in cells} - {*seen, *self.classes})
        self.classes = [*self.classes, *new][:_MOST_CLASSES]
        for day, prediction, label, decision, count in cells:
            predicted = prediction if prediction in self.classes else OTHER
            actual = label if label in self.classes else "(the same)" if label == prediction else OTHER
            found.setdefault(day, Counter())[predicted, actual, decision] += count
        kept = {day: list((own | Counter(dict(self.days.get(day, ())))).items()) for day, own in found.items()}
        expired = sum((Counter(dict(own)) for day, own in self.days.items() if day not in kept), Counter[_Cell]())
        self.days = kept | {date.min: list(expired.items())}

    def totals(self) -> Counter[_Cell]:
        return sum((Counter(dict(own)) for own in self.days.values()), Counter())


class OutcomeMetrics:
    def __init__(self, registry: Registry) -> None:
        readings = registry.readings
        self._outcomes = readings(
            "outcomes",
            "Records of the history with a label from any source. It outlives a restart, and a corrected label adds "
            "to its new series without leaving the old. Past 20 classes, one is `(other)`, or `(the same)` as the "
            "prediction.",
            ["predicted", "actual", "decision"],
            kind="counter",
        )
        self._error = readings(
            "realised_error_ratio",
            "The error of `all` or `accepted` records where outcomes are complete: `observed`, `lower` and `upper`.",
            ["records", "bound"],
        )
        self._until = readings(
            "realised_until_timestamp_seconds", "The time of the newest record behind the realised error."
        )
        self._segments = readings(
            "segment_realised_error_ratio",
            "The realised error for the 20 most frequent values of each segment, given 30 labels.",
            ["column", "value"],
        )

    def show_counts(self, counted: Counted) -> None:
        self._outcomes.set(dict[tuple[str, ...], float](counted.totals().items()))

    def show_errors(
        self, rows: Sequence["Sampled"], segments: Sequence[str], privacy: PrivacySettings, *, outcomes_only: bool
    ) -> Headline | None:
        """A record that lacks a label counts as right for the lower end, and as wrong for the upper.

        Where reviewers' mistakes are measured, only the audit can allow for them, so `outcomes_only` count here.
        """
        rows = [row for row in rows if row.is_complete and not row.is_shadow]
        by_outcomes = sum(row.is_outcome for row in rows) >= MOSTLY_OUTCOMES * len(rows)
        rows = rows if by_outcomes or not outcomes_only else []
        labeled = np.array([row.label is not None for row in rows], bool)
        wrong = labeled & np.array([row.label != row.prediction for row in rows], bool)
        sample = Sample.of(labeled, wrong, decision=objects([row.decision for row in rows]))
        self._error.set(dict[tuple[str, ...], float]((errors := observed_errors(sample)).items()))
        self._until.set({(): rows[-1].time.timestamp()} if rows else {})
        by_segment: dict[tuple[str, ...], float] = {}
        for column in segments:
            values = segment_values([row.record() for row in rows], column, privacy)
            for value, count in Counter(values[labeled].tolist()).most_common(MOST_SEGMENTS):
                if count >= LEAST_LABELS:
                    by_segment[column, value] = float(wrong[labeled & (values == value)].mean())
        self._segments.set(by_segment)
        ends = {kind: Interval(*(errors[kind, end] for end in ("lower", "observed", "upper"))) for kind, _ in errors}
        if "all" not in ends:
            return None
        rests_on: Evidence = "outcomes" if by_outcomes else "readings"
        return Headline(error=ends["all"], accepted_error=ends.get("accepted"), rests_on=rests_on, until=rows[-1].time)
