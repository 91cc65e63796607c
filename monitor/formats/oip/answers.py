"""What a response's outputs say of each row: the served class, the probabilities and the confidence."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from monitor.formats.oip.tensors import Tensor
from monitor.messages.parsing import MAX_ROWS_PER_MESSAGE
from monitor.settings import InputSettings
from reference.core import InputError, as_name, quoted
from reference.serving import AnswerReader, getter, is_dotted, is_structured

# Servers give these names to whatever the model's `predict` returns, classes or probabilities.
GENERIC_NAMES = ("predict", "predictions", "output-0")


def whole_answers(rows: list[Any], settings: InputSettings) -> list[tuple[Any, ...]] | None:
    """Of a pipeline or a language model, unless the settings name the outputs."""
    if settings.model_fields_set & {"prediction", "probabilities", "confidence"} or not is_structured(rows[0]):
        return None
    if type(rows[0]) is dict and rows[0].keys() & {settings.prediction, settings.probabilities}:
        return None
    return list(map(_reader(tuple(settings.classes)).read, rows))


@lru_cache(maxsize=16)
def _reader(classes: tuple[str, ...]) -> AnswerReader:
    return AnswerReader(classes)


_getter = lru_cache(maxsize=16)(getter)


def _with_probabilities(
    outputs: dict[str, Tensor], request_rows: int | None, settings: InputSettings
) -> list[tuple[Any, ...]] | None:
    """By an expression over a row's outputs, or from an output whose name says that it holds logits."""
    place = settings.probabilities
    if scaled := [
        name
        for name in ("logits", "logprobs")
        if name in outputs and (place == name or (settings.classes and place not in outputs))
    ]:
        place = f"{{{scaled[0]}: {scaled[0]}}}" if is_dotted(place) else place
    if is_dotted(place) or place in outputs or not outputs:
        return None
    count = request_rows or next(iter(outputs.values())).row_count()
    _check_count(count)
    columns = {name: [row[0] if len(row) == 1 else row for row in own.rows(count)] for name, own in outputs.items()}
    read, answers = _reader(tuple(settings.classes)).of_probabilities, []
    for row in (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)):
        served, shares, confidence = read(_getter(place)(row))
        answers.append((row.get(settings.prediction, served), shares, row.get(settings.confidence, confidence)))
    return answers


def _check_count(count: int) -> None:
    if not 0 < count <= MAX_ROWS_PER_MESSAGE:
        raise InputError(f"the response has {count:,} rows; a message may have 1 to {MAX_ROWS_PER_MESSAGE:,}")


def answers_of(outputs: dict[str, Tensor], request_rows: int | None, settings: InputSettings) -> list[tuple[Any, ...]]:
    if answers := _with_probabilities(outputs, request_rows, settings):
        return answers
    predicted, scores = _find(outputs, request_rows, settings)
    if predicted is not None:
        count = len(predicted.values())
        if predicted.row_count() != count:
            raise InputError(f"output {quoted(predicted.name)} has shape {predicted.shape}, not one class a row")
    elif scores is None:
        raise InputError(
            f'the response has no output "{settings.prediction}" or "{settings.probabilities}" '
            "(see input.prediction and input.probabilities)",
            got=quoted(", ".join(outputs)),
        )
    else:
        count = scores.row_count()
        if len(scores.shape) == 1 and (request_rows == 1 or (not request_rows and count == len(settings.classes))):
            count = 1
    _check_count(count)

    absent: list[Any] = [None] * count
    probabilities = absent if scores is None else [_shares(row, settings.classes) for row in scores.rows(count)]
    predictions = [_most_probable(row) for row in probabilities] if predicted is None else predicted.values()
    confidences = outputs[settings.confidence].values() if settings.confidence in outputs else absent
    if len(confidences) != count:
        raise InputError(f'output "{settings.confidence}" has {len(confidences)} values for {count} row(s)')
    return list(zip(predictions, probabilities, confidences, strict=True))


def _find(
    outputs: dict[str, Tensor], request_rows: int | None, settings: InputSettings
) -> tuple[Tensor | None, Tensor | None]:
    """The outputs that hold the classes and the probabilities."""
    only = next(iter(outputs.values())) if len(outputs) == 1 and settings.confidence not in outputs else None
    predicted, scores = (
        outputs.get(name, only if name in GENERIC_NAMES else None)
        for name in (settings.prediction, settings.probabilities)
    )
    if scores is None and len(settings.classes) > 1 and outputs.keys() >= set(settings.classes):  # a data frame
        columns = [outputs[name].values() for name in settings.classes]
        if len(set(map(len, columns))) > 1:
            raise InputError("the outputs that are named after the classes differ in length")
        scores = Tensor("probabilities", [len(columns[0]), len(columns)], list(map(list, zip(*columns, strict=True))))
    if predicted is scores or (predicted and _holds_probabilities(predicted, request_rows, settings.classes)):
        return None, scores or predicted
    return predicted, scores


def _holds_probabilities(tensor: Tensor, request_rows: int | None, classes: Sequence[str]) -> bool:
    values = tensor.values()
    floats = [value for value in values if type(value) is float]
    if not floats and len(values) == 1:
        return False
    strange = [value for value in floats if as_name(value) not in (classes or ("0", "1"))]
    if not all(type(value) in (int, float) and 0 <= value <= 1 for value in values):
        if classes and (fraction := next((value for value in strange if not value.is_integer()), None)):
            raise InputError(f"output {quoted(tensor.name)} holds neither classes nor probabilities", got=str(fraction))
        return False
    if tensor.row_count() != len(values) or (request_rows == 1 and len(values) == len(classes) > 1):
        return bool(floats) or str(tensor.datatype).startswith("FP")  # Go writes 1.0 as 1
    # Where 0.0 and 1.0 could be classes they are, as taking a class for a probability would invent certainty.
    return bool(strange)


def _shares(row: list[Any], classes: Sequence[str]) -> Any:
    if not {int, float}.issuperset(map(type, row)):
        raise InputError("a probability is not a number")
    return _reader(tuple(classes)).by_class([1 - row[0], row[0]] if len(row) == 1 and len(classes) == 2 else row)


def _most_probable(probabilities: Any) -> str | None:
    return max(probabilities, key=probabilities.__getitem__) if type(probabilities) is dict else None
