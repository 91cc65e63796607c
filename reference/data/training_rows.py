"""Training rows: labeled rows with none of the model's outputs, and often many more than are worth fitting on."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from reference.core import limits
from reference.core.arrays import Bools, Cells, Floats, Ints
from reference.core.errors import InputError, quoted
from reference.core.options import Options
from reference.core.schema import Schema
from reference.core.values import as_id, as_names, is_missing_number, objects
from reference.data.batch import Batch, Served
from reference.data.columns.labels import labels_in
from reference.data.records import flattened, holds_records
from reference.data.rows import refuse_bad_cells, row_names
from reference.data.tables.files import TableFile, parts_of
from reference.data.tables.table import Table, ThousandsPoints
from reference.data.times import Times
from reference.data.traffic import batch_of, named_in

TRAINING_ID_PREFIX = "training:"
_LEAST_OF_A_CLASS = 100  # rows that a sample keeps, if the class has them
_PART = 10_000  # rows that are converted at a time


class TrainingRows(NamedTuple):
    """A sample of the rows, and the digests of them all."""

    records: Batch
    labels: Cells
    names: Cells
    times: Floats  # NaN without a column of them
    digests: Ints
    warnings: list[str]


def training_rows(
    table: Table | TableFile,
    schema: Schema,
    options: Options,
    classes: Collection[str],
    most: int,
    is_erased: Callable[[str], bool] | None,
) -> TrainingRows:
    """The reference decides the features and their kinds. Any other column but the id and the time is not read.

    A file is read twice, in parts, and only the sample is kept.
    """
    if not schema.features:
        raise InputError("The reference has no feature, so training rows have nothing to teach. Leave them out.")
    limits.check_rows(table.name, len(table), 0, "rows")
    labels, ids = _labels_and_ids(table, schema, options.label, classes)
    if is_erased:
        labels[[bool(name) and is_erased(name) for name in ids.tolist()]] = None
    chosen = _sample(labels, most, options.seed)
    schema = schema.model_copy(update={"outputs": "none", "amounts": (), "signals": ()})
    parts, digests, usable = [], [], labels.astype(bool)
    times, reader = np.full(len(labels), np.nan), Times(options.time or "")
    for part in parts_of(table, _PART):
        records, own = batch_of(part, schema, Served()), slice(part.start, part.start + len(part))
        usable[own] &= ~records.missing(schema).all(axis=1)
        refuse_bad_cells(part, records, schema, usable[own])
        if options.time and (column := part.find(options.time)):
            times[own] = reader.read(part, part.columns[column], usable[own])
        digests.append(content_digests(records)[usable[own]])
        parts.append(records[usable[own] & chosen[own]])
    rows = np.flatnonzero(usable & chosen)
    if len(set(labels[rows])) < 2:
        raise InputError(f"{table.name} needs rows of at least two classes, each with a label and a feature.")
    names = [TRAINING_ID_PREFIX + name[: limits.MAX_NAME_LENGTH] for name in row_names(ids)[rows]]
    warnings = [] if usable.all() else [f"{(~usable).sum():,} training rows with no label or no feature are left out."]
    records = reduce(add, parts)
    if empty := [schema.names[at] for at in np.flatnonzero(records.missing(schema).all(axis=0))]:
        warnings.append(f"These features are empty in the training rows: {', '.join(map(quoted, empty[:20]))}.")
    return TrainingRows(records, labels[rows], objects(names), times[rows], np.sort(np.concatenate(digests)), warnings)


def content_digests(records: Batch) -> Ints:
    """A number for each row's features. They are rounded to 32 bits first, as one of two exports may have been."""
    with np.errstate(over="ignore"):
        rounded = replace(records, numbers=records.numbers.astype(np.float32))
    return np.array([int(content[:16], 16) for content in rounded.contents()], np.uint64)


def _labels_and_ids(
    table: Table | TableFile, schema: Schema, label: str, classes: Collection[str]
) -> tuple[Cells, Cells]:
    labels, ids, points = [], [], {name: ThousandsPoints() for name in schema.numbers}
    for part in parts_of(table, _PART):
        named = named_in(part, schema)
        column = named.label or part.require(label, "Training rows need their true classes, named as in the reference.")
        labels.append(labels_in(part, column, classes))
        ids.append(as_names(part.columns[named.id], as_id) if named.id else np.full(len(part), None))
        flat = flattened(part, schema).table if holds_records(part, schema) else part
        for name in schema.names:
            feature = flat.require(name, "Training rows need every feature of the reference.")
            if name in points:
                points[name].see(flat, feature)
    usable = _usable_labels(np.concatenate(labels), table.name, column, classes)
    for seen in points.values():
        seen.refuse()
    return usable, np.concatenate(ids)


def _usable_labels(labels: Cells, table: str, column: str, classes: Collection[str]) -> Cells:
    # A word such as NULL is a class only if the reference says so.
    names = {name for name in set(labels.tolist()) if name in classes or not is_missing_number(name)}
    if not names:
        raise InputError(f"{table} has no row with a label.")
    if names.isdisjoint(classes):
        raise InputError(
            f"{table}: its labels ({quoted(min(names))}, ...) and the reference's ({quoted(min(classes))}, ...) "
            "have no class in common. Write both the same way."
        )
    if len(names.union(classes)) > limits.MAX_CLASSES or max(map(len, names)) > limits.MAX_NAME_LENGTH:
        raise InputError(
            f"{table}, column {quoted(column)}: with the reference, the limits are {limits.MAX_CLASSES:,} "
            f"classes of {limits.MAX_NAME_LENGTH} characters."
        )
    return objects([name if name in names else None for name in labels.tolist()])


def _sample(labels: Cells, most: int, seed: int) -> Bools:
    """A random sample of the labeled rows, in which no class is lost."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(labels.astype(bool)))
    codes = {name: code for code, name in enumerate(sorted(set(labels[order])))}
    classes = np.array([codes[name] for name in labels[order].tolist()], np.intp)
    by_class = np.argsort(classes, kind="stable")
    place_in_class = np.empty(len(order), np.intp)
    place_in_class[by_class] = np.arange(len(order)) - np.searchsorted(classes[by_class], classes[by_class])
    can_wait = place_in_class >= min(_LEAST_OF_A_CLASS, max(1, most // max(1, len(codes))))
    chosen = np.zeros(len(labels), bool)
    chosen[order[np.argsort(can_wait, kind="stable")[:most]]] = True
    return chosen
