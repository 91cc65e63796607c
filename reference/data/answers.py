"""What a model said, in any of the shapes that models say it. Messages, tables and the library all read it here.

A value's own keys say what its numbers are. Nothing is taken for a logit because of its size.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit

from reference.core import limits
from reference.core.arrays import Floats
from reference.core.documents import parse_json
from reference.core.errors import InputError, quoted
from reference.core.values import NO_CLASS, as_name
from reference.data.tokens import ClassNames, Token

Scale = Literal["probabilities", "logits", "logprobs"]

SCALES: dict[str, Scale] = {
    **dict.fromkeys(("probabilities", "scores", "probability", "score"), "probabilities"),
    **dict.fromkeys(("logits", "logit"), "logits"),
    **dict.fromkeys(("logprobs", "logprob"), "logprobs"),
}
_LABELS, _NAMES = ("label", "class", "prediction", "predicted_label"), ("labels", "classes")
_CHAT = ("choices", "message", "content", "top_logprobs")
KEYS = frozenset({*SCALES, *_LABELS, *_NAMES, *_CHAT, "confidence"})  # an object without any is one of classes
_NUMBERS = (int, float)
_FRACTION = re.compile(r"[01]?\.(?!0+$)\d{1,30}|\d(\.\d{1,30})?[eE]-\d{1,3}")


class Answer(NamedTuple):
    prediction: Any = None
    probabilities: Any = None  # an object by class, or one number whose class a snapshot knows
    confidence: Any = None


class AnswerReader:
    """`classes` are in the order of the model's arrays. `known` are classes in no order, for where there are none.

    >>> read = AnswerReader(["no", "yes"]).read
    >>> read({"logits": [0, 0]}).probabilities, read("Yes.").prediction, read("I cannot say").prediction
    ({'no': 0.5, 'yes': 0.5}, 'yes', '(no class)')
    >>> read([{"label": "yes", "score": 0.9}, {"label": "no", "score": 0.1}]).probabilities
    {'yes': 0.9, 'no': 0.1}
    """

    def __init__(self, classes: Sequence[str] = (), known: Collection[str] = ()) -> None:
        self._classes, self._names = classes, ClassNames(classes or sorted(known))
        self._ordered = ClassNames(classes)  # only these can show that a bare answer is no class
        self._are_words = not any(name.lstrip("-").isdecimal() for name in classes)  # so a whole number is a place

    def read(self, value: Any) -> Answer:
        """Of a whole answer, which may be a class. Raises `InputError`."""
        while type(value) is list and len(value) == 1:
            value = value[0]
        if type(value) is str:
            if _FRACTION.fullmatch(value) and not self._ordered.find(value):
                return self._numbers(float(value))
            return Answer(self._class_of(value, self._ordered))
        if type(value) is float and 0 <= value <= 1 and not self._ordered.find(str(as_name(value))):
            return Answer(value) if value.is_integer() and not self._classes else self._numbers(value)
        if type(value) in _NUMBERS and self._are_words and value in range(len(self._classes)):
            return Answer(self._classes[int(value)])
        if type(value) is not dict and type(value) is not list:
            return Answer(self._class_of(str(as_name(value))) if self._classes and value is not None else value)
        if type(value) is dict and KEYS.isdisjoint(value) and self._are_places(value):
            value = list(value.values())
        answer = Answer(*self.of_probabilities(value))
        if type(shares := answer.probabilities) is dict and not {*_NUMBERS, type(None)} >= set(
            map(type, shares.values())
        ):
            raise InputError("the model's answer is no class and no probabilities", got=quoted(", ".join(shares)))
        return answer

    def of_probabilities(self, value: Any) -> tuple[Any, Any, Any]:
        """As an `Answer`, of a value whose bare numbers are probabilities. A batch checks their range."""
        if type(value) is dict:
            return (None, value, None) if KEYS.isdisjoint(value) else self._of_object(value)
        if type(value) is not list:
            return self._numbers(value) if type(value) in _NUMBERS else (None, value, None)
        if value and type(first := value[0]) is dict:
            if "token" in first:
                return self._of_tokens(value if "top_logprobs" in first else [{"top_logprobs": value}], None)
            return self._of_object(first) if len(value) == 1 else self._of_pairs(value)
        if len(value) == 1 and type(value[0]) is list:
            return self.of_probabilities(value[0])
        return None, self.by_class(value), None

    def by_class(self, numbers: list[Any]) -> Any:
        classes = self._classes
        if len(numbers) == len(classes) > 0:
            return dict(zip(classes, numbers, strict=False))
        if len(numbers) == 1 and len(classes) == 2:  # one score is the second class's
            return {classes[1]: numbers[0]}
        if classes:
            raise InputError(f"there are {len(numbers)} probabilities, and input.classes names {len(classes)}")
        if len(numbers) == 1 and type(numbers[0]) in _NUMBERS:
            return numbers[0]
        raise InputError("the probabilities are an array: name their order in input.classes")

    def _numbers(self, number: float) -> Answer:
        return Answer(None, self.by_class([number]) if len(self._classes) <= 2 else number)

    def _are_places(self, value: dict[str, Any]) -> bool:
        """As a data frame names the columns of an array."""
        places = list(map(str, range(len(value))))
        return len(value) == len(self._classes) and list(value) == places and set(places).isdisjoint(self._classes)

    def _class_of(self, text: str, names: ClassNames | None = None) -> str:
        if text.lstrip().startswith(("{", "```")):  # a structured output
            with suppress(InputError):
                whole = parse_json(text.strip().removeprefix("```json").strip("`").encode(errors="replace"))
                if type(whole) is dict and (key := _first(whole, (*_LABELS, *(whole if len(whole) == 1 else ())))):
                    text = str(as_name(whole[key]))
        if names := self._names if names is None else names:
            return names.find(text) or NO_CLASS
        return text.strip() if 0 < len(text.strip()) <= limits.MAX_NAME_LENGTH else NO_CLASS

    def _of_object(self, value: dict[str, Any]) -> Answer:
        if is_chat(value):
            return self._of_chat(value)
        if not is_structured(value):
            return Answer(None, value)
        (names, key), label = names_and_numbers(value), _first(value, _LABELS)
        served, confidence = value[label] if label else None, value.get("confidence")
        served = self._class_of(served) if type(served) is str and self._classes and not key else served
        if key is None:
            return Answer(served, None, confidence)
        numbers, scale = value[key], SCALES[key]
        while type(numbers) is list and len(numbers) == 1 and not names:
            numbers = numbers[0]
        if names and type(numbers) is list:
            numbers = _paired(value[names], numbers)
        elif type(numbers) in _NUMBERS and label not in (None, "predicted_label"):  # which SageMaker's score is not of
            numbers = _paired([served], [numbers])
        elif type(numbers) is list or type(numbers) in _NUMBERS:
            found, numbers, _ = self.of_probabilities(numbers)
            served = found if served is None else served
        return Answer(served, self._scaled(numbers, scale), confidence)

    def _of_pairs(self, pairs: list[Any]) -> Answer:
        label, key = _first(pairs[0], _LABELS), _first(pairs[0], (*SCALES, "confidence"))
        if not (label and key) or any(type(pair) is not dict for pair in pairs):
            raise InputError('each entry in a list of probabilities needs a "label" and a "score"')
        shares = _paired([pair.get(label) for pair in pairs], [pair.get(key) for pair in pairs])
        return Answer(None, self._scaled(shares, SCALES.get(key, "probabilities")))

    def _scaled(self, numbers: Any, scale: Scale) -> Any:
        if scale == "probabilities" or numbers is None:
            return numbers
        if type(numbers) is not dict:
            return self._scaled({"": numbers}, scale)[""]
        if len(numbers) > limits.MAX_CLASSES:
            raise InputError(f"there are {len(numbers):,} {scale}; the limit is {limits.MAX_CLASSES:,} classes")
        values = np.array([[_number(own, scale) for own in numbers.values()]])
        shares = as_probabilities(values, scale)[0].tolist() if numbers else []
        return {name: None if math.isnan(share) else share for name, share in zip(numbers, shares, strict=True)}

    def _of_chat(self, value: dict[str, Any]) -> Answer:
        """A completion, one of its choices, the choice's `logprobs`, or one token."""
        if "choices" in value:
            if not value["choices"] or type(value := value["choices"][0]) is not dict:
                return Answer(NO_CLASS)
            if "message" not in value:  # the older API for plain text
                value = {"message": {"content": value.get("text")}, "logprobs": value.get("logprobs")}
        if type(message := value.get("message")) is not dict:
            return self._of_tokens([value] if "top_logprobs" in value else value.get("content"), None)
        if message.get("refusal") or type(text := message.get("content")) is not str:
            return Answer(NO_CLASS)
        logprobs = value.get("logprobs")
        return self._of_tokens(_entries(logprobs) if type(logprobs) is dict else logprobs, text)

    def _of_tokens(self, entries: Any, text: str | None) -> Answer:
        if not entries:
            return Answer(self._class_of(text or ""))
        if not self._names:
            raise InputError("the answer has tokens, which must be matched to classes: name these in input.classes")
        if type(entries) is not list or len(entries) > limits.MAX_TOKENS:
            return Answer(self._class_of(text or ""))
        tokens = list(map(_token, entries))
        served = self._class_of("".join(token.text for token in tokens) if text is None else text)
        if served == NO_CLASS and text is None and len(tokens) == 1:  # perhaps only the first of its tokens
            served = self._names.begun_by(tokens[0].text) or NO_CLASS
        return Answer(served, None if served == NO_CLASS else self._names.probabilities(tokens, served))


def as_probabilities(numbers: Floats, scale: Scale) -> Floats:
    """A row a record, and NaN where a class is not given. What log-probabilities leave of 1 is shared evenly.

    >>> as_probabilities(np.array([[0.0]]), "logits"), as_probabilities(np.log([[0.6, 0.2]]), "logprobs")
    (array([[0.5]]), array([[0.7, 0.3]]))
    """
    if scale == "probabilities" or not numbers.size:
        return numbers
    numbers, given = numbers.clip(-1e30, 1e30), (~np.isnan(numbers)).sum(axis=1, keepdims=True)
    if scale == "logprobs":
        shares = np.exp(np.minimum(numbers, 1))  # one above 0 stays a probability above 1, and is refused as that
        rest = (1 - np.nansum(shares, axis=1, keepdims=True)).clip(0)
        shares += np.where((given > 1) & (given == numbers.shape[1]), rest / numbers.shape[1], 0)
    else:
        powers = np.exp(numbers - np.fmax.reduce(numbers, axis=1, keepdims=True))
        shares = np.where(given == 1, expit(numbers), powers / np.nansum(powers, axis=1, keepdims=True).clip(1))
    rounded: Floats = shares.round(12)
    return rounded


def is_chat(value: Mapping[str, Any]) -> bool:
    kinds = {key: type(value.get(key)) for key in _CHAT}
    return (
        list in (kinds["choices"], kinds["top_logprobs"])
        or kinds["message"] is dict
        or (kinds["content"] is list and all(type(one) is dict and "token" in one for one in value["content"][:1]))
    )


def is_structured(value: Any) -> bool:
    """Whether a value is an answer by its shape alone. An object of classes is none, even if one is called "score"."""
    while type(value) is list and value and type(value[0]) in (list, dict):
        value = value[0]
    if type(value) is not dict:
        return False
    label, key = _first(value, _LABELS), _first(value, SCALES)
    has_label = label is not None and (type(value[label]) is not float or label == "predicted_label")
    if has_label and (key or "confidence" in value or len(value) == 1):
        return True
    if key and (type(value[key]) in (list, dict) or (len(value) == 1 and SCALES[key] != "probabilities")):
        return True
    return is_chat(value) or ("token" in value and "logprob" in value)


def names_and_numbers(value: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """The keys of an object's list of classes, and of its numbers."""
    return next((key for key in _NAMES if type(value.get(key)) is list), None), _first(value, SCALES)


def _first(value: Mapping[str, Any], keys: Collection[str]) -> str | None:
    return next((key for key in keys if value.get(key) is not None), None)


def _paired(names: list[Any], numbers: list[Any]) -> dict[str, Any]:
    if len(names) > limits.MAX_CLASSES:
        raise InputError(f"the answer names {len(names):,} classes; the limit is {limits.MAX_CLASSES:,}")
    if len(names) != len(numbers):
        raise InputError(f"the answer has {len(names):,} labels and {len(numbers):,} scores")
    keys = [None if type(name) in (list, dict) else as_name(name) for name in names]
    if None in keys or len(set(keys)) < len(keys):
        raise InputError("the answer has a label that is missing, or is there twice")
    return dict(zip(map(str, keys), numbers, strict=True))


def _number(value: Any, what: str) -> float:
    try:
        return math.nan if value is None else float(value)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{what} must be numbers", got=quoted(value)) from None


def _entries(logprobs: dict[str, Any]) -> Any:
    lists: list[Any] = [logprobs.get(key) for key in ("tokens", "token_logprobs", "top_logprobs")]
    if any(type(own) is not list for own in lists[:2]):
        return logprobs.get("content")
    tops = lists[2] if type(lists[2]) is list else [None] * len(lists[0])
    return [
        {"token": token, "logprob": logprob, "top_logprobs": top}
        for token, logprob, top in zip(lists[0][: limits.MAX_TOKENS + 1], lists[1], tops, strict=False)
    ]


def _token(entry: Any) -> Token:
    top = entry.get("top_logprobs") or [] if type(entry) is dict else None
    if type(top) is dict:
        top = [{"token": token, "logprob": logprob} for token, logprob in top.items()]
    if type(top) is not list or any(type(one) is not dict or type(one.get("token")) is not str for one in top):
        raise InputError('each of an answer\'s log-probabilities needs a "token" and a "logprob"')
    chances = [(one["token"], _chance(one.get("logprob"))) for one in top[: limits.MAX_CLASSES]]
    if type(text := entry.get("token")) is str:
        chosen = text, _chance(entry.get("logprob"))
    else:
        chosen = max(chances, key=lambda pair: pair[1], default=("", 1.0))
    return Token(*chosen, [pair for pair in chances if pair[0] != chosen[0]])


def _chance(logprob: Any) -> float:
    if not (number := _number(logprob, "log-probabilities")) <= 1e-4:
        raise InputError("a log-probability must be a number up to 0", got=quoted(logprob))
    return math.exp(min(number, 0))
