"""KServe's v1 protocol, which is TensorFlow Serving's: `instances`, and then `predictions`."""

from typing import Any

from monitor.formats.oip.tensors import Features, Tensor
from monitor.messages.parsing import MAX_ROWS_PER_MESSAGE
from reference.core import MAX_CLASSES, InputError, kind

OUTPUT = "predictions"


def is_v1(request: dict[str, Any], response: dict[str, Any]) -> bool:
    return "instances" in request or OUTPUT in response


def features_of(request: dict[str, Any], count: int) -> Features:
    """An instance is a row. KServe's own servers also take an object of columns, or a list of rows, as one.

    >>> features_of({"instances": [{"age": [41, 20], "job": ["a", "b"]}]}, 2)
    [{'age': 41, 'job': 'a'}, {'age': 20, 'job': 'b'}]
    """
    instances = _listed(request.get("inputs", request.get("instances")), "request", "instances")
    rows = [row for instance in instances for row in _as_rows(instance, count)]
    if len(rows) != count:
        rows = instances
    if len(rows) != count:
        raise InputError(f"the request has {len(rows):,} instance(s), but the response has {count} row(s)")
    return [row if type(row) in (list, dict) else [row] for row in rows]


def _as_rows(instance: Any, most: int) -> list[Any]:
    if type(instance) is list and instance and all(type(row) is dict for row in instance):
        return instance
    columns = list(instance.values()) if type(instance) is dict else []
    lengths = {len(column) if type(column) is list else 0 for column in columns}
    if len(lengths) == 1 and 0 < lengths.pop() <= most:
        return [dict(zip(instance, row, strict=True)) for row in zip(*columns, strict=True)]
    return [instance]


def answers_in(response: dict[str, Any]) -> list[Any]:
    return _listed(response.get(OUTPUT), "response", OUTPUT)


def outputs_of(response: dict[str, Any]) -> dict[str, Tensor]:
    """If each prediction is an object, its keys name the outputs."""
    rows = answers_in(response)
    if type(rows[0]) is not dict:
        return {OUTPUT: _tensor(OUTPUT, rows)}
    if len(rows[0]) > MAX_CLASSES or any(type(row) is not dict or row.keys() != rows[0].keys() for row in rows):
        raise InputError(f"the predictions must all have the same keys, at most {MAX_CLASSES:,}")
    return {name: _tensor(name, [row[name] for row in rows]) for name in rows[0]}


def _tensor(name: str, rows: list[Any]) -> Tensor:
    return Tensor(name, [len(rows), len(rows[0]) if type(rows[0]) is list else 1], rows)


def _listed(value: Any, half: str, key: str) -> list[Any]:
    if type(value) is not list:
        found = "is missing" if value is None else f"must be an array, not {kind(value)}"
        raise InputError(f'the {half}\'s "{key}" {found}')
    if not 0 < len(value) <= MAX_ROWS_PER_MESSAGE:
        raise InputError(f"the {half} has {len(value):,} rows; a message may have 1 to {MAX_ROWS_PER_MESSAGE:,}")
    return value
