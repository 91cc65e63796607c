"""The role of each column of a table."""

import re
from dataclasses import dataclass

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.options import Options
from reference.core.schema import Feature, Outputs, Schema
from reference.core.values import as_name, as_names
from reference.data.batch import Batch, Served, make_batch
from reference.data.column_types import feature_in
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


def probability_columns(table: Table) -> dict[str, str]:
    """Each class that has a proba_<class> column, with that column."""
    found: dict[str, str] = {}
    for column in table.columns:
        if column.lower().startswith("proba_") and (name := as_name(column[len("proba_") :])):
            if name in found:
                raise InputError(f"{table.name}: {quoted(found[name])} and {quoted(column)} name the same class.")
            found[name] = column
    return dict(sorted(found.items()))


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
    for column in probability_columns(table).values():
        roles.setdefault(column, "probability")
    for role, name in (("group", options.group), ("weight", options.weight)):
        if name:
            roles.setdefault(table.require(name), role)
    categorical = {table.require(name) for name in options.categorical}
    positions = [column for column in table.columns if column not in roles]
    _check_width(table, len(positions))
    features = []
    warnings: list[str] = []
    for column in positions:
        found = Feature(name=column, kind="text") if column in categorical else feature_in(table, column, warnings)
        if isinstance(found, Feature):
            features.append(found)
            roles[column] = found.kind
            if _LIKE_AN_OUTPUT.fullmatch(column):
                warnings.append(
                    f"Column {quoted(column)} is read as a feature. If it comes from the model, name it prediction, "
                    "confidence, proba_<class> or model_version."
                )
        else:
            warnings.append(f"Column {quoted(column)} is ignored: {found}.")
            roles[column] = "ignored"
    if not features:
        raise InputError(f"{table.name} has no usable feature column. {' '.join(warnings)}".strip())
    _check_width(table, sum(feature.width for feature in features))
    schema = Schema(features=tuple(features), positions=tuple(positions), outputs=_outputs(table, roles, warnings))
    return Roles(schema, {column: roles[column] for column in table.columns}, warnings)


def batch_of(table: Table, schema: Schema, served: Served | None = None) -> Batch:
    """The table's rows as records. The model's outputs come from its columns, unless `served` gives them."""
    advice = "It needs every feature of the reference; leave cells empty where values are missing."
    columns = [table.require(name, advice) for name in schema.names]
    numbers = _side_by_side([table.plain_numbers(column) for column in columns[: len(schema.numbers)]], len(table))
    others = np.empty((len(table), len(columns) - len(schema.numbers)), object)
    for at, column in enumerate(columns[len(schema.numbers) :]):
        others[:, at] = table.columns[column]
    return make_batch(schema, numbers, others, served or _served(table))


def _check_width(table: Table, width: int) -> None:
    if width > limits.MAX_FEATURES:
        raise InputError(f"{table.name} has {width:,} features; the limit is {limits.MAX_FEATURES:,}.")
    limits.check_rows(table.name, len(table), width)


def _served(table: Table) -> Served:
    prediction, confidence, classes = table.find("prediction"), table.find("confidence"), probability_columns(table)
    names = list(classes)
    if prediction and classes:
        names = _as_predicted(names, set(as_names(table.columns[prediction]).tolist()) - {None})
    return Served(
        table.columns[prediction] if prediction else None,
        table.plain_numbers(confidence) if confidence else None,
        _side_by_side([table.plain_numbers(column) for column in classes.values()], len(table)),
        names,
    )


def _as_predicted(classes: list[str], predicted: set[str]) -> list[str]:
    """Databases change the case of a header, so PROBA_YES is the column of "yes" where nothing else can be meant."""
    folded = [name.casefold() for name in classes]
    spellings = {name.casefold(): name for name in predicted}
    if len(set(folded)) < len(classes) or len(spellings) < len(predicted):
        return classes
    return [spellings.get(fold, name) for fold, name in zip(folded, classes, strict=True)]


def _side_by_side(columns: list[Cells], rows: int) -> Cells:
    return np.column_stack(columns) if columns else np.empty((rows, 0))


def _outputs(table: Table, roles: dict[str, str], warnings: list[str]) -> Outputs:
    present = set(roles.values())
    if "probability" in present:
        if "prediction" not in present:
            warnings.append('There is no "prediction" column, so the most probable class counts as the one served.')
        return "probabilities"
    if "confidence" in present and "prediction" not in present:
        raise InputError(f'{table.name} has "confidence" but no "prediction". Add it, or pass --ignore confidence.')
    return "confidence" if "confidence" in present else "prediction" if "prediction" in present else "none"
