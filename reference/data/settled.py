"""A reference with its labels, ids and outputs found, and written one way, before anything else is made of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells, Floats
from reference.core.errors import InputError, quoted
from reference.core.options import ColumnNames, Options
from reference.core.schema import positive_class
from reference.core.values import NO_CLASS, as_id, as_names, as_numbers, is_missing_number
from reference.data.batch import Served
from reference.data.columns.labels import labels_in, reconciled
from reference.data.columns.model_outputs import served_in
from reference.data.columns.named import Named, named_columns, require_named
from reference.data.columns.usual_names import with_usual_names
from reference.data.logs.files import PROBLEM
from reference.data.records import flattened, holds_records
from reference.data.tables.table import Table
from reference.data.times import times_in


class Settled(NamedTuple):
    table: Table  # with a column for each feature
    named: Named
    names: ColumnNames  # the user's, and those that were recognised
    candidates: list[str]  # the columns that may be features
    labels: Cells
    ids: Cells
    served: Served
    times: Floats  # NaN without a column of them
    warnings: list[str]

    @property
    def classes(self) -> set[str]:
        """Every class that a label, a prediction or a probability names."""
        predictions = () if self.served.predictions is None else as_names(self.served.predictions).tolist()
        return {*self.labels.tolist(), *predictions, *self.served.classes} - {None, NO_CLASS}


def settled(table: Table, options: Options) -> Settled:
    table = _without_repeated_arguments(table)
    label = table.given.get("label") or table.require(options.label, "Name the column of true classes with --label.")
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows.")
    limits.check_rows(table.name, len(table), len(table.columns))
    if label in (ignored := set(map(table.find, options.ignore))):
        raise InputError(f"{quoted(label)} holds the labels, and cannot be ignored.")
    require_named(table, options)
    warnings: list[str] = []
    if PROBLEM in table.aside:
        problems = list(filter(None, table.columns[PROBLEM].tolist()))
        warnings.append(f"{len(problems):,} messages cannot be read, and are left out. In the first, {problems[0]}.")
    names = with_usual_names(table, options, named_columns(table, options, ignored), warnings)
    named, candidates = named_columns(table, names, ignored), [one for one in table.columns if one not in table.aside]
    if named.label != label:
        raise InputError(f"{quoted(label)} holds the labels, and can have no other role.")
    if holds_records(table) and table.find("features") not in {*ignored, *named.roles()}:
        table, candidates, renamed = flattened(table)
        named, label = named.renamed(renamed), renamed.get(label, label)

    predicted = set(as_names(table.columns[named.prediction]).tolist()) - {None} if named.prediction else set()
    labels = labels_in(table, label, {name for name in predicted if name.startswith("[")})
    words = {name for name in {*labels.tolist(), *predicted} if not is_missing_number(name)} - {NO_CLASS}
    served = served_in(table, named, words, positive_class(words) or positive_class(words & predicted))
    if named.packed and not (served.classes or names.answer_column):  # bare numbers, and nothing says of which class
        named = named._replace(packed=None)
    labels, predictions = reconciled(labels, served, warnings)
    if served.predictions is not None:
        served = served._replace(predictions=np.where(predictions.astype(bool), served.predictions, predictions))
    ids = as_names(table.columns[named.id], _as_given_id) if named.id else np.full(len(table), None)
    if named.id and any(isinstance(cell, float) and abs(cell) > 2**53 for cell in table.columns[named.id].tolist()):
        warnings.append(
            f"The ids in {quoted(named.id)} are floats, and have lost their last digits. Save them as text."
        )
    times = times_in(table, options.time, labels.astype(bool))
    return Settled(table, named, names, candidates, labels, ids, served, times, warnings)


def _as_given_id(cell: object) -> str | None:
    """Rows whose id is NULL would otherwise all count as one."""
    return None if is_missing_number(cell) else as_id(cell)


def _without_repeated_arguments(table: Table) -> Table:
    """A column of X that is only called like an argument is a feature. One that says the same must not be."""
    repeats = {
        column
        for role, own in table.given.items()
        for column in table.columns
        if column != own
        and column.casefold() == role
        and _says_the_same(role, table.columns[column], table.columns[own])
    }
    return replace(table, columns={name: cells for name, cells in table.columns.items() if name not in repeats})


def _says_the_same(role: str, first: Cells, second: Cells) -> bool:
    """Classes do if each value of one stands for one value of the other, as yes and no do for 1 and 0."""
    if role == "confidence":
        return np.allclose(as_numbers(first)[0], as_numbers(second)[0], atol=0.005, equal_nan=True)
    pairs = {pair for pair in zip(as_names(first).tolist(), as_names(second).tolist(), strict=True) if None not in pair}
    return len(pairs) == len({own for own, _ in pairs}) == len({own for _, own in pairs})
