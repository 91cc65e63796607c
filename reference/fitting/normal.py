"""The traffic that counts as normal. It gives the baseline for drift, and the threshold that meets `review_rate`."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from reference.core.arrays import Bools, Floats
from reference.core.options import Policy
from reference.core.schema import Schema
from reference.data.batch import Batch
from reference.data.rows import Rows
from reference.fitting.certificate import period
from reference.fitting.plan import Thresholds, planned
from reference.fitting.scorer import FittedScorer
from reference.scoring.baseline import Baseline, watched
from reference.scoring.columns.baseline import ColumnBaseline, cells_of
from reference.scoring.decision import Doubts
from reference.scoring.scorer import Scorer
from reference.snapshot.manifest import Normal
from reference.snapshot.snapshot import Snapshot, sealed
from reference.stream.columns.habits import habits_in


class Traffic(NamedTuple):
    """A random sample that is newer than the reference. Only labels, or an operator, may offer one as normal."""

    rows: Rows
    source: Literal["reference", "labeled audits", "rebaseline", "first sample"]


class ScoredTraffic(NamedTuple):
    traffic: Traffic
    doubts: Doubts
    measures: dict[str, Floats]

    @classmethod
    def of(cls, result: FittedScorer, fitted: Rows, random: Bools, newer: Traffic | None) -> "ScoredTraffic":
        """Without newer traffic, the `random` fitted rows are the sample."""
        held = result.held_out
        if newer is None:
            measures = {name: values[random] for name, values in held.measures.items()}
            return cls(Traffic(fitted[random], "reference"), held.doubts.take(random), measures)
        doubts, _, measures = result.scorer.score_all(newer.rows.records)
        # A record that was also fitted would meet itself, so it takes its out-of-fold scores.
        places = {name: row for row, name in enumerate(fitted.ids) if held.judged[row]}
        rows = np.array([places.get(name, -1) for name in newer.rows.ids])
        doubts = Doubts._make(np.where(rows >= 0, own[rows], new) for own, new in zip(held.doubts, doubts, strict=True))
        measures = {name: np.where(rows >= 0, held.measures[name][rows], new) for name, new in measures.items()}
        return cls(newer, doubts, measures)

    def thresholds(self, gate: float, policy: Policy) -> Thresholds:
        return planned(self.doubts, gate, self.traffic.rows.weights, policy)

    def review_rate(self, thresholds: Thresholds) -> float:
        return round(float(np.average(~thresholds.accept(self.doubts), weights=self.traffic.rows.weights)), 6)

    def baseline(self, scorer: Scorer) -> Baseline:
        points, _ = scorer.encoder.encode(self.traffic.rows.records)
        return Baseline.fit(watched(self.doubts, self.measures), self.traffic.rows.weights, points.native)

    def described(self) -> Normal:
        return Normal(source=self.traffic.source, rows=len(self.traffic.rows), **period(self.traffic.rows))


def dated_habits(records: Batch, times: Floats, schema: Schema) -> Floats | None:
    """The habits of the columns among these rows, if enough of them are dated."""
    if not len(order := np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]):
        return None
    dated = records[order]
    own = ColumnBaseline.fit(dated, np.ones(len(order)), schema, np.zeros(len(schema.names), bool))
    return habits_in(own, cells_of(dated, schema))


def column_baseline(
    rows: Rows, scorer: Scorer, schema: Schema, newer: Traffic | None, earlier: ColumnBaseline | None = None
) -> ColumnBaseline | None:
    """From all the random rows, since the more there are, the smaller a fault that shows. Or `earlier`, if larger."""
    if not schema.features:
        return None
    encoder, random = scorer.encoder, rows[rows.sampled]
    gapless = np.array(~rows.records.missing(schema).any(axis=0))
    gapless[encoder.owners[encoder.flagged]] = False  # the encoder knows the training rows' gaps too
    gapless[
        [schema.names.index(name) for name, own in zip(schema.texts, encoder.categories, strict=True) if None in own]
    ] = False
    baseline = ColumnBaseline.fit(random.records, random.weights, schema, gapless)
    if earlier and earlier.values.shape[1] > baseline.values.shape[1]:
        baseline = replace(earlier, newer=None, gapless=earlier.gapless & gapless)
    habits = [dated_habits(random.records, random.times, schema), scorer.training.habits if scorer.training else None]
    if known := [own for own in habits if own is not None]:
        baseline = replace(baseline, habits=np.max(known, axis=0))
    return baseline.with_newer(newer.rows.records, schema) if newer else baseline


def rebaselined(snapshot: Snapshot, rows: Rows) -> Snapshot:
    """The same fit, with these records as normal. It must not have been fitted on them."""
    manifest, gate = snapshot.manifest, snapshot.manifest.distance_gate
    doubts, _, measures = snapshot.scorer.score_all(rows.records)
    scored = ScoredTraffic(Traffic(rows, "rebaseline"), doubts, measures)
    limits = Thresholds(manifest.threshold, gate, manifest.cost_threshold)
    if manifest.policy.goes_by_rate(certified=manifest.certified):
        limits = scored.thresholds(gate, manifest.policy)
        if manifest.policy.has_target:  # only labels can show that a higher risk meets it
            limits = limits.capped(manifest.threshold)
    changes = {
        "threshold": limits.risk,
        "cost_threshold": limits.cost,
        "threshold_range": limits.bounds,
        "normal": scored.described(),
        "expected": manifest.expected.model_copy(update={"review_rate": scored.review_rate(limits)}),
    }
    columns = snapshot.columns and snapshot.columns.with_newer(rows.records, manifest.inputs)
    return sealed(manifest.model_copy(update=changes), snapshot.scorer, scored.baseline(snapshot.scorer), columns)
