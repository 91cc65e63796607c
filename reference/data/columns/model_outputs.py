"""The model's outputs, from the columns of a table that hold them."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.values import as_name, as_names, as_numbers, is_missing_number, objects
from reference.data.answers import KEYS, AnswerReader, Scale, as_probabilities, is_structured
from reference.data.batch import Served
from reference.data.columns.named import Named, lone_number
from reference.data.logs.files import as_sent
from reference.data.nested import as_object, as_vector
from reference.data.tables.table import Table

_SCALES: dict[Scale, re.Pattern[str]] = {
    "logits": re.compile("logits?"),
    "logprobs": re.compile("(token|answer|label)?logprob(s|as?|ability|abilities)?"),
}


def served_in(table: Table, named: Named, classes: Collection[str | None], lone_class: str | None) -> Served:
    """`classes` are those that are known from elsewhere, and `lone_class` is the one that a bare number is about."""
    predictions = table.columns[named.prediction] if named.prediction else None
    confidence = table.plain_numbers(named.confidence) if named.confidence else None
    if named.confidence and confidence is not None and scale_of(named.confidence) == "logprobs":
        confidence = _rescaled(confidence[:, None], "logprobs")[:, 0]
    if named.packed:
        known = {*filter(None, classes)}
        said, given, sure = _answers(table, named.packed, known)
        predictions, confidence = _filled(predictions, said), _filled(confidence, sure)
        names, shares = _unpacked(table, named.packed, given, lone_class)
    else:
        names = _spelled_as(list(named.by_class), classes)
        shares = side_by_side([_shares(table, named.by_class, name) for name in named.by_class], len(table))
        if len(scales := {scale_of(column, name) for name, column in named.by_class.items()}) == 1:
            shares = _rescaled(shares, scales.pop())
    if named.prediction and names:
        names = _spelled_as(names, as_names(table.columns[named.prediction]).tolist())
    order = sorted(range(len(names)), key=names.__getitem__)  # so that a tie goes the same way in every table
    return Served(predictions, confidence, shares[:, order], sorted(names))


def scale_of(column: str, of_class: str = "") -> Scale:
    """What a column's name says that its numbers are.

    >>> scale_of("logit_yes", "yes"), scale_of("LogProb"), scale_of("logit_model_score", "yes")
    ('logits', 'logprobs', 'probabilities')
    """
    name, own = plain_name(column), plain_name(of_class)
    stems = (name, name.removeprefix(own), name.removesuffix(own))
    return next((scale for scale, form in _SCALES.items() if any(map(form.fullmatch, stems))), "probabilities")


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _rescaled(cells: Cells, scale: Scale) -> Cells:
    """What is no number stays, and makes its row invalid."""
    if scale == "probabilities":
        return cells
    numbers, unreadable = as_numbers(cells)
    shares = as_probabilities(numbers, scale)
    return np.where(unreadable, cells, shares) if unreadable.any() else shares


def _answers(table: Table, column: str, classes: Collection[str]) -> tuple[list[Any], ...]:
    """Each row's prediction, probabilities and confidence. One that cannot be read has the cause for probabilities."""
    reader, scale = AnswerReader(known=classes), scale_of(column)

    def read(cell: Any) -> tuple[Any, Any, Any]:
        if type(whole := as_object(cell)) is dict and scale == "probabilities" and KEYS.isdisjoint(whole):
            return None, whole, None
        if not is_structured(whole := as_sent(whole)):
            if scale == "probabilities" or is_missing_number(cell):
                return None, whole, None
            whole = {scale: whole}
        try:
            return reader.of_probabilities(whole)
        except InputError as error:
            return None, str(error), None

    answers = list(map(read, table.plain_numbers(column).tolist()))
    return tuple([answer[at] for answer in answers] for at in range(3))


def _filled(column: Cells | None, found: list[Any]) -> Cells | None:
    if all(value is None for value in found):
        return column
    return objects(found) if column is None else np.where(as_names(column).astype(bool), column, objects(found))


def side_by_side(columns: list[Cells], rows: int) -> Cells:
    return np.column_stack(columns) if columns else np.empty((rows, 0))


def _shares(table: Table, by_class: dict[str, str], name: str) -> Cells:
    """Several classes may name one column: of objects, or of lists in the order in which they name it."""
    column = by_class[name]
    if not as_numbers(cells := table.plain_numbers(column))[1].any():
        return cells
    order = [other for other, own in by_class.items() if own == column]

    def share(cell: Any) -> Any:
        if isinstance(whole := as_object(cell), dict):
            return next((value for key, value in whole.items() if as_name(key) == name), None)
        vector = as_vector(whole)
        return vector[order.index(name)] if vector is not None and len(vector) == len(order) else cell

    return objects(list(map(share, cells.tolist())))


def _unpacked(table: Table, column: str, cells: list[Any], lone_class: str | None) -> tuple[list[str], Cells]:
    for row, cell in enumerate(cells if lone_class else ()):
        if not isinstance(cell, dict) and (number := lone_number(cell)) is not None:
            cells[row] = {lone_class: number}
    keys = {key: as_name(key) for cell in cells if isinstance(cell, dict) for key in cell}
    names = sorted({name for name in keys.values() if name})
    if len(names) > limits.MAX_CLASSES:
        raise InputError(
            f"{table.name}: {quoted(column)} names {len(names):,} classes; the limit is {limits.MAX_CLASSES:,}."
        )
    limits.check_rows(table.name, len(table), len(names))
    places, shares = {name: at for at, name in enumerate(names)}, np.full((len(table), len(names)), None)
    for row, cell in enumerate(cells):
        named = {keys[key]: share for key, share in cell.items()} if isinstance(cell, dict) else {}
        if isinstance(cell, dict) and len(named) == len(cell) and None not in named:
            for name, share in named.items():
                shares[row, places[name or ""]] = share
        elif not is_missing_number(cell):
            shares[row, :1] = f"not an object of classes: {cell}"  # no number, so the row is invalid
    return names, shares


def _spelled_as(names: list[str], classes: Collection[str | None]) -> list[str]:
    """Databases change the case of a header, so PROBA_YES is the column of "yes" where nothing else can be meant."""
    folded, known = [name.casefold() for name in names], {name for name in classes if name}
    spellings = {name.casefold(): name for name in known}
    if len(set(folded)) < len(names) or len(spellings) < len(known):
        return names
    return [spellings.get(fold, name) for fold, name in zip(folded, names, strict=True)]
