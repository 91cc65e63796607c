"""Arguments of the Python API, as the columns that a reference file would have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reference.core.errors import InputError
from reference.core.values import objects
from reference.tables.table import Table, as_column, as_table


def with_columns(table: Table, **columns: Any) -> Table:
    """The table with these columns added. None adds nothing."""
    added = {}
    for name, values in columns.items():
        if values is None:
            continue
        cells = np.asarray(values, dtype=object) if isinstance(values, list | tuple | range) else values
        if np.ndim(cells) != 1 or len(cells) != len(table):
            raise InputError(
                f"{name} must have one value for each of the {len(table)} rows; its shape is {np.shape(cells)}."
            )
        added[table.find(name) or name] = as_column(cells)
    return replace(table, columns=table.columns | added)


def with_outputs(
    table: Table, prediction: Any, probabilities: Any, classes: Sequence[Any] | None, confidence: Any
) -> Table:
    shares: dict[str, Any] = {}
    is_unnamed = not (isinstance(probabilities, Mapping) or hasattr(probabilities, "columns"))
    if probabilities is not None and is_unnamed and _has_objects(probabilities):
        shares = {"probabilities": objects(list(probabilities))}
    elif classes is not None and len(classes) in (1, 2) and is_unnamed and np.ndim(probabilities) == 1:
        shares = {f"proba_{list(classes)[-1]}": probabilities}  # one score is the last class's, as in scikit-learn
    elif probabilities is not None:
        if classes is None and is_unnamed:
            raise InputError("probabilities is an array, so pass classes=model.classes_ to name its columns.")
        if (
            classes is not None
            and not hasattr(probabilities, "keys")
            and np.shape(probabilities)[1:] != (len(classes),)
        ):
            raise InputError(f"probabilities has the shape {np.shape(probabilities)}, for {len(classes)} classes.")
        named = as_table(probabilities, "probabilities", None if classes is None else [str(name) for name in classes])
        shares = {f"proba_{name}": cells for name, cells in named.columns.items()}
    return with_columns(table, prediction=prediction, confidence=confidence, **shares)


def _has_objects(values: Any) -> bool:
    return isinstance(values, Iterable) and any(isinstance(value, dict) for value in values)
