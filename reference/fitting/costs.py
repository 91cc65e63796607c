"""Calibrate the expected cost on the reference, and check the costs that the user gave."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from reference.core.arrays import Bools, Floats, Ints
from reference.core.errors import InputError, quoted
from reference.core.options import Options
from reference.core.schema import Outputs, Schema
from reference.data.rows import Rows
from reference.data.splits import Folds
from reference.scoring.costs import CostModel, Predictions, Prices


class HeldOutCosts(NamedTuple):
    """For each row of the fit. All are NaN where an amount is missing."""

    incurred: Floats
    expected: Floats  # by a cost model and a risk model that did not see the row
    by_model: Floats  # the model's own probability times the cost; NaN if it gives none


def fit_costs(
    prices: Prices, outputs: Outputs, known: Predictions, labels: Ints, weights: Floats, folds: Folds, judged: Bools
) -> tuple[CostModel, HeldOutCosts]:
    def fitted_on(used: Bools) -> CostModel:
        return CostModel.fit(prices, outputs, known.take(used), labels[used], weights[used])

    expected, by_model = np.empty(len(labels)), np.empty(len(labels))
    for rest, held in folds:
        model, asked = fitted_on(judged & rest if (judged & rest).any() else judged), known.take(held)
        expected[held], by_model[held] = model.expected(asked), model.stated(asked)
    incurred = prices.total(known.records, prices.missed(known.predicted, labels))
    return fitted_on(judged), HeldOutCosts(incurred, expected, by_model)


def check_costs(rows: Rows, schema: Schema, options: Options, classes: Collection[str]) -> list[str]:
    """Raises for costs that cannot be used, and returns warnings."""
    if options.costed and options.support_vector_rule:
        raise InputError("The support-vector rule has no threshold to set, and cannot be combined with costs.")
    if unknown := set(options.costed).difference(classes):
        raise InputError(f"A cost names {quoted(min(unknown))}, and no row of the reference has that label.")
    warnings = []
    for name, lacking in zip(schema.amounts, np.isnan(rows.records.amounts).T, strict=True):
        if lacking.all():
            raise InputError(f"{quoted(name)} scales a cost, and no row of the reference has a number from 0 up in it.")
        if lacking.any():
            warnings.append(
                f"In {lacking.sum():,} of {len(rows):,} rows, the amount {quoted(name)} is missing or negative. "
                "Such records are always reviewed."
            )
    return warnings
