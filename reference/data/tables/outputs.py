"""Arguments of the Python API, as the columns that a reference file would have."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from reference.core.errors import InputError, quoted
from reference.core.values import as_name, as_numbers, objects
from reference.data.answers import Scale, as_probabilities, is_structured
from reference.data.tables.cells import as_column, is_arrow
from reference.data.tables.table import Table, as_table

_SCALED = ("logits", "logprobs")


def with_columns(table: Table, **arguments: Any) -> Table:
    """The table with these columns added. None adds nothing."""
    columns, given = dict(table.columns), dict(table.given)
    for name, values in arguments.items():
        if values is None:
            continue
        cells = np.asarray(values, dtype=object) if isinstance(values, list | tuple | range) else values
        if (shape := (len(cells),) if is_arrow(cells) else np.shape(cells)) != (len(table),):
            raise InputError(f"{name} must have one value for each of the {len(table)} rows; its shape is {shape}.")
        column = (name.startswith("proba_") and table.find(name)) or name
        if column == "label" and column in columns:  # it may be a feature; see `settled`
            column = "label (the argument)"
        columns[column], given[name] = as_column(cells), column
    return replace(table, columns=columns, given=given)


def with_outputs(
    table: Table, prediction: Any, probabilities: Any, classes: Sequence[Any] | None, confidence: Any
) -> Table:
    shares = {} if probabilities is None else _shares(probabilities, None if classes is None else list(classes))
    return with_columns(table, prediction=prediction, confidence=confidence, **shares)


def _shares(probabilities: Any, classes: list[Any] | None) -> dict[str, Any]:
    if isinstance(probabilities, Mapping) and len(probabilities) == 1 and (key := next(iter(probabilities))) in _SCALED:
        return _rescaled(_shares(probabilities[key], classes), key)
    if isinstance(probabilities, Mapping) or hasattr(probabilities, "columns"):
        named = as_table(probabilities, "probabilities").columns
        if classes is None or _named_by_class(list(named), classes):
            return {f"proba_{name}": cells for name, cells in named.items()}
        probabilities = np.column_stack(list(named.values()))
    elif isinstance(probabilities, Iterable) and any(
        isinstance(value, dict) or is_structured(value) for value in probabilities
    ):
        return {"probabilities": objects(list(probabilities))}
    if classes is None:
        raise InputError("probabilities is an array, so pass classes=model.classes_ to name its columns.")
    shape = np.shape(probabilities)
    if (
        len(classes) in (1, 2) and shape and shape[1:] in ((), (1,))
    ):  # one score is the last class's, as in scikit-learn
        return {f"proba_{classes[-1]}": np.ravel(probabilities) if shape[1:] else probabilities}
    if shape[1:] != (len(classes),):
        raise InputError(f"probabilities has the shape {shape}, for {len(classes)} classes.")
    named = as_table(probabilities, "probabilities", [str(name) for name in classes]).columns
    return {f"proba_{name}": cells for name, cells in named.items()}


def _rescaled(columns: dict[str, Any], scale: Scale) -> dict[str, Any]:
    if "probabilities" in columns:
        return {"probabilities": objects([{scale: cell} for cell in columns["probabilities"]])}
    numbers, unreadable = as_numbers(np.column_stack(list(map(as_column, columns.values()))))
    if unreadable.any():
        raise InputError(
            f"probabilities: {scale} must be numbers, and row {np.argwhere(unreadable)[0, 0] + 1} has other values."
        )
    return dict(zip(columns, as_probabilities(numbers, scale).T, strict=True))


def _named_by_class(columns: list[str], classes: list[Any]) -> bool:
    """False if the columns are only numbered, as a frame numbers an array's, so that `classes` gives their order."""
    own, names = list(map(as_name, columns)), list(map(as_name, classes))
    is_numbered = [re.sub(r"^[^\d-]*", "", column) for column in columns] == list(map(str, range(len(columns))))
    if own == names or (set(own) <= set(names) and not is_numbered):
        return True
    if is_numbered and set(own) != set(names):
        return False
    raise InputError(
        f"probabilities has the columns {quoted(', '.join(columns))}, and classes is "
        f"{quoted(', '.join(map(str, classes)))}. Pass an array with classes, or columns named by class without it."
    )
