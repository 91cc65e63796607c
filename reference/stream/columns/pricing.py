"""Prices each change on a sample of the records that it hit, those from before it was found among them."""

from collections import deque
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from reference.core.arrays import Bools, Ints
from reference.data.batch import Batch
from reference.scoring.scorer import Scores
from reference.snapshot.snapshot import Snapshot
from reference.stream.columns.changes import Change
from reference.stream.columns.watch import STEP, ColumnWatch

_HELD, _SOUND = 1_200, 400  # records; and those of them that show how the model does without the change
_AT_FIRST, _AT_A_LOOK, _ENOUGH = 200, 40, 1_000  # priced records; past the last, only every tenth look adds some


class Pricing:
    """Holds the latest valid records of a watch."""

    def __init__(self, watch: ColumnWatch) -> None:
        self._watch, self._batches, self._first = watch, deque[Batch](), watch.seen
        self._far: Bools = np.empty(0, bool)

    def hold(self, batch: Batch, scores: Scores, gate: float) -> None:
        """Call it before the watch sees them."""
        while self._batches and len(self._far) - len(self._batches[0]) >= _HELD:
            gone = len(self._batches.popleft())
            self._first, self._far = self._first + gone, self._far[gone:]
        valid = batch.valid
        self._batches.append(replace(batch, predictions=scores.predictions)[valid])
        self._far = np.append(self._far, scores.doubts.distance[valid] > gate)

    def weigh(self, snapshot: Snapshot, change: Change, start: int, hits: Bools) -> None:
        """`hits` are of the records from the place `start` on."""
        seen, count = self._watch.seen, change.sample.count
        if not snapshot.has_rows:  # nothing can say that it is harmless
            change.harmful = True
        if not (snapshot.has_rows and change.rule) or (count >= _ENOUGH and seen % (10 * STEP)):
            return
        places: Ints = start + np.flatnonzero(hits)
        if not len(places := places[places >= max(self._first, seen - _HELD)]):
            return
        others = [one for one in self._watch.running if one is not change]
        held = np.arange(max(self._first, seen - _HELD), seen)
        if not count:
            before = self._far[held[held < change.first] - self._first]
            change.unfamiliar = float(before.mean()) if len(before) else 0.0
        if change.sound_records < _SOUND:
            sound = _spread(held[~self._broken([change, *others], held).any(axis=1)], _SOUND)
            if len(sound) >= max(_AT_A_LOOK, min(_SOUND, 2 * change.sound_records)):
                change.sound_records = len(sound)
                change.usual_regret = snapshot.repair.regret(self._records(sound), change.rule.columns)
        places = _spread(places, _AT_A_LOOK if count else _AT_FIRST)
        own = self._broken([change], places)
        beside = self._broken(others, places) & ~own
        change.sample.add(snapshot.repair.harm(self._records(places), own, beside, change.usual_regret))
        change.weigh(snapshot.manifest.expected.cost)

    def _broken(self, changes: list[Change], places: Ints) -> Bools:
        """(records, features)"""
        cells = self._watch.cells_at(places)
        broken = np.zeros(cells.shape[::-1], bool)
        for change in changes:
            if change.rule and not (change.plausible or change.expected):
                broken[:, list(change.rule.columns)] |= change.rule.hits(cells)[:, None]
        return broken

    def _records(self, places: Ints) -> Batch:
        parts, first = [], self._first
        for batch in self._batches:
            if len(rows := places[(places >= first) & (places < first + len(batch))] - first):
                parts.append(batch[rows])
            first += len(batch)
        return reduce(add, parts)


def _spread(places: Ints, most: int) -> Ints:
    some: Ints = places[np.linspace(0, len(places) - 1, min(len(places), most)).round().astype(int)]
    return some
