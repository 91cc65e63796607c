"""A fault in a column: what it is, when it began and ended, how much of the traffic it hits, and what that costs."""

import math
from dataclasses import dataclass, field

import numpy as np

from reference.core.arrays import Bools, Floats
from reference.core.errors import quoted
from reference.scoring.decision import Doubts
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
}
_MEMORY = 5_000  # records, over which the share and the extra error of a running fault fade


@dataclass(eq=False)
class Fault:
    features: tuple[str, ...]
    kind: Kind
    rule: Rule
    first: int  # the place in the stream of the first record that it hit
    start: float
    value: float | None = None  # that a number is stuck at
    end: float | None = None
    normal_rate: float = 0.0  # at which healthy records match the rule
    rate: float = 0.0  # at which records match it lately
    records: int = 0  # since it began
    hits: int = 0
    # Since it was found, and for the records that were judged with it in mind:
    _judged: int = 0
    _errors: float = 0.0
    _cost: float = 0.0
    _recent: Floats = field(default_factory=lambda: np.zeros(2))  # fading sums of errors and of records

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
    def extra_error(self) -> float:
        return self._errors / max(1, self._judged)

    @property
    def recent_extra_error(self) -> float | None:
        return float(self._recent[0] / self._recent[1]) if self._recent[1] else None

    @property
    def extra_errors(self) -> float:
        """The records before it was found are taken to have fared like the later ones."""
        return self.extra_error * self.records

    @property
    def extra_cost(self) -> float:
        return self._cost / max(1, self._judged) * self.records

    def charge(self, records: int, errors: float, cost: float) -> None:
        self._judged, self._errors, self._cost = self._judged + records, self._errors + errors, self._cost + cost
        self._recent = self._recent * np.exp(-records / _MEMORY) + (errors, records)

    def describe(self, with_value: bool = True) -> str:
        is_shown = with_value and self.kind == "stuck" and self.value is not None
        words = f"is stuck at {self.value:g}" if is_shown else _WORDS[self.kind]
        return f"{' and '.join(map(quoted, self.features))} {words}"

    def _broken(self, rate: float) -> float:
        return max(0.0, rate - self.normal_rate) / (1 - self.normal_rate)


def charge(met: list[tuple[Fault, int]], cells: Floats, doubts: Doubts, extra_errors: Floats) -> None:
    """Share each record's extra error among the faults that hit it. `met` has the records that each ran for."""
    hits = np.array([fault.rule.hits(cells) for fault, _ in met])
    errors = extra_errors / np.maximum(1, hits.sum(axis=0))
    costs = np.nan_to_num(errors * doubts.expected_cost / np.maximum(doubts.risk, np.maximum(errors, 1e-9)))
    for (fault, records), own in zip(met, hits, strict=True):
        fault.charge(records, float(errors[own].sum()), float(costs[own].sum()))


def evidence_since(hits: Bools, rate: float, normal_rate: float) -> Floats:
    """For each record, the log-likelihood ratio of a fault against none, over that record and all later ones.

    It is highest where a fault began, and lowest where one ended.

    >>> int(evidence_since(np.array([0, 0, 0, 1, 0, 1, 1, 0], bool), 0.5, 0.01).argmax())
    3
    """
    rate = min(rate, 0.99)
    each = np.where(hits, math.log(rate / normal_rate), math.log((1 - rate) / (1 - normal_rate)))
    since: Floats = np.cumsum(each[::-1])[::-1]
    return since
