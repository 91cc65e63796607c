"""Records, one object each, to the columns that a snapshot scores."""

import re
from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from monitor.messages.record import Record
from reference.core import MAX_CLASSES, MAX_NAME_LENGTH, Cells, Problem, Schema, as_name, objects, quoted
from reference.serving import Batch, Served, make_batch

_NUMBER = re.compile(r"[\d.]+([eE][+-]?\d+)?")


def batch_of_records(records: Sequence[Record], schema: Schema) -> Batch:
    errors = np.full(len(records), None)
    shares = [record.probabilities for record in records]
    if set(map(type, shares)) - {dict} or max(map(len, shares), default=0) > MAX_CLASSES:
        shares = [_usable_shares(given, schema, row, errors) for row, given in enumerate(shares)]
    keys = set[str]().union(*shares)
    if len(keys) > MAX_CLASSES:  # records that disagree about the classes would make one vast, empty table
        half = len(records) // 2
        return batch_of_records(records[:half], schema) + batch_of_records(records[half:], schema)

    names, place = schema.names, {name: at for at, name in enumerate(schema.positions)}
    places = [place[name] for name in names]
    values_of = itemgetter(*names) if len(names) > 1 else lambda features: [features[name] for name in names]
    cells: list[Any] = []
    for row, record in enumerate(records):
        features = record.features
        if isinstance(features, dict):
            try:
                cells += values_of(features)
            except KeyError:
                cells += _in_any_case(features, names, place)
        elif len(features) == len(schema.positions):
            cells += map(features.__getitem__, places)
        elif len(schema.positions) == len(schema.embeddings) == 1:
            cells.append(features)
        else:
            errors[row] = Problem(f"features must be an array of {len(schema.positions)} values", str(len(features)))
            cells += [None] * len(names)
    grid, numeric = objects(cells).reshape(len(records), len(names)), len(schema.numbers)
    classes, probabilities = _by_class(shares, keys, errors)
    served = Served(
        objects([record.prediction for record in records]),
        objects([record.confidence for record in records]),
        probabilities,
        classes,
    )
    amounts = {
        name: objects([_amount(record, name) for record in records]) for name in (*schema.amounts, *schema.signals)
    }
    return make_batch(schema, grid[:, :numeric], grid[:, numeric:], served, errors, amounts)


def _amount(record: Record, name: str) -> Any:
    """For a signal, or an amount that the snapshot does not read as a feature, or that the record lacks as one."""
    places = (place for place in (record.features, record.context) if isinstance(place, dict))
    return next((place[name] for place in places if place.get(name) is not None), None)


def _in_any_case(features: dict[str, Any], names: list[str], positions: Collection[str]) -> Iterator[Any]:
    """A warehouse gave the reference's header in capitals, and the record's keys are as its producer writes them."""
    others = {key.casefold(): value for key, value in features.items() if key not in positions}
    return (features[name] if name in features else others.get(name.casefold()) for name in names)


def _usable_shares(given: Any, schema: Schema, row: int, errors: Cells) -> dict[str, Any]:
    if isinstance(given, dict) and len(given) <= MAX_CLASSES:
        return given
    lone = given[0] if isinstance(given, list) and len(given) == 1 else given
    is_number = type(lone) in (int, float) or (type(lone) is str and bool(_NUMBER.fullmatch(lone)))
    if is_number and schema.lone_class:
        return {schema.lone_class: lone}
    if is_number:
        remedy = 'Send {"class": number}, or name the classes in input.classes'
        errors[row] = Problem(f"probabilities is one number, and its class is not known. {remedy}", quoted(given))
    elif given is not None:
        errors[row] = Problem(f"probabilities must be an object of at most {MAX_CLASSES:,} classes", quoted(given))
    return {}


def _by_class(shares: list[dict[str, Any]], keys: set[str], errors: Cells) -> tuple[list[str], Cells]:
    """A column for each class, in order of name, whichever way each record spells it."""
    columns: dict[str, Cells] = {}
    for key in keys:
        cells, name = objects([given.get(key) for given in shares]), as_name(key)
        if name and len(name) <= MAX_NAME_LENGTH and name not in columns:
            columns[name] = cells
            continue
        for row in (row for row, given in enumerate(shares) if key in given):
            if name in columns and columns[name][row] is None:
                columns[name][row] = cells[row]
            else:
                errors[row] = Problem("probabilities has a class that is unnamed, too long, or named twice")
    classes = sorted(columns)
    return classes, np.column_stack([np.empty((len(shares), 0), object), *(columns[name] for name in classes)])
