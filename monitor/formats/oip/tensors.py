"""The rows of a request and its response."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec

from monitor.formats.paths import by_class
from monitor.limits import MAX_ROWS_PER_MESSAGE
from monitor.messages.record import Record, checked_id
from monitor.settings import InputSettings
from monitor.transport.base import Message
from reference.core import MAX_FEATURES, InputError, quoted


class _Tensor(msgspec.Struct):
    name: str
    shape: Annotated[list[Annotated[int, msgspec.Meta(ge=-1, le=2**31)]], msgspec.Meta(max_length=8)]
    data: list[Any]

    def values(self) -> list[Any]:
        """In row-major order. The protocol allows flat and nested data."""
        values = self.data
        while values and all(type(value) is list for value in values):
            if len({len(row) for row in values}) > 1:
                raise InputError(f"the rows of tensor {quoted(self.name)} differ in length")
            values = [value for row in values for value in row]
        if -1 not in self.shape and math.prod(self.shape) != len(values):
            raise InputError(f"tensor {quoted(self.name)} has shape {self.shape} and {len(values)} values")
        return values

    def rows(self, count: int) -> list[list[Any]]:
        values = self.values()
        # A flat tensor may be one value a row, or all the values of a single row.
        leading = self.shape[0] if self.shape and (count > 1 or len(self.shape) > 1) else count
        if not values or leading not in (count, -1) or len(values) % count:
            raise InputError(f"tensor {quoted(self.name)} has shape {self.shape}, but the response has {count} row(s)")
        width = len(values) // count
        return [values[start : start + width] for start in range(0, len(values), width)]


class _Parameters(msgspec.Struct):
    content_type: str | None = None


class _Request(msgspec.Struct):
    inputs: Annotated[list[_Tensor], msgspec.Meta(min_length=1, max_length=MAX_FEATURES)]
    parameters: _Parameters | None = None


class _Response(msgspec.Struct):
    outputs: list[_Tensor]
    model_version: Any = None


def records_of(
    identity: str, request_body: Any, response_body: Any, settings: InputSettings, origin: tuple[Message, ...]
) -> list[Record]:
    """A record a row. With several rows, the row's number is added to the id."""
    request: _Request = _convert(request_body, _Request, "request")
    response: _Response = _convert(response_body, _Response, "response")
    answers = _answers({tensor.name: tensor for tensor in response.outputs}, settings)
    version = checked_id(response.model_version, "model_version")
    ids = [identity] if len(answers) == 1 else [f"{identity}:{row}" for row in range(len(answers))]
    checked_id(ids[-1], "id")
    return [
        Record(row_id, features, prediction, probabilities, confidence, version, None, origin)
        for row_id, features, (prediction, probabilities, confidence) in zip(
            ids, _features(request, len(answers)), answers, strict=True
        )
    ]


def _convert(body: Any, shape: type, name: str) -> Any:
    try:
        return msgspec.convert(body, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"the {name} is not Open Inference Protocol: {error}") from None


def _features(request: _Request, count: int) -> Sequence[dict[str, Any] | list[Any]]:
    is_table = request.parameters is not None and request.parameters.content_type == "pd"
    if len(request.inputs) == 1 and not is_table:
        rows = request.inputs[0].rows(count)
        if len(rows[0]) > MAX_FEATURES:
            raise InputError(f"a row has {len(rows[0]):,} features; the limit is {MAX_FEATURES:,}")
        return rows
    columns = {tensor.name: tensor.rows(count) for tensor in request.inputs}
    if len(columns) < len(request.inputs):
        raise InputError("two input tensors have the same name")
    return [
        {name: cell[0] if len(cell) == 1 else cell for name, cell in zip(columns, row, strict=True)}
        for row in zip(*columns.values(), strict=True)
    ]


def _answers(outputs: dict[str, _Tensor], settings: InputSettings) -> list[tuple[Any, Any, Any]]:
    """The prediction, probabilities and confidence of each row."""
    predicted, scores = outputs.get(settings.prediction), outputs.get(settings.probabilities)
    if predicted is not None:
        count = len(predicted.values())
        if len(predicted.shape) > 1 and math.prod(predicted.shape[1:]) != 1:
            raise InputError(f"output {quoted(predicted.name)} has shape {predicted.shape}, not one class a row")
    elif scores is not None:
        count = len(scores.values()) // max(scores.shape[-1], 1) if scores.shape else 1
    else:
        raise InputError(
            f'the response has no output "{settings.prediction}" or "{settings.probabilities}" '
            "(see input.prediction and input.probabilities)",
            got=quoted(", ".join(outputs)),
        )
    if not 0 < count <= MAX_ROWS_PER_MESSAGE:
        raise InputError(f"the response has {count:,} rows; a message may have 1 to {MAX_ROWS_PER_MESSAGE:,}")

    absent: list[Any] = [None] * count
    probabilities = absent if scores is None else [by_class(row, settings.classes) for row in scores.rows(count)]
    predictions = [_most_probable(row) for row in probabilities] if predicted is None else predicted.values()
    confidences = outputs[settings.confidence].values() if settings.confidence in outputs else absent
    if len(confidences) != count:
        raise InputError(f'output "{settings.confidence}" has {len(confidences)} values for {count} row(s)')
    return list(zip(predictions, probabilities, confidences, strict=True))


def _most_probable(probabilities: dict[str, Any]) -> str:
    if not all(type(value) in (int, float) for value in probabilities.values()):
        raise InputError("a probability is not a number")
    return max(probabilities, key=probabilities.__getitem__)
