"""The paper's experiment: how well do the adjusted measures, and meta-models, follow the labeled measures?"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.core.arrays import Floats, Ints, chunks
from reference.core.errors import InputError
from reference.core.options import Options
from reference.core.schema import Schema
from reference.data.rows import Rows, labeled_rows
from reference.data.tables.table import Table, as_table
from reference.fitting.out_of_fold import Progress, silent
from reference.measures.encoding.encoder import Points
from reference.measures.meta import PAPER_MEASURES, MetaModels
from reference.reports.label_quality import copy_warnings, fit_measures, own_measures
from reference.scoring.scorer import CHUNK

MOST_FOLDS = 2_000
"""Folds in `study`, each of which fits everything again. Past it: refused; pass `--folds`."""
_LEAST_ROWS = 5

Columns = dict[str, Floats]


@dataclass(frozen=True)
class Subject:
    """A table that is fit for the study, with the fold of each row."""

    name: str
    rows: Rows
    schema: Schema
    fold_of: Ints
    warnings: list[str]

    @classmethod
    def of(cls, name: str, table: Table, options: Options, folds: int | None) -> "Subject":
        """Without `folds`, one row is left out at a time."""
        rows, roles = labeled_rows(table, options)
        count = min(folds or len(rows), len(rows))
        if len(rows) < _LEAST_ROWS:
            raise InputError(f"{table.name} has {len(rows)} labeled rows; the study needs {_LEAST_ROWS}.")
        if count > MOST_FOLDS:
            raise InputError(f"{table.name} would take {count:,} folds; the limit is {MOST_FOLDS:,}. Pass --folds 10.")
        shuffled = np.random.default_rng(options.seed).permutation(len(rows))
        fold_of = np.empty(len(rows), np.intp)
        fold_of[shuffled[np.argsort(rows.coded()[1][shuffled], kind="stable")]] = np.arange(len(rows)) % count
        return cls(name, rows, roles.schema, fold_of, [*roles.warnings, *copy_warnings(rows)])


@dataclass(frozen=True)
class Study:
    subject: Subject
    points: Points
    labeled: Columns  # from the whole table
    adjusted: Columns  # this and `estimated` come from the other folds
    estimated: Columns  # by the meta-models; empty if they were skipped

    def summary(self) -> dict[str, Any]:
        """The paper's four tables. A correlation is None where a measure is constant."""
        labeled, rows = self.labeled, self.subject.rows
        return {
            "name": self.subject.name,
            "rows": len(rows),
            "features": sum(feature.width for feature in self.subject.schema.features),
            "classes": len(set(rows.labels)),
            "folds": int(self.subject.fold_of.max()) + 1,
            "meta_mse": {name: float(np.mean((own - labeled[name]) ** 2)) for name, own in self.estimated.items()},
            "meta_spearman": {name: _spearman(own, labeled[name]) for name, own in self.estimated.items()},
            "adjusted_spearman": {name: _spearman(own, labeled[name]) for name, own in self.adjusted.items()},
        }


def blobs() -> Table:
    """Three overlapping classes in a plane. The paper gives their spread, but no size or seed."""
    from sklearn.datasets import make_blobs

    points, labels = make_blobs(300, centers=3, cluster_std=2, random_state=0)
    return as_table({"x1": points[:, 0], "x2": points[:, 1], "label": labels}, "blobs")


def run_study(subject: Subject, options: Options, jobs: int = 1, progress: Progress = silent) -> Study:
    from joblib import Parallel, delayed

    rows, (classes, labels) = subject.rows, subject.rows.coded()
    progress(f"{subject.name}: the labeled measures", 0.0)
    _, points, measures = fit_measures(rows, labels, len(classes), subject.schema, options)
    adjusted: Columns = {name: np.empty(len(rows)) for name in PAPER_MEASURES}
    estimated: Columns = {name: np.empty(len(rows)) for name in PAPER_MEASURES if options.meta_models}
    count = int(subject.fold_of.max()) + 1
    tasks = (delayed(_left_out)(subject, labels, len(classes), fold, options) for fold in range(count))
    for fold, results in enumerate(Parallel(jobs, return_as="generator")(tasks)):
        for columns, result in zip((adjusted, estimated), results, strict=True):
            for name, values in columns.items():
                values[subject.fold_of == fold] = result[name]
        if (fold + 1) * 50 // count > fold * 50 // count:
            progress(f"{subject.name}: fold {fold + 1:,} of {count:,}", (fold + 1) / count)
    return Study(subject, points, own_measures(measures, points), adjusted, estimated)


def _left_out(subject: Subject, labels: Ints, classes: int, fold: int, options: Options) -> tuple[Columns, Columns]:
    """The fold's adjusted measures and estimates. Even the scaling and the pruning come from the other rows."""
    held = subject.fold_of == fold
    encoder, points, measures = fit_measures(subject.rows[~held], labels[~held], classes, subject.schema, options)
    unseen, _ = encoder.encode(subject.rows.records[held])
    parts = [measures.evidence(unseen.take(part)).adjusted() for part in chunks(int(held.sum()), CHUNK)]
    adjusted = {name: np.concatenate([part[name] for part in parts]) for name in PAPER_MEASURES}
    if not options.meta_models:
        return adjusted, {}
    models = MetaModels.fit(points.native, own_measures(measures, points), options.seed)
    return adjusted, models.estimates(unseen.native)


def _spearman(first: Floats, second: Floats) -> float | None:
    from scipy.stats import spearmanr

    first, second = first.round(14), second.round(14)  # equal sums in another order must tie
    return float(spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else None
