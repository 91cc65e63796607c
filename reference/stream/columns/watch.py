"""The watch on a stream's columns. It holds the latest records, and so has a bounded memory."""

import threading
from collections import deque
from itertools import pairwise

import numpy as np

from reference.core.arrays import Floats
from reference.core.schema import Schema
from reference.scoring.columns.baseline import ColumnBaseline
from reference.stream.columns.diagnosis import category_kind, diagnose
from reference.stream.columns.faults import Fault, evidence_since
from reference.stream.columns.rules import Equals, Rule
from reference.stream.columns.scan import LEAST_RATIO, Scan, is_excess

_STEP = 100  # records between looks. It is counted from the start, so the size of a batch changes nothing.
# The latest records to look at, how often, and the chance of a false finding in all columns together at each look.
_LOOKS = ((300, _STEP, 1e-7), (1_200, 400, 1e-6), (5_000, 1_000, 1e-5))
_HELD, _SPARE = 5_000, 1_000
_ENDED = 12.0  # nats of evidence that a fault is over
_MOST_IN_A_COLUMN, _REMEMBERED = 3, 1_000


class ColumnWatch:
    def __init__(self, baseline: ColumnBaseline, schema: Schema) -> None:
        self.faults: list[Fault] = []  # that are running
        self.incidents: deque[Fault] = deque(maxlen=_REMEMBERED)  # running or ended
        self.seen = 0
        self._schema, self._lock = schema, threading.Lock()
        self._cells = np.empty((len(schema.names), _HELD + _SPARE), np.float32)
        self._times, self._held = np.empty(_HELD + _SPARE), 0
        self._sound_from = np.zeros(len(schema.names), int)  # the place after which each column's last fault ended
        self.compare_with(baseline)

    def compare_with(self, baseline: ColumnBaseline) -> None:
        """A running fault goes on under a new baseline, unless that baseline shows it to be normal."""
        with self._lock:
            self._baseline, self._scan = baseline, Scan(baseline)
            for fault in self.faults:
                fault.normal_rate = self._normal_rate(fault.rule)

    def suspicion(self, cells: Floats, times: Floats) -> tuple[Floats | None, list[tuple[Fault, int]]]:
        """For each of the next records, the chance that each of its values is broken, by the records before it.

        It is None while nothing is. With it come the faults that ran, each with the number of records that it met.
        """
        chances, met = None, dict[Fault, int]()
        with self._lock:
            edges = [0, *range(_STEP - self.seen % _STEP, len(times), _STEP), len(times)]
            for start, stop in pairwise(edges):
                for fault in self.faults:
                    chances = np.zeros(cells.shape) if chances is None else chances
                    hits, met[fault] = fault.rule.hits(cells[:, start:stop]), met.get(fault, 0) + stop - start
                    fault.records, fault.hits = fault.records + stop - start, fault.hits + int(hits.sum())
                    for column in fault.rule.columns:
                        chances[column, start:stop] = np.maximum(chances[column, start:stop], fault.chance * hits)
                self._hold(cells[:, start:stop], times[start:stop])
                if stop > start and self.seen % _STEP == 0:
                    self._look()
        return chances, list(met.items())

    def _hold(self, cells: Floats, times: Floats) -> None:
        if self._held + len(times) > len(self._times):
            kept = slice(self._held - _HELD, self._held)
            self._cells[:, :_HELD], self._times[:_HELD], self._held = self._cells[:, kept], self._times[kept], _HELD
        new = slice(self._held, self._held + len(times))
        self._cells[:, new], self._times[new] = cells, times
        self._held, self.seen = new.stop, self.seen + len(times)

    def _since(self, place: int) -> tuple[Floats, Floats]:
        """The cells and the times that are still held, from a place in the stream on."""
        latest = slice(self._held - min(self.seen - place, self._held, _HELD), self._held)
        return self._cells[:, latest], self._times[latest]

    def _look(self) -> None:
        self.faults = [fault for fault in self.faults if self._goes_on(fault)]
        for window, every, level in _LOOKS:
            if self.seen % every == 0:
                level /= len(self._cells)
                for rule in self._scan.suspects(self._since(self.seen - window)[0], level):
                    self._consider(rule, max(self.seen - window, int(self._sound_from[rule.column])), level)

    def _consider(self, rule: Rule, place: int, level: float) -> None:
        """Records that a running fault already explains are no evidence of another."""
        cells, others = self._since(place)[0], [fault for fault in self.faults if rule.column in fault.rule.columns]
        hits, size = rule.hits(cells), self._baseline.values.shape[1]
        explained = (
            np.logical_or.reduce([fault.rule.hits(cells) for fault in others]) if others else np.zeros_like(hits)
        )
        if len(others) >= _MOST_IN_A_COLUMN or (hits & explained).sum() >= 0.3 * hits.sum():
            return
        normal = np.array([int(self._normal_rate(rule) * size)])
        if not is_excess(np.array([hits.sum()]), len(hits), normal, size, level)[0]:
            return
        if (found := diagnose(rule, cells[:, ~explained], self._baseline)) is None:
            return
        kind, best = found
        normal_rate = self._normal_rate(best)
        rate = float(best.hits(cells).mean())
        if rate <= LEAST_RATIO * normal_rate:
            return
        cells, times = self._since(int(self._sound_from[rule.column]))
        hits = best.hits(cells)
        onset = int(evidence_since(hits, rate, normal_rate).argmax())
        features = tuple(self._schema.names[column] for column in best.columns)
        fault = Fault(features, kind, best, self.seen - len(hits) + onset, float(times[onset]), normal_rate=normal_rate)
        fault.rate, fault.records, fault.hits = float(hits[onset:].mean()), len(hits) - onset, int(hits[onset:].sum())
        fault.value = best.value if isinstance(best, Equals) and features[0] in self._schema.numbers else None
        self.faults = [*self.faults, fault]
        self.incidents.append(fault)

    def _goes_on(self, fault: Fault) -> bool:
        """Brings its figures up to date."""
        cells, times = self._since(fault.first)
        hits, excess = fault.rule.hits(cells), fault.rate - fault.normal_rate
        end = len(hits) - 1
        if fault.rate > (1 + LEAST_RATIO) / 2 * fault.normal_rate and excess > 0.002:
            evidence = evidence_since(hits, fault.rate, fault.normal_rate)
            end = int(evidence.argmin())
            # A fault that only hits fewer records than before is not over.
            left = hits[end:].sum() - fault.normal_rate * (len(hits) - end)
            if evidence[end] > -_ENDED or left > 3 + 3 * np.sqrt(fault.normal_rate * (len(hits) - end)):
                # The records that may already be healthy do not lower the rate, or its end could never show.
                sure = hits if evidence[end] > -3 or evidence[end] <= -_ENDED else hits[: max(end, 1)]
                fault.rate = float(sure[-max(500, int(50 / excess)) :].mean())
                if fault.kind == "unknown_value":
                    fault.kind = category_kind(fault.rule, cells, self._baseline)
                return True
        fault.end = float(times[end])
        fault.records, fault.hits = fault.records - (len(hits) - end), fault.hits - int(hits[end:].sum())
        self._sound_from[list(fault.rule.columns)] = self.seen - len(hits) + end
        return False

    def _normal_rate(self, rule: Rule) -> float:
        """The highest among the baseline's samples. Half a hit is added, since none is no proof of never."""
        size = self._baseline.values.shape[1]
        rate = max(rule.normal_rate(sample) for sample in self._baseline.samples)
        return float((rate * size + 0.5) / (size + 1))
