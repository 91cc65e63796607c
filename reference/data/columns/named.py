"""Which columns of a table hold the label, the id, the model's version and the model's outputs."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from reference.core.errors import InputError, quoted
from reference.core.options import ColumnNames
from reference.core.values import as_name, as_numbers, is_missing_number, objects
from reference.data.answers import is_structured
from reference.data.nested import as_object, as_vector, first_value
from reference.data.tables.table import Table

PREFIX, PACKED = "proba_", "probabilities"
_FIELDS = {  # each role, which is also its column's usual name, with the option that names another
    "label": "label",
    "id": "id_column",
    "model_version": "version_column",
    "prediction": "prediction_column",
    "confidence": "confidence_column",
}


class Named(NamedTuple):
    label: str | None
    id: str | None
    model_version: str | None
    prediction: str | None
    confidence: str | None
    packed: str | None  # every probability in one column: an object by class, a lone number, or a whole answer
    by_class: dict[str, str]  # or a column for each class

    def roles(self) -> dict[str, str]:
        own = {getattr(self, role): role for role in _FIELDS} | {self.packed: "probability"}
        return {column: role for column, role in own.items() if column} | dict.fromkeys(
            self.by_class.values(), "probability"
        )

    def renamed(self, names: Mapping[str, str]) -> "Named":
        single: Any = (column and names.get(column, column) for column in self[:-1])
        return Named._make([*single, {name: names.get(own, own) for name, own in self.by_class.items()}])


def named_columns(table: Table, names: ColumnNames, taken: Collection[str | None] = ()) -> Named:
    """Where the table lacks a column that `names` gives, the usual name counts, unless that column is `taken`."""
    found = {role: table.given.get(role) or _other_name(table, names, role) for role in _FIELDS}
    by_class = {}
    if not any(argument.startswith("proba") for argument in table.given):
        if names.probability_prefix:
            by_class = _with_prefix(
                table, names.probability_prefix, {*found.values(), *taken, *map(table.find, _FIELDS)}
            )
        by_class |= {name: column for name, own in names.probability_columns.items() if (column := table.find(own))}
    used = {*taken, *found.values(), *by_class.values()}
    for role in _FIELDS:
        if not found[role] and (column := table.find(role)) not in used:
            found[role] = column
    if names.answer_column and not by_class and (packed := table.given.get(PACKED) or table.find(names.answer_column)):
        return Named(**found, packed=packed, by_class={})
    by_class, packed = by_class or _with_prefix(table, PREFIX, used), table.given.get(PACKED) or table.find(PACKED)
    if by_class or packed in used or not (packed and _holds_probabilities(table, packed)):
        packed = None
    return Named(**found, packed=packed, by_class=by_class)


def require_named(table: Table, names: ColumnNames) -> None:
    """Refuses a name that the user gave and the table lacks, or that is given to two roles."""
    flags: dict[str, str] = {}
    wanted = [
        (field, name)
        for field in (*_FIELDS.values(), "answer_column")
        if (name := getattr(names, field)) not in (None, field)
    ]
    for field, name in (*wanted, *(("probability_column", name) for name in names.probability_columns.values())):
        flag = f"--{field.replace('_', '-')}"
        if (other := flags.setdefault(table.require(name, f"Check {flag}."), flag)) != flag:
            raise InputError(f"{other} and {flag} both name {quoted(name)}.")
    if (prefix := names.probability_prefix) and not _with_prefix(table, prefix, flags):
        raise InputError(f"{table.name} has no column that starts with {quoted(prefix)}. Check --probability-prefix.")


def overridden(kept: ColumnNames, given: ColumnNames) -> ColumnNames:
    """The names that a snapshot has kept, but for those that are `given` now."""
    changes = {name: value for name in given.model_fields_set if (value := getattr(given, name))}
    if changes.keys() & (probabilities := {"probability_columns", "probability_prefix", "answer_column"}):
        changes |= {name: getattr(given, name) for name in probabilities}
    return kept.model_copy(update=changes)


def lone_number(cell: Any) -> Any:
    """The number in a cell that holds one, perhaps in a list; otherwise None."""
    if (vector := as_vector(cell)) is not None:
        cell = vector[0] if len(vector) == 1 else None
    is_number = not (is_missing_number(cell) or isinstance(cell, bool) or as_numbers(objects([cell]))[1][0])
    return cell if is_number else None


def _other_name(table: Table, names: ColumnNames, role: str) -> str | None:
    name = getattr(names, _FIELDS[role])
    return None if name is None or name == role == "label" else table.find(name)


def _with_prefix(table: Table, prefix: str, used: Collection[str | None]) -> dict[str, str]:
    found: dict[str, str] = {}
    for column in table.columns:
        if (
            column.lower().startswith(prefix.lower())
            and column not in used
            and (name := as_name(column[len(prefix) :]))
        ):
            if name in found:
                raise InputError(f"{table.name}: {quoted(found[name])} and {quoted(column)} name the same class.")
            found[name] = column
    return dict(sorted(found.items()))


def _holds_probabilities(table: Table, column: str) -> bool:
    cells = table.plain_numbers(column)
    return lone_number(first_value(cells)) is not None or any(
        isinstance(own, dict) or is_structured(own) for own in map(as_object, cells)
    )
