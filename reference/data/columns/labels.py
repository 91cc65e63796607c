"""The true classes in a column, as the model names them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.values import BOOLEANS, as_name, as_names, as_numbers, as_truth, is_missing_number, objects
from reference.data.batch import Served
from reference.data.tables.table import Table

# Lists as JSON or Python writes them. Several bare numbers are not among them: [0, 10] may be a range.
_LIST_OF_ONE = re.compile(r"""\[\s*(?:'([^']*)'|"([^"]*)"|(-?[\d.]+|true|false))?\s*\]""", re.IGNORECASE)
_LIST_OF_SEVERAL = re.compile(r"""\[\s*(['"]).*\1[,\s]+['"].*\]""", re.DOTALL)


def labels_in(table: Table, column: str, classes: Collection[str]) -> Cells:
    """Each row's label, or None. A list of one is its member, and a boolean is spelled as in `classes`."""
    cells = table.columns[column]
    labels = as_names(cells)
    names = {name: name for name in set(labels.tolist()) if name}
    if any(name.startswith(("[", "(", "{")) and name not in classes for name in names):
        labels = objects([_only_label(table, column, row, cell, classes) for row, cell in enumerate(cells.tolist())])
        names = {name: name for name in set(labels.tolist()) if name}
    names |= spelled_as(names, classes)
    for pair in (pair for pair in BOOLEANS if set(pair) == set(classes)):
        names |= {name: pair[truth] for name in names if (truth := as_truth(name)) is not None}
    return objects(list(map(names.get, labels.tolist())))


def spelled_as(names: Iterable[str], classes: Iterable[str]) -> dict[str, str]:
    """The class that each name is in another case, where only one can be meant. A lone letter may be a class in both.

    >>> spelled_as(["YES", "no", "a", "Us"], ["Yes", "no", "A", "us", "US"])
    {'YES': 'Yes'}
    """
    known = set(classes)
    folds, spellings = Counter(map(str.casefold, known)), {name.casefold(): name for name in known}
    others = (name for name in names if name not in known and len(name) > 1)
    return {name: spellings[name.casefold()] for name in others if folds[name.casefold()] == 1}


def _one_spelling(labels: Cells, named: Collection[str], warnings: list[str]) -> Cells:
    """The model's, or else the most frequent."""
    usual = {name.casefold(): name for name, _ in Counter(filter(None, labels.tolist())).most_common()[::-1]}
    classes = {*named, *(usual[fold] for fold in usual.keys() - map(str.casefold, named))}
    if not (spellings := spelled_as(set(labels.tolist()) - {None}, classes)):
        return labels
    listed = ", ".join(f"{quoted(name)} as {quoted(spellings[name])}" for name in sorted(spellings)[:20])
    warnings.append(f"Labels that differ only in case are one class: {listed}.")
    return objects([spellings.get(name, name) for name in labels.tolist()])


def reconciled(labels: Cells, served: Served, warnings: list[str]) -> tuple[Cells, Cells]:
    """A reference's labels and predictions. A word such as NULL is a class only if the model's outputs name it."""
    predictions = np.full(len(labels), None) if served.predictions is None else as_names(served.predictions)
    if spellings_served := spelled_as(set(predictions.tolist()) - {None}, served.classes):
        predictions = objects([spellings_served.get(name, name) for name in predictions.tolist()])
    labels = _one_spelling(labels, {*served.classes, *predictions.tolist()} - {None}, warnings)
    labeled, predicted = (set(names.tolist()) - {None} for names in (labels, predictions))
    scored = set(served.classes) | (_predicted_with_a_score(predictions, served) if len(served.classes) < 2 else set())
    named = scored | {name for name in predicted if not is_missing_number(name) or (name in labeled and not scored)}
    marks = {name for name in labeled - scored if is_missing_number(name)}
    missing = marks - named if named and len(labeled - (marks - named)) > 1 else set()
    for name in sorted(marks):
        found = f"The label {quoted(name)} of {int((labels == name).sum()):,} rows is read as"
        warnings.append(
            f"{found} missing, since the model's outputs never name it."
            if name in missing
            else f"{found} a class. If it means that there is no label, empty those cells."
        )
    spellings: dict[str | None, str | None] = dict.fromkeys(missing)
    left = labeled - missing
    for pair in (pair for pair in BOOLEANS if named and named <= set(pair) and not left <= set(pair)):
        if None not in (truths := {name: as_truth(name) for name in left}).values():
            spellings |= {name: pair[bool(truth)] for name, truth in truths.items()}
            warnings.append(f"The labels are booleans, and are read as the model's {pair[0]} and {pair[1]}.")
    return (
        objects([spellings.get(name, name) for name in labels.tolist()]),
        objects([name if name in named else None for name in predictions.tolist()]),
    )


def _predicted_with_a_score(predictions: Cells, served: Served) -> set[str]:
    scores = [own for own in (served.confidence, served.probabilities) if own is not None]
    has_score = ~np.isnan(as_numbers(np.column_stack([np.empty((len(predictions), 0)), *scores]))[0]).all(axis=1)
    return set(predictions[has_score].tolist()) - {None}


def _only_label(table: Table, column: str, row: int, cell: Any, classes: Collection[str]) -> str | None:
    if isinstance(cell, str):
        if cell not in classes and (found := _LIST_OF_ONE.fullmatch(cell)):
            return as_name(found[found.lastindex]) if found.lastindex else None
        if cell in classes or not _LIST_OF_SEVERAL.fullmatch(cell):
            return as_name(cell)
    elif not isinstance(cell, list | tuple | np.ndarray | dict | set):
        return as_name(cell)
    elif len(cell) < 2 and not isinstance(cell, dict):
        return _only_label(table, column, row, next(iter(cell), None), classes)
    raise InputError(f"{table.place(row, column)}: {quoted(cell)} is not one label. A record has one true class.")
