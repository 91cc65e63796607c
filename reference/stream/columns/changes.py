"""A change in a column: what it is, when it began and ended, how much of the traffic it hits, and what that costs.

A change that does harm is an incident.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Cells, Floats
from reference.core.errors import quoted
from reference.stream.columns.diagnosis import Kind
from reference.stream.columns.rules import Rule

_WORDS: dict[Kind, str] = {
    "missing": "is missing",
    "zero": "is 0",
    "stuck": "is stuck at one value",
    "unit": "is on another scale",
    "offset": "is shifted far from its range",
    "swapped": "are swapped",
    "renamed": "has a renamed category",
    "unknown_value": "has a value never seen before",
    "invalid": "cannot be read",
}
_MEMORY = 200  # priced records, over which the recent price fades
_HARM, _LEAST_ERRORS = 0.005, 3  # what an incident adds: as a share of all records, and in all
_HARM_IN_COST = 0.05  # or as a share of the usual cost
_LEEWAY = 1.6  # the factor by which an estimate may be off on traffic like the reference


class Price(NamedTuple):
    """What a change added, with a range."""

    estimate: float
    low: float
    high: float


@dataclass
class Sample:
    """The errors and the cost that a change added to some of the records that it hit."""

    count: int = 0
    sums: Floats = field(default_factory=lambda: np.zeros(2))
    squares: Floats = field(default_factory=lambda: np.zeros(2))
    variances: Floats = field(default_factory=lambda: np.zeros(2))  # of what they really added, summed
    recent: float = 0.0  # errors for each record

    def add(self, harm: Floats) -> None:
        added, self.variances = harm[:, :2], self.variances + harm[:, 2:].sum(axis=0)
        self.count += len(added)
        self.sums, self.squares = self.sums + added.sum(axis=0), self.squares + (added**2).sum(axis=0)
        self.recent += float(added[:, 0].mean() - self.recent) * min(1, len(added) / min(self.count, _MEMORY))

    @property
    def means(self) -> Floats:
        return self.sums / self.count

    @property
    def surely(self) -> Floats:
        """What the means are at least, as far as the sample shows."""
        least: Floats = self.means - 2 * np.sqrt((self.squares / self.count - self.means**2).clip(0) / self.count)
        return least


@dataclass(eq=False)
class Change:
    features: tuple[str, ...]
    kind: Kind
    start: float
    first: int = 0  # the place in the stream of the first record that it hit
    rule: Rule | None = None  # which tells the records that it hit; None for those that cannot be scored
    value: float | None = None  # that a number is stuck at
    end: float | None = None
    normal_rate: float = 0.0  # at which healthy records match the rule
    rate: float = 0.0  # at which records match it lately
    records: int = 0  # since it began
    hits: int = 0
    plausible: bool = False  # healthy traffic may look like this, so its values are taken as they are
    harmful: bool = False
    expected: bool = False  # a person has said that it is meant
    unfamiliar: float = 0.0  # the share of the records before it that were far from every labeled row
    usual_regret: Floats | None = None  # of the model on the sound records around it
    sound_records: int = 0  # that showed it
    sample: Sample = field(default_factory=Sample)

    @property
    def is_incident(self) -> bool:
        return self.harmful and not self.expected

    @property
    def share(self) -> float:
        """Of all records, over its whole course."""
        return self._broken(self.hits / max(1, self.records))

    @property
    def recent_share(self) -> float:
        return self._broken(self.rate)

    @property
    def chance(self) -> float:
        """That a record which matches the rule is broken."""
        return min(1.0, self.recent_share / self.rate) if self.rate else 0.0

    @property
    def recent_extra_error(self) -> float | None:
        return self.sample.recent * self.recent_share if self.sample.count else None

    def prices(self) -> tuple[Price | None, Price | None]:
        """In errors and in cost, over its whole course. None where that is not known."""
        if not (sample := self.sample).count:
            return None, None
        broken = self.share * self.records
        totals, sampling = broken * sample.means, broken * (sample.means - sample.surely)
        spreads = np.hypot(sampling, 2 * np.sqrt(broken * sample.variances / sample.count + (1, 0)))
        # Far from the rows that they were fitted on, the models that price it are too sure that the answers were right.
        least, likely = max(0.0, 1 - 2 * self.unfamiliar) / _LEEWAY, 1 - self.unfamiliar / 2
        errors, cost = (
            None
            if math.isnan(total)
            else Price(
                likely * total,
                min(least * total, _LEEWAY * total) - spread,
                max(least * total, _LEEWAY * total) + spread,
            )
            for total, spread in zip(totals.tolist(), spreads.tolist(), strict=True)
        )
        return errors, cost

    def weigh(self, usual_cost: float | None) -> None:
        """Once it has done harm, it stays an incident."""
        (errors, cost), broken = self.sample.means, self.share * self.records
        sure_errors, sure_cost = self.sample.surely * self.share
        by_errors = errors * self.share >= _HARM and sure_errors >= _HARM / 2
        bar = _HARM_IN_COST * (usual_cost or math.inf)
        by_cost = cost * self.share >= bar and sure_cost >= bar / 2
        self.harmful |= bool((by_errors or by_cost) and errors * broken >= _LEAST_ERRORS)

    def describe(self, with_value: bool = True) -> str:
        is_shown = with_value and self.kind == "stuck" and self.value is not None
        words = f"is stuck at {self.value:g}" if is_shown else _WORDS[self.kind]
        return f"{' and '.join(map(quoted, self.features)) or 'The input'} {words}"

    def _broken(self, rate: float) -> float:
        return max(0.0, rate - self.normal_rate) / (1 - self.normal_rate)


def evidence_since(hits: Bools, rate: float, normal_rate: float) -> Floats:
    """For each record, the log-likelihood ratio of a change against none, over that record and all later ones.

    It is highest where a change began, and lowest where one ended.

    >>> int(evidence_since(np.array([0, 0, 0, 1, 0, 1, 1, 0], bool), 0.5, 0.01).argmax())
    3
    """
    rate = min(rate, 1 - (1 - normal_rate) / 100)
    each = np.where(hits, math.log(rate / normal_rate), math.log((1 - rate) / (1 - normal_rate)))
    since: Floats = np.cumsum(each[::-1])[::-1]
    return since


_SPATE, _WITHIN = 10, 500  # so many invalid records among so many
_LEAST_CALM = 100  # records without one, after which it is over; more where they came seldom


class Unscorable:
    def __init__(self) -> None:
        self.running: dict[str | None, Change] = {}  # by the feature that is to blame
        self._latest: dict[str | None, deque[tuple[int, float]]] = {}  # places and times
        self._seen = 0

    def see(self, errors: Cells, times: Floats) -> list[Change]:
        """Returns those that begin."""
        begun = []
        for row in np.flatnonzero(errors.astype(bool)).tolist():
            feature, place = errors[row].feature, self._seen + row
            self._end_by(place)
            latest = self._latest.setdefault(feature, deque(maxlen=_SPATE))
            latest.append((place, float(times[row])))
            if change := self.running.get(feature):
                change.hits += 1
            elif len(latest) == _SPATE and place - latest[0][0] < _WITHIN:
                first, start = latest[0]
                change = Change((feature,) if feature else (), "invalid", start, first, hits=_SPATE, harmful=True)
                self.running[feature] = change
                begun.append(change)
            if change:
                change.records = place + 1 - change.first
                change.rate = change.hits / change.records
        self._seen += len(errors)
        self._end_by(self._seen)
        return begun

    def _end_by(self, place: int) -> None:
        for feature, change in list(self.running.items()):
            last, time = self._latest[feature][-1]
            if place - last > max(_LEAST_CALM, _SPATE / change.rate):
                change.end = time
                del self.running[feature], self._latest[feature]
