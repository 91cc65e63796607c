"""A file of outcomes, as ids, digests, times and the codes of their classes."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from monitor.messages.record import read_digest
from reference.core import Bools, Floats, InputError, Ints, as_id, objects, quoted
from reference.offline import Part, TableFile, Times, is_missing_number, labels_in, member

EVERY_PREDICTION = "all"
_PART_ROWS, _NAMES_LISTED = 200_000, 20
_SCHEMA = pa.schema({"id": pa.string(), "digest": pa.int64(), "time": pa.float64(), "code": pa.int32()})


@dataclass(frozen=True)
class Outcomes:
    """A file, and how to read it. A column's name may be a dotted path into a nested one."""

    file: TableFile
    name: str
    id_column: str = "id"
    label_column: str = "label"
    time_column: str | None = None
    listed: str | None = None  # the class of every row, in place of a column
    others: str | None = None  # the class of the records that it does not list, once they are `after_days` old
    after_days: float = 0
    outcomes_for: tuple[str, ...] = ()  # the predictions after which the listed outcome can happen
    trust_ids: bool = False


class LeftOut(NamedTuple):
    unlabeled: int
    unknown: int
    unknown_names: dict[str, int]


def copy_usable(outcomes: Outcomes, classes: list[str], path: Path) -> LeftOut:
    codes, unknown, lacking = {name: 2 + at for at, name in enumerate(classes)}, Counter[str](), [0, 0]
    times = Times(outcomes.time_column or "")
    with parquet.ParquetWriter(path, _SCHEMA) as writer:
        for whole in outcomes.file.parts(_PART_ROWS):
            part = _with_members(whole, outcomes)
            labels = _labels(part, outcomes, classes)
            coded = np.array([codes.get(name or "", 0) for name in labels], np.int32)
            strange = Counter(labels[row] for row in np.flatnonzero(coded == 0).tolist())
            named = Counter({str(name): count for name, count in strange.items() if not is_missing_number(name)})
            lacking = [lacking[0] + strange.total() - named.total(), lacking[1] + named.total()]
            unknown = Counter(dict((unknown + named).most_common(1_000)))
            seconds: Floats = np.zeros(len(part))
            if outcomes.time_column and len(part):
                seconds = times.read(part, part.columns[part.require(outcomes.time_column, "Check --time.")], coded > 0)
            columns = _ids(part, outcomes, coded > 0), _digests(part), seconds, coded
            writer.write_table(pa.table(list(columns), schema=_SCHEMA).filter(coded > 0))
    return LeftOut(lacking[0], lacking[1], dict(unknown.most_common(_NAMES_LISTED)))


def _with_members(part: Part, outcomes: Outcomes) -> Part:
    columns = dict(part.columns)
    for name in filter(None, (outcomes.id_column, outcomes.label_column, outcomes.time_column)):
        first, *path = name.split(".")
        if path and not part.find(name) and (outer := part.find(first)):
            columns[name] = objects([member(cell, path) for cell in part.columns[outer].tolist()])
            if len(part) and all(cell is None for cell in columns[name]):
                raise InputError(
                    f"{part.name} has nothing at {quoted(name)}. A cell is {quoted(part.columns[outer][0])}."
                )
    return replace(part, columns=columns)


def _labels(part: Part, outcomes: Outcomes, classes: list[str]) -> list[str | None]:
    if outcomes.listed is None:
        advice = "Name it with --label-column, as a dotted path if it is nested, or use --listed."
        return list(labels_in(part, part.require(outcomes.label_column, advice), classes).tolist())
    if column := part.find(outcomes.label_column):
        for row, label in enumerate(labels_in(part, column, classes).tolist()):
            if label != outcomes.listed and label in classes:
                raise InputError(
                    f"{part.place(row, column)} says {quoted(label)}, and --listed would make that "
                    f"{quoted(outcomes.listed)}. Leave --listed out, so that the column counts. Nothing was imported."
                )
    return [outcomes.listed] * len(part)


def _ids(part: Part, outcomes: Outcomes, needed: Bools) -> pa.Array:
    column = part.require(outcomes.id_column, "Name it with --id-column, as a dotted path if it is nested.")
    cells = part.columns[column]
    if cells.dtype.kind in "iu":
        return pa.array(cells).cast(pa.string())
    ids = [cell if type(cell) is str and cell.strip() else as_id(cell) for cell in cells.tolist()]
    if None in ids and len(lacking := np.flatnonzero(needed & [name is None for name in ids])):
        raise InputError(f"{part.place(int(lacking[0]), column)}: a label has no id. Nothing was imported.")
    return pa.array(ids, pa.string())


def _digests(part: Part) -> Ints:
    cells = part.columns["digest"].tolist() if "digest" in part.columns else ()
    return np.fromiter(map(read_digest, cells), np.int64, len(part)) if cells else np.zeros(len(part), np.int64)
