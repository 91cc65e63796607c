"""The watch on a stream's columns. It holds the latest records, and so has a bounded memory."""

from collections import deque
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Floats, Ints, steps
from reference.core.schema import Schema
from reference.scoring.columns.baseline import MISSING, ColumnBaseline
from reference.stream.columns.changes import Change, evidence_since
from reference.stream.columns.diagnosis import category_kind, diagnose
from reference.stream.columns.habits import SCATTER, WAYS, WINDOW, beyond, is_habit, scatter, strays
from reference.stream.columns.rules import Equals, Rule
from reference.stream.columns.scan import LEAST_RATIO, SPIKE, Counts, Scan, exceeds, is_excess

STEP = 100  # records between looks. It is counted from the start, so the size of a batch changes nothing.
# The latest records to look at, how often, and the chance of a false finding in all columns together at each look.
_LOOKS = ((WINDOW, STEP, 1e-7), (1_200, 400, 1e-6), (5_000, 1_000, 1e-5))
_HELD, _SPARE = 5_000, 1_000
_ENDED = 12.0  # nats of evidence that a change is over
_MOST_IN_A_COLUMN = 3
_LONGEST_BURST = 400  # records
_KNOWN, _WHOLLY = 0.01, 0.98  # the share of the baseline that makes a value a known one; and that which is all records

Weigh = Callable[[Change, int, Bools], None]  # prices a change on the records from a place on, of which it hit these


class Suspicion(NamedTuple):
    """(features, records): the chance that each value is broken."""

    by_incidents: Floats
    by_others: Floats  # changes that do no harm


class ColumnWatch:
    def __init__(self, baseline: ColumnBaseline, schema: Schema, found: Callable[[Change], None]) -> None:
        self.running: list[Change] = []
        self.seen = 0
        self.broken_before: Collection[str] = ()  # features with an incident that another watch has seen
        self.unsent: Collection[str] = ()  # features that the model does not take
        self._schema, self._found = schema, found
        self._cells = np.empty((len(schema.names), _HELD + _SPARE), np.float32)
        self._times, self._partitions, self._held = np.empty(_HELD + _SPARE), np.empty(_HELD + _SPARE, np.int32), 0
        self._sound_from = np.zeros(len(schema.names), int)  # the place after which each column's last change ended
        self._was_plausible = np.ones(len(schema.names), bool)  # and whether healthy traffic may look like that one
        # The stream's own habits as they were at each of the latest looks, since a change must not excuse itself.
        self._habits = deque([np.zeros((len(schema.names), WAYS), np.float32)], maxlen=_HELD // STEP + 1)
        self.compare_with(baseline)

    def compare_with(self, baseline: ColumnBaseline) -> None:
        """A running change goes on under a new baseline, unless that baseline shows it to be normal."""
        self._baseline, self._scan = baseline, Scan(baseline)
        for change in self.running:
            change.normal_rate = self._normal_rate(_rule(change))

    def suspicion(self, cells: Floats, times: Floats, partitions: Ints, weigh: Weigh) -> Suspicion | None:
        """For the next records, by those before them. None while nothing is suspect."""
        found = None
        for start, stop in steps(len(times), STEP, self.seen):
            for change in self.running:
                hits = _rule(change).hits(cells[:, start:stop])
                change.records, change.hits = change.records + stop - start, change.hits + int(hits.sum())
                if not (change.plausible or change.expected):
                    found = found or Suspicion(np.zeros(cells.shape), np.zeros(cells.shape))
                    own = (found.by_incidents if change.harmful else found.by_others)[:, start:stop]
                    for column in _rule(change).columns:
                        own[column] = np.maximum(own[column], change.chance * hits)
            self._hold(cells[:, start:stop], times[start:stop], partitions[start:stop])
            if stop > start and self.seen % STEP == 0:
                self._look(weigh)
        return found

    def cells_at(self, places: Ints) -> Floats:
        return self._cells[:, places - self.seen + self._held]

    def _hold(self, cells: Floats, times: Floats, partitions: Ints) -> None:
        if self._held + len(times) > len(self._times):
            kept, self._held = slice(self._held - _HELD, self._held), _HELD
            for held in (self._cells, self._times, self._partitions):
                held[..., :_HELD] = held[..., kept]
        new = slice(self._held, self._held + len(times))
        self._cells[:, new], self._times[new], self._partitions[new] = cells, times, partitions
        self._held, self.seen = new.stop, self.seen + len(times)

    def _since(self, place: int) -> slice:
        """What is still held, from a place in the stream on."""
        return slice(self._held - min(self.seen - place, self._held, _HELD), self._held)

    def _look(self, weigh: Weigh) -> None:
        counts = {}
        for window, every, level in _LOOKS:
            if self.seen % every == 0:
                level /= len(self._cells)
                counts[window] = self._scan.counts(self._cells[:, self._since(self.seen - window)])
                for rule, way in self._scan.suspects(counts[window], level):
                    self._consider(rule, way, max(self.seen - window, int(self._sound_from[rule.column])), level)
        for change in self.running:
            if not (change.plausible or change.expected):
                own = self._since(self.seen - STEP if change.sample.count else change.first)
                weigh(change, self.seen - (own.stop - own.start), _rule(change).hits(self._cells[:, own]))
        self._learn_habits(counts[WINDOW])
        self.running = [change for change in self.running if self._goes_on(change)]

    def _learn_habits(self, counts: Counts) -> None:
        """A change that may be a fault teaches nothing, however long it lasts."""
        habits = self._habits[-1]
        if self.seen >= WINDOW:
            latest = self._since(self.seen - WINDOW)
            shown = strays(self._scan, self._cells[:, latest], counts, self._partitions[latest])
            shown[(self._sound_from > self.seen - WINDOW) & ~self._was_plausible] = 0
            for change in self.running:
                shown[list(_rule(change).columns)] *= change.plausible or change.expected
            habits = np.maximum(habits, shown, dtype=np.float32)
        self._habits.append(habits)

    def _habits_before(self, place: int) -> Floats:
        """The look that is under way has added none yet."""
        return self._habits[max(0, len(self._habits) - (self.seen - place + STEP - 1) // STEP)]

    def _consider(self, rule: Rule, way: int, place: int, level: float) -> None:
        """Records that a running change already explains are no evidence of another."""
        cells = self._cells[:, self._since(place)]
        others = [_rule(change) for change in self.running if rule.column in _rule(change).columns]
        hits, size = rule.hits(cells), self._baseline.values.shape[1]
        explained = np.logical_or.reduce([other.hits(cells) for other in others]) if others else np.zeros_like(hits)
        if len(others) >= _MOST_IN_A_COLUMN or (hits & explained).sum() >= 0.3 * hits.sum():
            return
        normal = np.array([int(self._normal_rate(rule) * size)])
        if not is_excess(np.array([hits.sum()]), len(hits), normal, size, level)[0]:
            return
        if self._is_habit(rule, way, hits, self._onset(rule, float(hits.mean()))):
            return
        if (found := diagnose(rule, cells[:, ~explained], self._baseline)) is None:
            return
        kind, best = found
        hits, normal_rate = best.hits(cells), self._normal_rate(best)
        if not exceeds(hits.mean(), normal_rate):
            return
        onset = self._onset(best, float(hits.mean()))
        if best is not rule and isinstance(best, Equals) and self._is_habit(best, SPIKE, hits, onset):
            return
        hits, start = best.hits(self._cells[:, self._since(onset)]), float(self._times[self._since(onset)][0])
        features = tuple(self._schema.names[column] for column in best.columns)
        change = Change(features, kind, start, onset, best, normal_rate=normal_rate, rate=float(hits.mean()))
        change.records, change.hits = len(hits), int(hits.sum())
        change.value = best.value if isinstance(best, Equals) and features[0] in self._schema.numbers else None
        self._settle(change)
        self.running = [*self.running, change]
        self._found(change)

    def _settle(self, change: Change) -> None:
        """Unless it is plausible, what it has taught since it began is taken back."""
        change.plausible = self._is_plausible(change)
        if not change.plausible:
            columns, before = list(_rule(change).columns), self._habits_before(change.first)
            for habits in self._habits:
                habits[columns] = np.minimum(habits[columns], before[columns])

    def _onset(self, rule: Rule, rate: float) -> int:
        hits = rule.hits(self._cells[:, self._since(int(self._sound_from[rule.column]))])
        return self.seen - len(hits) + int(evidence_since(hits, rate, self._normal_rate(rule)).argmax())

    def _is_habit(self, rule: Rule, way: int, hits: Bools, onset: int) -> bool:
        if self._schema.names[rule.column] in self.broken_before:
            return False
        habits, normal = self._habits_before(onset)[rule.column], self._normal_rate(rule)
        if self._baseline.habits is not None:
            habits = np.maximum(habits, self._baseline.habits[rule.column])
        totals, size = np.append(0, hits.cumsum()), min(WINDOW, len(hits))
        worst = int((totals[size:] - totals[:-size]).argmax())
        hits = hits[worst : worst + size]
        if not is_habit(float(beyond(hits.mean(), normal)), habits[way]):
            return False
        if way != SPIKE or self._baseline.categories[rule.column]:
            return True
        return self._is_ordinary(rule) and is_habit(float(scatter(hits, normal)), habits[SCATTER] + 1e-9)

    def _is_ordinary(self, rule: Rule) -> bool:
        """A value that the column may well take, such as the next level of a rate or the next month."""
        if not isinstance(rule, Equals) or rule.value in (0, MISSING) or self._normal_rate(rule) >= _KNOWN:
            return isinstance(rule, Equals) and self._normal_rate(rule) >= _KNOWN
        lately = self._cells[rule.column, self._since(0)]
        values = np.union1d(self._baseline.values[rule.column], lately[lately != rule.value])
        if len(values := values[values < MISSING]) < 2:
            return False
        reach = max(0.15 * (values[-1] - values[0]), 2 * np.median(np.diff(values)))
        return bool(values[0] - reach <= rule.value <= values[-1] + reach)

    def _is_plausible(self, change: Change) -> bool:
        """A known category may flood the traffic. And at first, nothing shows that a column does not come in runs."""
        rule, baseline = _rule(change), self._baseline
        if not isinstance(rule, Equals) or change.features[0] in {*self.broken_before, *self.unsent}:
            return change.features[0] in self.unsent
        if self._is_one_customer(change):
            return True
        if baseline.categories[rule.column] and rule.value < MISSING:
            return change.first < WINDOW or change.rate < _WHOLLY
        is_coarse = self._scan.collisions[rule.column] >= _KNOWN / 2 or rule.value == MISSING
        # Dated rows would have shown it, unless the column is one that partitions or sorts the traffic.
        is_shown = baseline.habits is not None and self._scan.collisions[rule.column] < 0.05
        return bool(change.first < WINDOW and is_coarse and not is_shown and self._is_ordinary(rule))

    def _is_one_customer(self, change: Change) -> bool:
        """A client's retries, or one customer's burst, pile up in several columns at once, and for a while only."""
        if change.hits > _LONGEST_BURST:
            return False
        rule, cells = _rule(change), self._cells[:, self._since(change.first)]
        if not (hit := np.sort(cells[:, rule.hits(cells)])).size:
            return False
        middle = hit[:, hit.shape[1] // 2, None]
        usual = (self._baseline.values == middle).mean(axis=1).clip(1e-3)
        along = (
            ((hit == middle).mean(axis=1) > 0.7) & (middle[:, 0] < MISSING) & ((middle[:, 0] != 0) | (usual > _KNOWN))
        )
        is_retry = along.all()
        along[rule.column] = False
        return bool(usual[along].prod() < _KNOWN * 2 and (is_retry or self._is_ordinary(rule)))

    def _goes_on(self, change: Change) -> bool:
        """Brings its figures up to date."""
        latest, rule = self._since(change.first), _rule(change)
        hits, excess = rule.hits(self._cells[:, latest]), change.rate - change.normal_rate
        end = len(hits) - 1
        if exceeds(change.rate, change.normal_rate, (1 + LEAST_RATIO) / 2) and excess > 0.002:
            evidence = evidence_since(hits, change.rate, change.normal_rate)
            end = int(evidence.argmin())
            # A change that only hits fewer records than before is not over.
            usual = change.normal_rate * (len(hits) - end)
            if evidence[end] > -_ENDED or hits[end:].sum() - usual > 3 + 3 * np.sqrt(usual * (1 - change.normal_rate)):
                # The records that may already be healthy do not lower the rate, or its end could never show.
                sure = hits if evidence[end] > -3 or evidence[end] <= -_ENDED else hits[: max(end, 1)]
                change.rate = float(sure[-max(500, int(50 / excess)) :].mean())
                if change.kind == "unknown_value":
                    change.kind = category_kind(rule, self._cells[:, latest], self._baseline)
                if change.plausible:
                    self._settle(change)
                return True
        change.end = float(self._times[latest][end])
        change.records, change.hits = change.records - (len(hits) - end), change.hits - int(hits[end:].sum())
        self._sound_from[list(rule.columns)] = self.seen - len(hits) + end
        self._was_plausible[list(rule.columns)] = change.plausible or change.expected
        return False

    def _normal_rate(self, rule: Rule) -> float:
        """The highest among the baseline's samples. Half a hit is added, since none is no proof of never."""
        size = self._baseline.values.shape[1]
        rate = max(rule.normal_rate(sample) for sample in self._baseline.samples)
        return float((rate * size + 0.5) / (size + 1))


def _rule(change: Change) -> Rule:
    assert change.rule, "a column's change has one"
    return change.rule
