"""Where messages keep each part of a record: as a platform does, or under the usual names. `survey` proves it."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from reference.core import InputError, as_name, kind, parse_json, quoted
from reference.offline import PREDICTION_NAMES, plain_name, scale_of
from reference.serving import RECOGNISERS, is_dotted, is_structured

_DEPTH, _KEYS_SHOWN = 3, 20
_FEATURES = [
    "features?(values|vector)?",
    "dataframe(split|records)",
    "inputs?|instances?|attributes|x",
    "data|payload|request",
]
_ANSWERS = ["predictions?|outputs?|results?|answers?", "response|completion"]
# For each part: the kinds of value that it takes, and the names that it goes by, the likeliest first.
_PARTS: dict[str, tuple[tuple[type, ...], list[str]]] = {
    "id": ((str, int), ["ids?", "(prediction|inference|request|record)id", "(event|message|transaction|txn)id|uuid"]),
    "prediction": ((str, int, float, bool), ["predictions?", PREDICTION_NAMES, "class|decision|result|output"]),
    "probabilities": (
        (dict, list, float),
        ["probabilities", "(y|predict|class)?prob(as?|s|ability|abilities)?|scores?", "logits?|logprobs"],
    ),
    "confidence": ((float, int), ["confidence", "conf|confidencescore", "logprob"]),
    "model_version": ((str, int, float), ["modelversion", "version|modelrevision"]),
    "context": ((dict,), ["context", "meta(data)?"]),
}
_OF_A_CLASS = re.compile(r"(proba|prob|probability|p|score|logit|logprob)_(.+)", re.IGNORECASE)


def platform_of(documents: Sequence[Any]) -> str | None:
    def fits(name: str, document: Any) -> bool:
        with suppress(InputError):
            return bool(RECOGNISERS[name](document))
        return False

    return next((name for name in RECOGNISERS if sum(fits(name, one) for one in documents) > len(documents) / 2), None)


def json_in_text(documents: Sequence[Any]) -> dict[str, str]:
    """The key `unpack`, if some values are JSON objects in a string."""
    found = _Found(documents)
    keys = [key for key in found.values if "." not in key and found.mostly(key, lambda own: str(own)[:2] == '{"')]
    decoded = ", ".join(f"{_name(key)}: from_json({_name(key)})" for key in keys)
    return {"unpack": f"merge(@, {{{decoded}}})"} if keys else {}


def usual_places(documents: Sequence[Any]) -> dict[str, str]:
    """Keys of `[input]`.

    >>> usual_places([{"requestId": "a", "request": {"inputs": [[1, 2]]}, "reply": {"pred": ["no"], "score": [0.2]}}])
    {'rows': 'request.inputs', 'id': 'requestId', 'prediction': 'reply.pred', 'probabilities': 'reply.score'}
    """
    found = _Found(documents)
    features = found.take((dict, list), _FEATURES)
    found.is_batch = features is not None and found.mostly(features, _is_frame) and plain_name(features) != "features"
    found.is_batch |= features is not None and found.mostly(features, _is_list_of_rows)
    layout = {"rows" if found.is_batch else "features": features or "."}
    if features and found.is_batch and found.mostly(columns := features.removesuffix("data") + "columns", _is_list):
        layout["rows"] = _object({"columns": columns, "data": features})
    for part, (kinds, names) in _PARTS.items():
        if path := found.take(kinds, names, is_rare=part in ("model_version", "context")):
            layout[part] = path
        elif part == "prediction" and not found.is_batch and (path := found.take((list,), names, _is_one_class)):
            layout[part] = f"{path}.0"
        if part == "prediction" and (answer := found.take((dict, list), _ANSWERS, _is_answer)):
            layout["answer"] = answer
    if path := layout.get("probabilities"):
        around = path[: path.rfind(".") + 1]
        names = [around + name for name in ("labels", "classes") if found.mostly(around + name, _is_list)]
        scale = scale_of(path.removeprefix(around))
        if names or scale != "probabilities":
            layout["probabilities"] = _object(({"labels": names[0]} if names else {}) | {scale: path})
    elif "answer" not in layout:
        layout |= _one_for_each_class(found, layout.get("prediction"))
    if (path := layout.get("confidence")) and scale_of(path.rpartition(".")[2]) == "logprobs":
        layout["confidence"] = f"exp({_jmespath(path)})"
    return layout


class _Found:
    """The values at each dotted path, and which paths have been given a part."""

    def __init__(self, documents: Sequence[Any]) -> None:
        self.values: dict[str, list[Any]] = {}
        for path, value in sorted(
            (pair for one in documents for pair in _values(one)), key=lambda pair: pair[0].count(".")
        ):
            self.values.setdefault(path, []).append(value)
        self.is_batch, self._count, self._taken = False, len(documents), list[str]()

    def mostly(self, path: str, holds: Any) -> bool:
        return sum(map(holds, self.values.get(path, ()))) > self._count / 2

    def is_free(self, path: str) -> bool:
        """Neither within a path that is taken, nor around one."""
        return not any(f"{path}.".startswith(f"{own}.") or own.startswith(f"{path}.") for own in self._taken)

    def take(
        self, kinds: tuple[type, ...], names: list[str], holds: Any = None, *, is_rare: bool = False
    ) -> str | None:
        for name in names:
            for path, values in self.values.items():
                if not (re.fullmatch(name, plain_name(path.rpartition(".")[2])) and self.is_free(path)):
                    continue
                own = (one[0] if self.is_batch and type(one) is list and one else one for one in values)
                is_usual = is_rare or self.mostly(path, holds or (lambda _: True))
                if is_usual and Counter(map(type, own)).most_common(1)[0][0] in kinds:
                    self._taken.append(path)
                    return path
        return None


def _values(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if path and value is not None:
        yield path[1:], value
    for key, inner in value.items() if isinstance(value, dict) and depth < _DEPTH else ():
        if key and "." not in key and is_dotted(key):
            yield from _values(inner, f"{path}.{key}", depth + 1)


def _is_list(value: Any) -> bool:
    return type(value) is list


def _is_one_class(value: Any) -> bool:
    return type(value) is list and len(value) == 1 and type(value[0]) not in (list, dict)


def _is_list_of_rows(value: Any) -> bool:
    return type(value) is list and bool(value) and all(type(row) in (list, dict) for row in value)


def _is_frame(value: Any) -> bool:
    """A split frame, or a list of texts."""
    if type(value) is dict:
        return {"columns", "data"} <= value.keys()
    return type(value) is list and all(type(row) is str for row in value)


def _is_answer(value: Any) -> bool:
    """By its shape, or as numbers that sum to 1. An object may hold only the best classes."""
    if is_structured(value):
        return True
    while type(value) is list and value and type(value[0]) in (list, dict):
        value = value[0]
    numbers = list(value.values()) if type(value) is dict else value if type(value) is list else []
    are_shares = len(numbers) > 1 and all(type(own) in (int, float) and 0 <= own <= 1 for own in numbers)
    return are_shares and (0.5 if type(value) is dict else 0.98) < sum(numbers) < 1.02


def _one_for_each_class(found: _Found, prediction: str | None) -> dict[str, str]:
    """Such as proba_no and proba_yes."""
    served = {as_name(value) for value in found.values.get(prediction or "", ()) if type(value) is not list}
    by_prefix: dict[str, dict[str, str]] = {}
    for path in filter(found.is_free, found.values):
        named = _OF_A_CLASS.fullmatch(path.rpartition(".")[2])
        if named and found.mostly(path, lambda value: type(value) in (int, float)):
            by_prefix.setdefault(named[1].lower(), {})[named[2]] = path
    for prefix, paths in by_prefix.items():
        if prefix == "proba" or served & paths.keys():
            scale = scale_of(prefix)
            return {"probabilities": _object(paths) if scale == "probabilities" else f"{{{scale}: {_object(paths)}}}"}
    return {}


def _object(paths: dict[str, str]) -> str:
    return "{" + ", ".join(f"{_name(key)}: {_jmespath(path)}" for key, path in paths.items()) + "}"


def _jmespath(path: str) -> str:
    return ".".join(map(_name, path.split(".")))


def _name(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key)


def outline(value: Any, depth: int = 1) -> str:
    """A message's keys, and the kinds of its values. No value is shown.

    >>> print(outline({"rows": [[1, 2]], "reply": '{"class": "no"}'}))
      "rows": an array of 1, each an array of 2, each a number
      "reply": JSON in text:
        "class": text
    """
    if type(value) is str and value.startswith(("{", "[")):
        with suppress(InputError):
            inner = outline(parse_json(value.encode()), depth)
            return f"JSON in text:{'' if inner.startswith(chr(10)) else ' '}{inner}"
    if type(value) is list and value and depth <= 2 * _DEPTH:
        return f"an array of {len(value):,}, each {outline(value[0], depth)}".replace(" \n", "\n")
    if type(value) is not dict or not value or depth > 2 * _DEPTH:
        return kind(value)
    lines = [
        f"{quoted(key)}: {outline(own, depth + 1)}".replace(" \n", "\n")
        for key, own in list(value.items())[:_KEYS_SHOWN]
    ]
    lines += [f"and {len(value) - _KEYS_SHOWN:,} more"] if len(value) > _KEYS_SHOWN else []
    return "".join(f"\n{'  ' * depth}{line}" for line in lines).removeprefix("\n" if depth == 1 else "")
