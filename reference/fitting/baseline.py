"""Sharpen the baseline with the training rows, where they agree with the reference."""

from dataclasses import replace

import numpy as np

from reference.core.arrays import Floats
from reference.core.errors import quoted
from reference.core.schema import Schema
from reference.scoring.baseline import Baseline
from reference.scoring.scorer import Scorer

_AGREE = 3.0  # standard errors of the traffic's mean
_FAR_APART = 1.0  # standard deviations


def with_training(baseline: Baseline, scorer: Scorer, schema: Schema, weights: Floats) -> tuple[Baseline, list[str]]:
    """Training rows may be older than traffic, or rebalanced. So a column on which they differ keeps its baseline."""
    if not (training := scorer.training):
        return baseline, []
    columns = scorer.encoder.columns_of(training.encoder)
    means, spreads = baseline.column_means.copy(), baseline.column_spreads.copy()
    narrower, wider = np.sort([spreads[columns], training.column_spreads], axis=0)
    gaps = abs(means[columns] - training.column_means)
    noise = _AGREE * wider * np.linalg.norm(weights / weights.sum()) + 1e-9
    agree = (gaps <= noise) & (wider <= 2 * narrower)
    means[columns[agree]], spreads[columns[agree]] = training.column_means[agree], training.column_spreads[agree]

    owners = np.unique(training.encoder.owners[gaps > np.maximum(noise, _FAR_APART * (narrower + wider) / 2)])
    names = ", ".join(quoted(schema.names[owner]) for owner in owners[owners >= 0][:10])
    warning = f"The training rows differ much from the reference in {names}. Check units, spellings and gaps."
    return replace(baseline, column_means=means, column_spreads=spreads), [warning] if names else []
