"""The labeled rows of a reference, checked and ready to fit."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from reference.core import limits
from reference.core.arrays import Bools, Cells, Floats, Ints
from reference.core.errors import InputError, quoted
from reference.core.options import Options
from reference.core.schema import Schema
from reference.core.values import as_name, as_names, as_numbers, as_truth, as_version, objects
from reference.data.batch import Batch
from reference.data.columns.hints import confidence_hints
from reference.data.columns.kinds import decimal_advice
from reference.data.roles import Roles, is_export, roles_of
from reference.data.settled import settled
from reference.data.tables.table import Table
from reference.data.traffic import batch_of

ROW_ID_PREFIX = "row:"
_ROWS_OF_A_TABLE = 20  # different ones, which are hardly all repeated equally often by chance
_LEAST_AUDITS = 30
NEVER_LABELED = "No row is labeled with these predicted classes, so they are always reviewed"


@dataclass(frozen=True)
class Rows:
    records: Batch
    labels: Cells
    ids: Cells  # None where the reference gave none
    names: Cells  # the id, else the row number
    groups: Cells
    versions: Cells  # of the model whose outputs the row holds
    weights: Floats
    sampled: Bools  # drawn at random from traffic. Only these set thresholds.
    times: Floats  # when the row was seen, in seconds since the epoch; NaN if unknown
    certifies: Bools  # sampled, and no reviewer chose whether to label it

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Rows":
        return Rows(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: "Rows") -> "Rows":
        columns = (np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)[1:])
        return Rows(self.records + other.records, *columns)

    def with_version(self, version: str | None) -> "Rows":
        return replace(self, versions=np.full(len(self), version, dtype=object))

    def contents(self) -> list[str]:
        """A digest of each row's features. Where there are none, no row is taken for a copy of another."""
        records = self.records
        return records.contents() if records.numbers.size or records.texts.size else list(self.names)

    def coded(self) -> tuple[list[str], Ints]:
        """The classes in order, and each row's place among them."""
        classes, codes = np.unique(self.labels.astype(str), return_inverse=True)
        return classes.tolist(), codes


def row_names(ids: Cells) -> Cells:
    return objects([name or f"{ROW_ID_PREFIX}{row}" for row, name in enumerate(ids.tolist(), start=1)])


def labeled_rows(table: Table, options: Options) -> tuple[Rows, Roles]:
    """Every row that has a label. What was left out, or looks wrong, is added to the warnings."""
    reference = settled(table, options)
    table, named, roles = reference.table, reference.named, roles_of(reference, options)
    labels, ids = _short(table, named.label, reference.labels), _short(table, named.id, reference.ids)
    sampled = _sampled(table)
    rows = Rows(
        # A row without the model's outputs still serves as a neighbour.
        records=batch_of(table, roles.schema.model_copy(update={"outputs": "none"}), reference.served),
        labels=labels,
        ids=ids,
        names=row_names(ids),
        groups=_names(table, options.group and table.require(options.group)),
        versions=_names(table, named.model_version, as_version),
        weights=_weights(table, table.require(options.weight)) if options.weight else np.ones(len(table)),
        sampled=sampled,
        times=reference.times,
        certifies=sampled,
    )
    labeled, blank = labels.astype(bool), rows.records.missing(roles.schema).all(axis=1)
    blank &= bool(roles.schema.features)
    refuse_bad_cells(table, rows.records, roles.schema, labeled & ~blank)
    for left_out, reason in ((~labeled, "no label"), (labeled & blank, "no feature")):
        if left_out.any():
            roles.warnings.append(f"{left_out.sum():,} rows with {reason} are left out.")
    rows = rows[labeled & ~blank]
    _check_classes(table.name, rows, roles.warnings)
    rows = _told_apart(rows, roles.warnings)
    if not rows.sampled.all():
        _check_audits(table.name, int(rows.sampled.sum()), roles.warnings)
    if named.confidence and roles.schema.outputs == "confidence":
        roles.warnings.extend(
            confidence_hints(named.confidence, rows.records.predictions, rows.records.confidence, rows.labels)
        )
    return rows, roles


def without_copies(rows: Rows, version: str | None = None) -> tuple[Rows, list[str]]:
    """One row for each id (the last). Rows without an id keep their frequency, but a repeated table counts once.

    An id may come once for each model version. Then the row of `version` is preferred, and takes the place of the
    id's first row and the label of its last, so that every version gets the same ids and labels in the same order.
    """
    records = rows.records
    contents = zip(rows.contents(), rows.labels, records.predictions, records.confidence.astype(str), strict=True)
    copies: dict[object, list[int]] = {}
    for row, (name, content) in enumerate(zip(rows.ids, contents, strict=True)):
        copies.setdefault(name or content, []).append(row)
    if len(copies) == len(rows):
        return rows, []
    kept, dropped = [], 0  # of each id or content: its place, its row, and the row that gives its label
    counts = [len(same) for same in copies.values() if not rows.ids[same[0]]]
    times = math.gcd(*counts) if len(counts) >= _ROWS_OF_A_TABLE else 1
    for same in copies.values():
        if not rows.ids[same[0]]:
            kept += [(row, row, row) for row in same[: len(same) // times]]
            dropped += len(same) - len(same) // times
            continue
        last, by_version = same[-1], {rows.versions[row]: row for row in same}
        kept.append(
            (same[0] if len(by_version) > 1 else last, by_version.get(version, last) if version else last, last)
        )
        dropped += len(same) - sum(rows.labels[row] == rows.labels[last] for row in by_version.values())
    _, chosen, labeled = np.array(sorted(kept)).T
    if times == 1:
        warning = f"{dropped:,} rows repeat a record, and count once."
    else:
        warning = f"Every row is there {times:,} times over, so {dropped:,} identical rows count once."
    return replace(rows[chosen], labels=rows.labels[labeled]), [warning] if dropped else []


def _sampled(table: Table) -> Bools:
    """Most rows of an export were picked for being hard."""
    if not is_export(table):
        return np.ones(len(table), bool)
    advice = "It is an export of labels, of which only the audits are a random sample. Export it again."
    return np.array([bool(as_truth(cell)) for cell in table.columns[table.require("audit", advice)].tolist()], bool)


def _check_audits(name: str, count: int, warnings: list[str]) -> None:
    if count < _LEAST_AUDITS:
        raise InputError(
            f"{name} is an export of labels with {count} audits. Its other records were picked for being hard, so it "
            f"takes {_LEAST_AUDITS} audits to say how often the model errs."
        )
    warnings.append(f"This is an export of labels, so only its {count:,} audits set the threshold and the figures.")


def _told_apart(rows: Rows, warnings: list[str]) -> Rows:
    """An id may repeat, as a customer's does. Rows that differ in their features are different records.

    A further version of the model may have been sent other values, so each version is looked at by itself.
    """
    if len(set(rows.ids.tolist()) - {None}) == np.count_nonzero(rows.ids.astype(bool)):
        return rows
    ids, seen = rows.ids.copy(), dict[tuple[str, str | None], dict[str, str]]()
    has_features = rows.records.numbers.size or rows.records.texts.size
    contents = rows.contents() if has_features else rows.records.confidence.astype(str)
    for row, (name, version, content) in enumerate(zip(rows.ids, rows.versions, contents, strict=True)):
        if name:
            known = seen.setdefault((name, version), {})
            ids[row] = known.setdefault(content, f"{name}#{len(known):016x}" if known else name)
    if further := int(np.count_nonzero(ids != rows.ids)):
        warnings.append(f"{further:,} rows repeat an id with other features, and count as records of their own.")
    return replace(rows, ids=ids, names=np.where(ids.astype(bool), ids, rows.names))


def _names(table: Table, column: str | None, convert: Callable[[Any], str | None] = as_name) -> Cells:
    return _short(table, column, as_names(table.columns[column], convert)) if column else np.full(len(table), None)


def _short(table: Table, column: str | None, names: Cells) -> Cells:
    for row, name in enumerate(names.tolist()):
        if name and len(name) > limits.MAX_NAME_LENGTH:
            raise InputError(f"{table.place(row, column)}: longer than {limits.MAX_NAME_LENGTH} characters.")
    return names


def _weights(table: Table, column: str) -> Floats:
    weights, _ = as_numbers(table.plain_numbers(column))
    if (bad := ~(np.isfinite(weights) & (weights > 0))).any():
        row = int(bad.argmax())
        raise InputError(f"{table.place(row, column)}: {quoted(table.columns[column][row])} is not a positive number.")
    return weights


def refuse_bad_cells(table: Table, records: Batch, schema: Schema, used: Bools) -> None:
    for row in np.flatnonzero(used & ~records.valid)[:1].tolist():
        raise InputError(f"{table.place(row)}: {records.errors[row]}.{decimal_advice(records.errors[row])}")
    for row, at in np.argwhere(np.isinf(records.numbers[:, : len(schema.numbers)]) & used[:, None])[:1].tolist():
        raise InputError(f"{table.place(row, schema.numbers[at])}: infinity is not usable. Empty the cell.")


def _check_classes(name: str, rows: Rows, warnings: list[str]) -> None:
    counts = Counter(rows.labels.tolist())
    if not counts:
        raise InputError(f"{name} has no row with a label.")
    if len(counts) == 1:
        raise InputError(f"{name} has only one class, {quoted(rows.labels[0])}. It needs at least two.")
    if len(counts) > limits.MAX_CLASSES:
        raise InputError(f"{name} has {len(counts):,} classes; the limit is {limits.MAX_CLASSES:,}. Check --label.")
    predicted = set(rows.records.predictions.tolist()) - {None}
    if predicted and not predicted & set(counts):
        raise InputError(
            f"{name}: the predictions ({quoted(min(predicted))}, ...) and the labels ({quoted(min(counts))}, ...) "
            "have no class in common. Write both the same way."
        )
    for doubtful, warning in (
        ([c for c in counts if counts[c] < 5], "Rare classes, with under 5 rows, get unreliable scores"),
        (list(predicted - set(counts)), NEVER_LABELED),
    ):
        if doubtful:
            warnings.append(f"{warning}: {', '.join(map(quoted, sorted(doubtful)[:20]))}.")
