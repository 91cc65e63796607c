"""`reference.fit`: arrays or a data frame in, a snapshot out."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any

from reference.core.errors import InputError
from reference.core.options import Options
from reference.data.tables.outputs import with_columns, with_outputs
from reference.data.tables.table import Table, as_table
from reference.fitting.fit import fit_table
from reference.snapshot.snapshot import Snapshot


def fit(
    X: Any,
    y: Any,
    *,
    prediction: Any = None,
    probabilities: Any = None,
    classes: Sequence[Any] | None = None,
    confidence: Any = None,
    ids: Any = None,
    group: Any = None,
    weight: Any = None,
    training: tuple[Any, Any] | None = None,
    **settings: Any,
) -> Snapshot:
    """Fit a snapshot on labeled rows: a random sample of traffic that the model was not trained on.

    `X` is a data frame, a mapping of columns or a 2-D array, whose columns are then named x0, x1, ... Give the model's
    outputs as `prediction`, with `probabilities` (columns named by class, or an array and `classes`) or `confidence`.
    `probabilities` may also be {"logits": array}, or the answers of a Hugging Face pipeline or a chat API as they came.
    Without them the snapshot judges its own surrogate. `training` is (X, y) of the rows that the model was trained on.
    docs/guides/python.md describes the other arguments.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> snapshot = fit(X, y, ids=range(150))
    >>> verdicts = snapshot.score([[5.0, 3.4, 1.5, 0.2], [6.0, 2.7, 5.0, 1.6], [50.0, 3.4, 1.5, 0.2]])
    >>> verdicts.decision.tolist(), verdicts.prediction[0]
    (['accept', 'review', 'review'], '0')
    """
    _SIGNATURE.bind(X, y, **settings)  # a TypeError for a misspelt name, as from any function
    features = _features(X, y)
    table = with_outputs(features, prediction, probabilities, classes, confidence)
    table = with_columns(table, label=y, id=ids, _group=group, _weight=weight)
    options = Options.of(
        group=None if group is None else "_group", weight=None if weight is None else "_weight", **settings
    )
    snapshot, _ = fit_table(table, options, training=None if training is None else _training_table(training, features))
    for warning in snapshot.manifest.warnings:
        warnings.warn(warning, stacklevel=2)
    return snapshot


def _features(X: Any, y: Any) -> Table:
    """With no X, the model's outputs and the labels are all that there is."""
    return as_table(X if X is not None else {"label": y if hasattr(y, "__array__") else list(y)})


def _training_table(training: tuple[Any, Any], features: Table) -> Table:
    if not isinstance(training, tuple | list) or len(training) != 2:
        raise InputError("training must be a pair, (X, y).")
    return with_columns(as_table(training[0], "training", list(features.columns)), label=training[1])


def _with_settings(signature: inspect.Signature) -> inspect.Signature:
    """With each field of `Options` in place of **settings, so that `help(fit)` lists them. `y` stands for `label`."""
    named = {name: own for name, own in signature.parameters.items() if own.kind is not own.VAR_KEYWORD}
    settings = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
        for name, field in Options.model_fields.items()
        if name not in (*named, "label")
    ]
    return signature.replace(parameters=[*named.values(), *settings])


fit.__signature__ = _SIGNATURE = _with_settings(inspect.signature(fit))  # type: ignore[attr-defined]
