"""The role of each column of a table."""

from dataclasses import dataclass
from typing import Literal

from reference.core import limits
from reference.core.errors import InputError, quoted
from reference.core.options import ColumnNames, Options
from reference.core.schema import Feature, Outputs, Schema
from reference.core.values import as_numbers, is_missing_number
from reference.data.columns.dates import follows_the_clock
from reference.data.columns.hints import id_hint, output_hints
from reference.data.columns.kinds import UNIQUE_TEXT, boolean_spellings, feature_in
from reference.data.logs.files import PROBLEM
from reference.data.settled import Settled, settled
from reference.data.tables.table import Table

_OF_AN_EXPORT = ("label_source", "reviewer", "labeled_at", "label_note", "suspect_features", "digest", "audit")
_OF_LABEL_STUDIO = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")


@dataclass(frozen=True)
class Roles:
    """What a table's columns were taken for."""

    schema: Schema
    columns: dict[str, str]  # every column, with its role in words
    warnings: list[str]


def is_export(table: Table) -> bool:
    """Whether `labels export` wrote it."""
    return {"label_source", "labeled_at"} <= table.columns.keys()


def describe(table: Table, options: Options) -> Roles:
    return roles_of(settled(table, options), options)


def roles_of(reference: Settled, options: Options) -> Roles:
    table, roles, warnings = reference.table, reference.named.roles(), list(reference.warnings)
    given = {"time": [options.time], "ignored": options.ignore, "group": [options.group], "weight": [options.weight]}
    for role, names in given.items():
        for name in filter(None, names):
            roles.setdefault(table.require(name), role)
    for name in options.signals:
        if column := table.find(name) or (None if table.find("context") else table.require(name, "Check --signal.")):
            _check_signal(table, column, roles.get(column, "ignored"))
            roles[column] = "signal"
    if {"annotation_id", "lead_time"} <= table.columns.keys():
        left_out = [column for column in _OF_LABEL_STUDIO if column in table.columns and column not in roles]
        roles |= dict.fromkeys(left_out, "ignored")
        listed = ", ".join(map(quoted, left_out))
        warnings += [f"These columns are Label Studio's own, and are left out: {listed}."] if left_out else []
    if is_export(table):
        roles = {column: "ignored" for column in _OF_AN_EXPORT if column in table.columns} | roles
    positions = [column for column in reference.candidates if column not in roles]
    if outside := [column for column in table.columns if column not in {*roles, *positions}]:
        roles |= dict.fromkeys(outside, "ignored")
        if unread := [column for column in outside if column not in (table.find("context"), PROBLEM)]:
            warnings.append(f'Keys outside of "features" are ignored: {", ".join(map(quoted, unread[:20]))}.')
    _check_width(table, len(positions))
    features = _features(reference, positions, roles, options, warnings)
    roles |= dict.fromkeys(positions, "ignored") | {feature.name: feature.kind for feature in features}
    classes = reference.classes
    warnings += output_hints(table, features, reference.named, classes)
    outputs = _outputs(reference, warnings)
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
    scored = reference.served.classes
    schema = Schema(
        features=tuple(features),
        positions=tuple(positions),
        outputs=outputs,
        classes=tuple(sorted(classes)) if outputs == "probabilities" else (),
        costed=options.costed,
        amounts=tuple(sorted(set(options.cost_scale.values()))),
        signals=tuple(dict.fromkeys(options.signals)),
        booleans={f.name: pair for f in features if (pair := boolean_spellings(table.columns[f.name], f.kind))},
        scored_class=scored[0] if len(scored) == 1 and len(classes) == 2 else None,
        column_names=ColumnNames(**reference.names.model_dump(include=set(ColumnNames.model_fields))),
    )
    return Roles(schema, {column: roles[column] for column in table.columns}, warnings)


def _features(
    reference: Settled, positions: list[str], roles: dict[str, str], options: Options, warnings: list[str]
) -> list[Feature]:
    table = reference.table
    kinds: dict[str, Literal["text", "free_text"]] = {table.require(name): "text" for name in options.categorical}
    for column in map(table.require, options.text):
        if taken := roles.get(column) or (kinds.setdefault(column, "free_text") == "text" and "categorical"):
            raise InputError(f"{quoted(column)} cannot be both free text and {taken}.")
    features = []
    for column in positions:
        found = Feature(name=column, kind=kinds[column]) if column in kinds else feature_in(table, column, warnings)
        if kinds.get(column) == "free_text" and all(map(is_missing_number, table.columns[column])):
            found = "it is empty"
        if isinstance(found, Feature) and found.kind == "number" and len(positions) > 1:
            found = follows_the_clock(as_numbers(table.plain_numbers(column))[0], reference.times) or found
        as_ids = id_hint(table, column, reference.named)
        if isinstance(found, Feature):
            features.append(found)
            warnings += [f"Column {quoted(column)} is read as a feature.{as_ids}"] if as_ids else []
        else:
            remedy = as_ids or (" If it is free text, pass --text." if found == UNIQUE_TEXT else "")
            warnings.append(f"Column {quoted(column)} is ignored: {found}.{remedy}")
    return features


def _check_width(table: Table, width: int) -> None:
    if width > limits.MAX_FEATURES:
        raise InputError(f"{table.name} has {width:,} features; the limit is {limits.MAX_FEATURES:,}.")
    limits.check_rows(table.name, len(table), width)


def _check_signal(table: Table, column: str, role: str) -> None:
    if role not in ("ignored", "signal"):
        raise InputError(f"{quoted(column)} cannot be both a signal and the {role}.")
    for row in as_numbers(table.plain_numbers(column))[1].nonzero()[0][:1].tolist():
        raise InputError(f"{table.place(row, column)}: a signal is a number; got {quoted(table.columns[column][row])}.")


def _outputs(reference: Settled, warnings: list[str]) -> Outputs:
    table, served = reference.table, reference.served
    present = {"prediction"} if served.predictions is not None else set()
    present |= {"confidence"} if served.confidence is not None else set()
    if served.classes:
        if "prediction" not in present and not table.aside:
            warnings.append(
                'There is no "prediction" column, so the most probable class counts as the one served. '
                "If another column holds it, pass --prediction-column."
            )
        return "probabilities"
    if "confidence" in present and "prediction" not in present:
        raise InputError(
            f'{table.name} has "confidence" but no "prediction". Pass --prediction-column, or --ignore confidence.'
        )
    return "confidence" if "confidence" in present else "prediction" if "prediction" in present else "none"
