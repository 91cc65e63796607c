"""Judges the records of one version of the model in their order, with all that the earlier ones have taught."""

import threading
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from reference.core.arrays import Bools, Floats, Ints
from reference.data.batch import Batch
from reference.scoring.columns.baseline import cells_of
from reference.scoring.costs import MOST_COST
from reference.scoring.risk import HIGHEST_THRESHOLD
from reference.scoring.scorer import Scores
from reference.scoring.verdicts import Verdicts
from reference.snapshot.manifest import Manifest
from reference.snapshot.snapshot import Snapshot
from reference.stream.columns.changes import Change, Unscorable
from reference.stream.columns.pricing import Pricing
from reference.stream.columns.watch import ColumnWatch, Suspicion
from reference.stream.learning import Correction, Seen
from reference.stream.novelty import Novelty
from reference.stream.pacing import Pacer, Plan

RECENT_LABELS = "recent_labels"  # the name of a correction among the signals that explain a verdict
_ROWS_TO_TRUST, _AS_IF_ROWS = 300, 5_000


class Arrivals(NamedTuple):
    """How the records of a batch came."""

    times: Floats
    partitions: Ints | None = None
    unsent: Collection[str] = ()  # the features that this version of the model does not take


class Stream:
    """Nothing that it remembers ends at a swap of snapshots. Several threads may share it."""

    def __init__(self, version: str | None = None) -> None:
        self.pacer: Pacer | None = None
        self.columns: ColumnWatch | None = None
        self.recognise: Callable[[Change], None] = lambda _: None  # is shown each change as soon as it is found
        self.broken_before: Collection[str] = ()  # features with an incident that another stream has seen
        self._version, self._novelty, self._lock = version, Novelty(), threading.Lock()
        self._unscorable = Unscorable()
        self._snapshot: Snapshot | None = None
        self._pricing: Pricing | None = None

    @property
    def running(self) -> list[Change]:
        return [*(self.columns.running if self.columns else ()), *list(self._unscorable.running.values())]

    def judge(
        self,
        snapshot: Snapshot,
        batch: Batch,
        current: Bools,
        arrivals: Arrivals,
        correction: Correction | None = None,
        scores: Scores | None = None,
    ) -> tuple[Verdicts, Scores]:
        """`scores` are the snapshot's own, if they were worked out ahead."""
        scores, valid, times = scores or snapshot.scores(batch), batch.valid, arrivals.times
        with self._lock:
            self._use(snapshot, float(times[0]))
            for change in self._unscorable.see(batch.errors, times):
                self.recognise(change)
            gaps = snapshot.gaps(batch)
            chances, harmless = self._suspicion(snapshot, batch, scores, arrivals, gaps.copy())
            gates = self._gates(snapshot, scores, valid)
            scores = snapshot.discounted(batch, scores, np.maximum(chances, harmless))
            own_risk = scores.doubts.risk
            if correction:
                scores = _corrected(snapshot, batch, scores, correction, times)
            verdicts = self._decide(snapshot, batch, scores, chances, current, times, gates)
        # The certified rule was tested on whole records as they are, whether or not a change is meant or does harm.
        verdicts.certified[gaps.any(axis=0) | harmless.any(axis=0)] = False
        if correction:
            ids, risks = np.full(len(valid), correction.id, object), own_risk.astype(object)
            ids[~valid] = risks[~valid] = None
            verdicts = replace(verdicts, correction=ids, snapshot_risk=risks)
        return verdicts, scores

    def _suspicion(
        self, snapshot: Snapshot, batch: Batch, scores: Scores, arrivals: Arrivals, gaps: Floats
    ) -> Suspicion:
        """A change that does no harm counts only where it makes a record far, as a change of unit does."""
        manifest, valid = snapshot.manifest, batch.valid
        harmless, names = np.zeros(gaps.shape), manifest.inputs.names
        if not (self.columns and self._pricing):
            return Suspicion(gaps, harmless)
        meant = [name for change in self.columns.running if change.expected for name in change.features]
        gaps[[name in meant or name in arrivals.unsent for name in names]] = 0
        self._pricing.hold(batch, scores, manifest.distance_gate)
        partitions = np.zeros(len(valid), int) if arrivals.partitions is None else arrivals.partitions
        self.columns.broken_before, self.columns.unsent = self.broken_before, arrivals.unsent
        cells, weigh = cells_of(batch, manifest.inputs)[:, valid], partial(self._pricing.weigh, snapshot)
        if found := self.columns.suspicion(cells, arrivals.times[valid], partitions[valid], weigh):
            gaps[:, valid] = np.maximum(gaps[:, valid], found.by_incidents)
            harmless[:, valid] = found.by_others * (scores.doubts.distance[valid] > manifest.distance_gate)
        return Suspicion(gaps, harmless)

    def _use(self, snapshot: Snapshot, now: float) -> None:
        if snapshot is (before := self._snapshot):
            return
        self._snapshot, schema = snapshot, snapshot.manifest.inputs
        if self.columns and snapshot.columns and before and before.manifest.inputs.features == schema.features:
            self.columns.compare_with(snapshot.columns)
            widths = {(own.costed, own.amounts, own.signals) for own in (before.manifest.inputs, schema)}
            if self._pricing and len(widths) > 1:  # the records that it holds have other columns
                self._pricing = Pricing(self.columns)
        else:
            for change in self.columns.running if self.columns else ():
                change.end = now
            self.columns = ColumnWatch(snapshot.columns, schema, self.recognise) if snapshot.columns else None
            self._pricing = Pricing(self.columns) if self.columns else None
        plan = _plan(snapshot.manifest, self._version)
        if plan and self.pacer and plan.by_cost == self.pacer.plan.by_cost:
            self.pacer.follow(plan)
        else:
            self.pacer = Pacer(plan) if plan else None

    def _gates(self, snapshot: Snapshot, scores: Scores, valid: Bools) -> Floats:
        own, gates = snapshot.manifest.distance_gate, np.full(len(valid), snapshot.manifest.distance_gate)
        if not snapshot.manifest.certified:  # the gate is a part of the rule that a certificate tests
            normal = snapshot.baseline.quantiles["distance"]
            gates[valid] = self._novelty.gates(scores.doubts.distance[valid], scores.points[valid], own, normal)
        return gates

    def _decide(
        self,
        snapshot: Snapshot,
        batch: Batch,
        scores: Scores,
        chances: Floats,
        current: Bools,
        times: Floats,
        gate: Floats,
    ) -> Verdicts:
        manifest, doubts, valid = snapshot.manifest, scores.doubts, batch.valid
        risk = np.full(len(valid), manifest.threshold)
        cost = None if manifest.cost_threshold is None else np.full(len(valid), manifest.cost_threshold)
        reviewed = np.ones(len(valid), bool)
        if self.pacer:
            ranks = np.where(doubts.risk < 1, doubts.risk if cost is None else doubts.expected_cost, np.inf)
            other_reason = ~doubts._replace(risk=np.zeros(len(valid))).accepted(0, gate)
            ranks[np.isnan(ranks)] = np.inf
            paced = self.pacer.pace(ranks[valid], other_reason[valid], times[valid])
            (risk if cost is None else cost)[valid], reviewed[valid] = paced
        verdicts = snapshot.decide(batch, scores, chances, current, (risk, gate, cost))
        verdicts.decision[(verdicts.decision == "review") & ~reviewed] = "unreviewed"
        return verdicts


def _plan(manifest: Manifest, version: str | None) -> Plan | None:
    """None if the snapshot does not go by a review rate."""
    if not (manifest.threshold_range and manifest.normal):
        return None
    sample, cost = manifest.normal.rows, manifest.cost_threshold
    is_own = None in (manifest.model_version, version) or manifest.model_version == version
    if sample < _ROWS_TO_TRUST or not is_own:  # such a threshold gets little benefit of the doubt
        sample = max(sample, _AS_IF_ROWS)
    threshold = manifest.threshold if cost is None else cost
    return Plan(manifest.policy.review_rate, threshold, sample, by_cost=cost is not None)


def _corrected(snapshot: Snapshot, batch: Batch, scores: Scores, correction: Correction, times: Floats) -> Scores:
    own = scores.doubts
    shifts = correction.shifts(Seen.of(batch, own.risk, scores.points, scores.predictions), times)
    before = own.risk.clip(1e-9, HIGHEST_THRESHOLD)
    risk = np.where(own.risk < 1, expit(logit(before) + shifts).round(9).clip(max=HIGHEST_THRESHOLD), 1.0)
    doubts = own._replace(risk=risk)
    if costs := snapshot.scorer.costs:
        most = np.minimum(costs.prices.each(batch).max(axis=1), MOST_COST)
        with np.errstate(over="ignore"):
            doubts = doubts._replace(expected_cost=np.minimum(own.expected_cost * (risk / before), most))
    if (manifest := snapshot.manifest).certified:  # labels may add to what the certified rule doubts, and no more
        doubts = doubts._replace(held_back=~own.accepted(manifest.threshold, np.inf, manifest.cost_threshold))
    return scores._replace(doubts=doubts, effects=scores.effects | {RECENT_LABELS: shifts})
