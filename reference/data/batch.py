"""Records as columns of arrays, checked against a schema. A bad record is noted, and does not stop the others."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints, best_other, of_class
from reference.core.errors import Problem, quoted
from reference.core.limits import MAX_NAME_LENGTH, MAX_TEXT_LENGTH
from reference.core.schema import Feature, Schema
from reference.core.values import NO_CLASS, as_category, as_names, as_numbers, as_truth, is_missing_number, objects
from reference.data.nested import as_vector


def with_other_class(shares: Floats, named: Sequence[str], classes: Sequence[str]) -> tuple[Floats, list[str]]:
    """With two classes, one score leaves the rest to the other. NaN is a probability that was not given.

    >>> with_other_class(np.array([[0.25], [np.nan]]), ["yes"], ["no", "yes"])
    (array([[0.75, 0.25],
           [ nan,  nan]]), ['no', 'yes'])
    """
    if len(classes) != 2:
        return shares, list(named)
    names = sorted({*named, *classes})
    whole = np.full((len(shares), len(names)), np.nan)
    whole[:, [names.index(name) for name in named]] = shares
    pair, alone = [names.index(name) for name in classes], (~np.isnan(shares)).sum(axis=1, keepdims=True) == 1
    whole[:, pair] = np.where(alone & np.isnan(whole[:, pair]), 1 - whole[:, pair[::-1]], whole[:, pair])
    return whole, names


def left_out(shares: Floats, named: Sequence[str], classes: Sequence[str]) -> Floats:
    """How many of the classes each record leaves out. With over two classes, 0 may be how a table leaves one out."""
    given = shares > 0 if len(classes) > 2 else ~np.isnan(shares)
    known = set(classes)
    counts: Floats = len(classes) - given[:, [name in known for name in named]].sum(axis=1)
    return counts


def bad_sums(shares: Floats, absent: Floats) -> Bools:
    """A sum over 1 is always wrong. One under 1 is wrong if no class is left to have the rest, or if it is 0."""
    counts, total = (~np.isnan(shares)).sum(axis=1), np.nansum(shares, axis=1)
    rounding = np.clip(0.005 * counts, 0.01, 0.1) + 1e-9  # each may have been cut to two decimals
    too_small = (total < 1 - rounding) & ((absent == 0) | (total == 0))
    bad: Bools = (counts > 0) & ((total > 1 + rounding) | too_small)
    return bad


class Served(NamedTuple):
    """The production model's outputs, as given."""

    predictions: Cells | None = None
    confidence: Cells | None = None
    probabilities: Cells | None = None  # (records, classes)
    classes: Sequence[str] = ()


@dataclass(frozen=True)
class Batch:
    numbers: Floats  # the numeric features, then the embeddings; NaN where missing
    texts: Cells  # the categories, then the free texts; None where missing
    predictions: Cells
    confidence: Floats  # the model's probability of the class that it served; NaN if unknown
    rival: Floats  # its highest probability of another class
    costed: Floats  # its probability of each of `Schema.costed`; NaN if unknown
    amounts: Floats  # each of `Schema.amounts`; NaN unless it is a number from 0 up
    signals: Floats  # each of `Schema.signals`; NaN unless it is a finite number
    errors: Cells  # the Problem that makes the record invalid, or None

    def __len__(self) -> int:
        return len(self.errors)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Batch":
        return Batch(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: "Batch") -> "Batch":
        return Batch(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    @property
    def valid(self) -> Bools:
        return ~self.errors.astype(bool)

    def missing(self, schema: Schema) -> Bools:
        """For each record, which of `schema.names` it lacks."""
        starts = np.cumsum([len(schema.numbers), *(feature.width for feature in schema.embeddings)])[:-1]
        gaps = np.isnan(self.numbers)
        return np.column_stack([gaps[:, : len(schema.numbers)], gaps[:, starts], ~self.texts.astype(bool)])

    def contents(self) -> list[str]:
        """A digest of each record's features."""
        numbers = np.nan_to_num(self.numbers, nan=-np.pi) + 0.0  # one NaN, and one zero
        return [
            hashlib.blake2b(values.tobytes() + repr(texts).encode(), digest_size=12).hexdigest()
            for values, texts in zip(numbers, self.texts.tolist(), strict=True)
        ]


def make_batch(
    schema: Schema,
    numbers: Cells,
    others: Cells,
    served: Served,
    errors: Cells | None = None,
    context: Mapping[str, Cells] | None = None,
) -> Batch:
    """`numbers` has a column for each numeric feature, and `others` one for each of the rest of `schema.names`.

    `context` gives any of `schema.amounts`, for the records that do not hold it as a feature, and `schema.signals`.
    """
    count = len(numbers)
    errors = np.full(count, None) if errors is None else errors
    values, unreadable = as_numbers(numbers)
    for row, column in np.argwhere(unreadable) if unreadable.any() else ():
        name, cell = schema.numbers[column], numbers[row, column]
        if name in schema.booleans and (truth := as_truth(cell)) is not None:
            values[row, column] = truth
        else:
            errors[row] = errors[row] or Problem(f"the feature {quoted(name)} must be a number", quoted(cell), name)
    if schema.embeddings:
        vectors = [_embedding(feature, others[:, at], errors) for at, feature in enumerate(schema.embeddings)]
        values = np.column_stack([values, *vectors])
    texts = np.empty((count, len(schema.texts) + len(schema.free_texts)), object)
    for at, name in enumerate([*schema.texts, *schema.free_texts]):
        cells = others[:, len(schema.embeddings) + at]
        _refuse_nested(cells, f"the feature {quoted(name)}", errors, name)
        convert = as_category if at < len(schema.texts) else _as_free_text
        texts[:, at] = as_names(cells, partial(_as_boolean, pair) if (pair := schema.booleans.get(name)) else convert)
    empty = np.isnan(values).all(axis=1) & ~texts.astype(bool).any(axis=1)
    if schema.features and empty.any():
        _note(errors, empty, f"none of the features is present; expected {quoted(', '.join(schema.names), 200)}")
    unknown, costed = np.full(count, np.nan), np.full((count, len(schema.costed)), np.nan)
    amounts = _amounts(schema, values, context or {})
    signals = np.full((count, len(schema.signals)), np.nan)
    for at, name in enumerate(schema.signals if context else ()):
        signals[:, at] = np.nan_to_num(as_numbers((context or {})[name])[0], nan=np.nan, posinf=np.nan, neginf=np.nan)
    batch = Batch(values, texts, np.full(count, None), unknown, unknown, costed, amounts, signals, errors)
    return _with_outputs(batch, schema, served)


def _note(
    errors: Cells,
    rows: Bools | np.bool_,
    cause: str,
    got: Callable[[int], str] | None = None,
    feature: str | None = None,
) -> None:
    """Mark these rows invalid. A record keeps its first problem."""
    for row in np.flatnonzero(rows).tolist():
        errors[row] = errors[row] or Problem(cause, got(row) if got else None, feature)


def _refuse_nested(cells: Cells, what: str, errors: Cells, feature: str | None = None) -> None:
    if {list, dict, np.ndarray} & set(map(type, cells.tolist())):
        nested = np.array([isinstance(cell, list | dict | np.ndarray) for cell in cells])
        _note(errors, nested, f"{what} must be a single value", lambda row: quoted(cells[row]), feature)


def _as_boolean(spellings: tuple[str, str], cell: Any) -> str | None:
    return as_category(cell) if (truth := as_truth(cell)) is None else spellings[truth]


def _as_free_text(cell: Any) -> str | None:
    return as_category(cell.strip()[:MAX_TEXT_LENGTH] if isinstance(cell, str) else cell)


def _amounts(schema: Schema, numbers: Floats, context: Mapping[str, Cells]) -> Floats:
    amounts = np.full((len(numbers), len(schema.amounts)), np.nan)
    for at, name in enumerate(schema.amounts):
        if name in context:
            amounts[:, at] = as_numbers(context[name])[0]
        if name in schema.numbers:
            feature = numbers[:, schema.numbers.index(name)]
            amounts[:, at] = np.where(np.isnan(feature), amounts[:, at], feature)
    return np.where(np.isfinite(amounts) & (amounts >= 0), amounts, np.nan)


def _embedding(feature: Feature, cells: Cells, errors: Cells) -> Floats:
    vectors = np.full((len(cells), feature.width), np.nan)
    unfit = np.zeros(len(cells), bool)
    for row, cell in enumerate(cells):
        vector = as_vector(cell)
        if vector is None or len(vector) != feature.width:
            unfit[row] = vector is not None or not is_missing_number(cell)
            continue
        try:
            vectors[row] = np.ma.filled(vector, np.nan) if isinstance(vector, np.ndarray) else vector
            unfit[row] = not np.isfinite(vectors[row]).all()
        except (ValueError, TypeError, OverflowError):
            unfit[row] = True
    vectors[unfit] = np.nan
    expected = f"the feature {quoted(feature.name)} must be a list of {feature.width} finite numbers"
    _note(errors, unfit, expected, lambda row: quoted(cells[row]), feature.name)
    return vectors


def _with_outputs(batch: Batch, schema: Schema, served: Served) -> Batch:
    errors = batch.errors
    if served.predictions is not None:
        _refuse_nested(served.predictions, "prediction", errors)
        names = as_names(served.predictions)
        if long := {name for name in set(names.tolist()) if name and len(name) > MAX_NAME_LENGTH}:
            overlong = np.array([name in long for name in names])
            _note(errors, overlong, f"prediction is longer than {MAX_NAME_LENGTH} characters")
            names[overlong] = None
        batch = replace(batch, predictions=names)
    if served.confidence is not None:
        cells = served.confidence
        confidence, unreadable = as_numbers(cells)
        outside = unreadable | (confidence < 0) | (confidence > 1 + 1e-6)
        _note(errors, outside, "confidence must be a number from 0 to 1", lambda row: quoted(cells[row]))
        batch = replace(batch, confidence=np.minimum(confidence, 1))
    if served.probabilities is not None and served.classes:
        batch = _with_probabilities(batch, served.probabilities, served.classes, schema)
    if served.predictions is not None and (declined := batch.predictions == NO_CLASS).any():
        evenly = 1 / max(2, len(schema.classes))  # it is for a person, whatever else the snapshot needs
        batch = replace(
            batch,
            confidence=np.where(declined, 0.0, batch.confidence),
            rival=np.where(declined, evenly, batch.rival),
            costed=np.where(declined[:, None], evenly, batch.costed),
        )
    if schema.outputs != "none":
        _note(errors, ~batch.predictions.astype(bool), "prediction is missing, and this snapshot needs it")
    if schema.outputs == "confidence":
        _note(errors, np.isnan(batch.confidence), "confidence is missing, and this snapshot needs it")
    if schema.outputs == "probabilities":
        _note(errors, np.isnan(batch.rival), "probabilities are missing, and this snapshot needs them")
    return batch


def _with_probabilities(batch: Batch, cells: Cells, classes: Sequence[str], schema: Schema) -> Batch:
    errors = batch.errors
    shares, unreadable = as_numbers(cells)
    outside = (unreadable | (shares < 0) | (shares > 1 + 1e-6)).any(axis=1)
    _note(errors, outside, "probabilities must be numbers from 0 to 1", lambda row: quoted(cells[row].tolist()))
    shares, classes = with_other_class(shares.clip(0, 1), classes, schema.classes)
    known, absent = ~np.isnan(shares), left_out(shares, classes, schema.classes)
    given, total = known.sum(axis=1) > 0, np.nansum(shares, axis=1)
    _note(errors, bad_sums(shares, absent), "probabilities must sum to 1", lambda row: f"{total[row]:g}")
    shares = np.where(known, shares, 0)

    top = objects(list(classes))[shares.argmax(axis=1)]
    predictions = np.where(given & ~batch.predictions.astype(bool), top, batch.predictions)
    codes = {name: code for code, name in enumerate(classes)}
    served = np.array([codes.get(name, -1) for name in predictions.tolist()], dtype=np.intp)
    unnamed = given & (predictions != NO_CLASS) & ((served < 0) | ~known[np.arange(len(served)), served])
    _note(errors, unnamed, "the prediction has no entry in probabilities", lambda row: quoted(predictions[row]))

    confidence, rival = of_class(shares, served), np.maximum(best_other(shares, served), 0)
    rest = np.where(absent > 0, (1 - total).clip(0), 0)  # the classes that were left out share it
    rival = np.where(rival > 0, rival, np.minimum(rest, confidence))
    costed = np.zeros(batch.costed.shape)
    for at, name in enumerate(schema.costed):
        stated = shares[:, codes[name]] if name in codes else costed[:, at]
        costed[:, at] = np.where(stated > 0, stated, rest / np.maximum(absent, 1))
    return replace(
        batch,
        predictions=predictions,
        confidence=np.where(given, confidence, batch.confidence),
        rival=np.where(given, rival, np.nan),
        costed=np.where(given[:, None], costed, np.nan),
    )
