"""The role of each column of a table."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.options import Options
from reference.core.schema import Feature, Outputs, Schema
from reference.core.values import as_names, is_missing_number, objects
from reference.data.batch import Batch, Served, make_batch
from reference.data.column_types import UNIQUE_TEXT, feature_in
from reference.data.model_outputs import object_column, probability_columns, served_in, side_by_side
from reference.tables.table import Table

_LIKE_AN_OUTPUT = re.compile(
    r"(y_?)?pred(icted|ictions?)?([ _]?(class|label))?|prob(as?|s|ability|abilities)?([ _.-].*)?|model[ -]?version",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Roles:
    """What a table's columns were taken for."""

    schema: Schema
    columns: dict[str, str]  # every column, with its role in words
    warnings: list[str]


def describe(table: Table, options: Options) -> Roles:
    roles = {table.require(options.label, "Name the column of true classes with --label."): "label"}
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows.")
    limits.check_rows(table.name, len(table), len(table.columns))
    for ignored in options.ignore:
        if roles.setdefault(table.require(ignored), "ignored") == "label":
            raise InputError(f"{quoted(ignored)} holds the labels, and cannot be ignored.")
    for role in ("id", "model_version", "prediction", "confidence"):
        if column := table.find(role):
            roles.setdefault(column, role)
    for column in filter(None, [*probability_columns(table).values(), object_column(table)]):
        roles.setdefault(column, "probability")
    for role, name in (("group", options.group), ("weight", options.weight)):
        if name:
            roles.setdefault(table.require(name), role)
    kinds: dict[str, Literal["text", "free_text"]] = {table.require(name): "text" for name in options.categorical}
    for column in map(table.require, options.text):
        if taken := roles.get(column) or (kinds.setdefault(column, "free_text") == "text" and "categorical"):
            raise InputError(f"{quoted(column)} cannot be both free text and {taken}.")
    positions = [column for column in table.columns if column not in roles]
    _check_width(table, len(positions))
    features = []
    warnings: list[str] = []
    for column in positions:
        found = Feature(name=column, kind=kinds[column]) if column in kinds else feature_in(table, column, warnings)
        if kinds.get(column) == "free_text" and all(map(is_missing_number, table.columns[column])):
            found = "it is empty"
        if isinstance(found, Feature):
            features.append(found)
            roles[column] = found.kind
            if _LIKE_AN_OUTPUT.fullmatch(column):
                warnings.append(
                    f"Column {quoted(column)} is read as a feature. If it comes from the model, name it prediction, "
                    "confidence, proba_<class> or model_version."
                )
        else:
            remedy = " If it is free text, pass --text." if found == UNIQUE_TEXT else ""
            warnings.append(f"Column {quoted(column)} is ignored: {found}.{remedy}")
            roles[column] = "ignored"
    outputs = _outputs(table, roles, warnings)
    # Records in the stream's own layout do have features, and must not pass for a table that has none.
    if not features and (outputs not in ("confidence", "probabilities") or table.find("features") in positions):
        raise InputError(f"{table.name} has no usable feature column. {' '.join(warnings)}".strip())
    if not features:
        warnings.append(
            "There is no feature, so the risk is the model's confidence, calibrated, and no record is unfamiliar."
        )
    for name in options.cost_scale.values():
        if (column := table.find(name)) and (column != name or roles[column] not in ("number", "ignored")):
            raise InputError(f"{quoted(name)} scales a cost, so it must be the exact name of a column of numbers.")
    _check_width(table, sum(feature.width for feature in features))
    schema = Schema(
        features=tuple(features),
        positions=tuple(positions),
        outputs=outputs,
        classes=_classes(table, roles) if outputs == "probabilities" else (),
        costed=options.costed,
        amounts=tuple(sorted(set(options.cost_scale.values()))),
    )
    return Roles(schema, {column: roles[column] for column in table.columns}, warnings)


def batch_of(table: Table, schema: Schema, served: Served | None = None) -> Batch:
    """The table's rows as records. The model's outputs come from its columns, unless `served` gives them."""
    advice = "It needs every feature of the reference; leave cells empty where values are missing."
    columns = [table.require(name, advice) for name in schema.names]
    numbers = side_by_side([table.plain_numbers(column) for column in columns[: len(schema.numbers)]], len(table))
    others = np.empty((len(table), len(columns) - len(schema.numbers)), object)
    for at, column in enumerate(columns[len(schema.numbers) :]):
        others[:, at] = table.columns[column]
    context = {name: _amounts(table, name) for name in schema.amounts}
    return make_batch(schema, numbers, others, served or served_in(table), context=context)


def _amounts(table: Table, name: str) -> Cells:
    """A column, or a key of the objects in a column `context`."""
    if not table.find(name) and (column := table.find("context")):
        return objects([cell.get(name) if isinstance(cell, dict) else None for cell in table.columns[column]])
    return table.plain_numbers(table.require(name, "It scales a cost."))


def _classes(table: Table, roles: dict[str, str]) -> tuple[str, ...]:
    """Every class that a label, a prediction or a probability names."""
    read = replace(
        table, columns={column: table.columns[column] for column, role in roles.items() if role != "ignored"}
    )
    columns = [column for column, role in roles.items() if role in ("label", "prediction")]
    names = {name for column in columns for name in as_names(table.columns[column]).tolist() if name}
    return tuple(sorted(names.union(served_in(read).classes)))


def _check_width(table: Table, width: int) -> None:
    if width > limits.MAX_FEATURES:
        raise InputError(f"{table.name} has {width:,} features; the limit is {limits.MAX_FEATURES:,}.")
    limits.check_rows(table.name, len(table), width)


def _outputs(table: Table, roles: dict[str, str], warnings: list[str]) -> Outputs:
    present = set(roles.values())
    if "probability" in present:
        if "prediction" not in present:
            warnings.append('There is no "prediction" column, so the most probable class counts as the one served.')
        return "probabilities"
    if "confidence" in present and "prediction" not in present:
        raise InputError(f'{table.name} has "confidence" but no "prediction". Add it, or pass --ignore confidence.')
    return "confidence" if "confidence" in present else "prediction" if "prediction" in present else "none"
