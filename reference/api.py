"""`reference.fit`: arrays or a data frame in, a snapshot out."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from reference.core.options import Distance, Options
from reference.fitting.fit import fit_table
from reference.snapshot.snapshot import Snapshot
from reference.tables.outputs import with_columns, with_outputs
from reference.tables.table import as_table


def fit(
    X: Any,
    y: Any,
    *,
    prediction: Any = None,
    probabilities: Any = None,
    classes: Sequence[Any] | None = None,
    confidence: Any = None,
    model_version: str | None = None,
    ids: Any = None,
    group: Any = None,
    weight: Any = None,
    review_rate: float = 0.10,
    max_error: float | None = None,
    max_miss: Mapping[Any, float] | None = None,
    certificate_level: float = 0.95,
    when_uncertified: Literal["review_rate", "review_all"] = "review_rate",
    support_vector_rule: bool = False,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    distance: Distance | None = None,
    drop_noise: bool = False,
    meta_models: bool = False,
    seed: int = 0,
) -> Snapshot:
    """Fit a snapshot on labeled rows: a random sample of traffic that the model was not trained on.

    `X` is a data frame, a mapping of columns or a 2-D array, whose columns are then named x0, x1, ... Give the model's
    outputs as `prediction`, with `probabilities` (columns named by class, or an array and `classes`) or `confidence`.
    Without them the snapshot judges its own surrogate. docs/library.md describes the other arguments.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> snapshot = fit(X, y, ids=range(150))
    >>> verdicts = snapshot.score([[5.0, 3.4, 1.5, 0.2], [6.0, 2.7, 5.0, 1.6], [50.0, 3.4, 1.5, 0.2]])
    >>> verdicts.decision.tolist(), verdicts.prediction[0]
    (['accept', 'review', 'review'], '0')
    """
    table = with_outputs(as_table(X), prediction, probabilities, classes, confidence)
    table = with_columns(table, label=y, id=ids, _group=group, _weight=weight)
    options = Options.of(
        model_version=model_version,
        group=None if group is None else "_group",
        weight=None if weight is None else "_weight",
        review_rate=review_rate,
        max_error=max_error,
        max_miss=max_miss and dict(max_miss),
        certificate_level=certificate_level,
        when_uncertified=when_uncertified,
        support_vector_rule=support_vector_rule,
        ignore=ignore,
        categorical=categorical,
        distance=distance,
        drop_noise=drop_noise,
        meta_models=meta_models,
        seed=seed,
    )
    snapshot, _ = fit_table(table, options)
    for warning in snapshot.manifest.warnings:
        warnings.warn(warning, stacklevel=2)
    return snapshot
