"""The role of each column of a table."""

import re
from dataclasses import dataclass

import numpy as np

from reference import limits
from reference.arrays import Cells
from reference.batch import Batch, Served, as_vector, make_batch
from reference.cells import as_name, as_numbers, is_missing_number
from reference.errors import InputError, quoted
from reference.options import Options
from reference.schema import Feature, Outputs, Schema
from reference.tables import Table

_INDEX_NAME = re.compile(r"Unnamed: \d+|__index_level_\d+__")
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE)
_DRESSED_NUMBER = re.compile(r"[(+\-−'$€£¥ ]*\d([\d.,' \u00a0\u202f]*\d)?(e[+-]?\d+)?[\s%$€£¥)\-]*", re.IGNORECASE)
_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([T ].*)?")


@dataclass(frozen=True)
class Layout:
    schema: Schema
    roles: dict[str, str]  # every column, with its role in words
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


def describe(table: Table, options: Options) -> Layout:
    roles = {table.require(options.label, "Name the column of true classes with --label."): "label"}
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows.")
    roles |= {table.require(name): "ignored" for name in options.ignore}
    for role in ("id", "model_version", "prediction", "confidence"):
        if column := table.find(role):
            roles.setdefault(column, role)
    for column in probability_columns(table).values():
        roles.setdefault(column, "probability")
    for role, name in (("group", options.group), ("weight", options.weight)):
        if name:
            roles.setdefault(table.require(name), role)
    categorical = {table.require(name) for name in options.categorical}
    features, positions = [], []
    warnings: list[str] = []
    for column in [column for column in table.columns if column not in roles]:
        found = Feature(name=column, kind="text") if column in categorical else _feature(table, column, warnings)
        if isinstance(found, Feature):
            features.append(found)
            roles[column] = found.kind
        else:
            warnings.append(f"Column {quoted(column)} is ignored: {found}.")
            roles[column] = "ignored"
        positions.append(column)
    if not features:
        raise InputError(f"{table.name} has no usable feature column. {' '.join(warnings)}".strip())
    if (width := sum(feature.width for feature in features)) > limits.MAX_FEATURES:
        raise InputError(f"{table.name} has {width:,} features; the limit is {limits.MAX_FEATURES:,}.")
    schema = Schema(features=tuple(features), positions=tuple(positions), outputs=_outputs(table, roles, warnings))
    return Layout(schema, {column: roles[column] for column in table.columns}, warnings)


def batch_of(table: Table, schema: Schema, served: Served | None = None) -> Batch:
    """The table's rows as records. The model's outputs come from its columns, unless `served` gives them."""
    advice = "It needs every feature of the reference; leave cells empty where values are missing."
    columns = [table.require(name, advice) for name in schema.names]
    numbers = _side_by_side([table.plain_numbers(column) for column in columns[: len(schema.numbers)]], len(table))
    others = np.empty((len(table), len(columns) - len(schema.numbers)), object)
    for at, column in enumerate(columns[len(schema.numbers) :]):
        others[:, at] = table.columns[column]
    return make_batch(schema, numbers, others, served or _served(table))


def _served(table: Table) -> Served:
    prediction, confidence, classes = table.find("prediction"), table.find("confidence"), probability_columns(table)
    return Served(
        table.columns[prediction] if prediction else None,
        table.plain_numbers(confidence) if confidence else None,
        _side_by_side([table.plain_numbers(column) for column in classes.values()], len(table)),
        list(classes),
    )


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


def _feature(table: Table, column: str, warnings: list[str]) -> Feature | str:
    """The feature that the column holds, or why it holds none."""
    cells = table.plain_numbers(column)
    if _INDEX_NAME.fullmatch(column) or (column.lower() in ("index", "level_0") and _counts_rows(cells)):
        return "it is a data frame's index"
    if cells.dtype != object:
        return "it is empty" if np.isnan(cells).all() else Feature(name=column, kind="number")
    first = next((cell for cell in cells if not is_missing_number(cell)), None)
    if first is None:
        return "it is empty"
    if (vector := as_vector(first)) is not None and len(vector) and not isinstance(vector[0], str):
        return Feature(name=column, kind="embedding", width=len(vector))
    if isinstance(first, dict | list | np.ndarray):
        return "it holds nested values"
    texts = {row: str(cell).strip() for row, cell in enumerate(cells.tolist()) if not is_missing_number(cell)}
    odd = {row: text for row, text in texts.items() if not _NUMBER.fullmatch(text)}
    if not odd:
        return Feature(name=column, kind="number")
    if sum(bool(_DATE.fullmatch(text)) for text in odd.values()) > 0.9 * len(texts):
        return "it holds dates, and traffic will never repeat them"
    dressed = [row for row, text in odd.items() if _DRESSED_NUMBER.fullmatch(text)]
    words, distinct = len(odd) - len(dressed), len(set(texts.values()))
    if 10 <= words <= len(texts) / 2 and words >= len(texts) / 10 and distinct <= 12:  # such as 1, 2, 3, more
        warnings.append(f"Column {quoted(column)} mixes a few numbers with words, and is read as text.")
    elif words <= len(texts) / 2:
        row = (dressed or list(odd))[0]
        marks = 'For 1,5 or 1.234,5 pass --decimal ","; for 1,234.5 pass --decimal ".". Otherwise fix'
        raise InputError(
            f"{table.place(row, column)}: {quoted(odd[row])} is not a number. "
            f"{marks if dressed else 'Fix'} it, or pass --categorical {quoted(column)}."
        )
    if distinct >= 10 and distinct > (0.45 if distinct >= 100 else 0.9) * len(texts):  # 0.5 in a doubled export
        return "nearly every row has its own text"
    return Feature(name=column, kind="text")


def _counts_rows(cells: Cells) -> bool:
    numbers, _ = as_numbers(cells)
    return bool((numbers == np.round(numbers)).all()) and len(np.unique(numbers)) == len(numbers)
