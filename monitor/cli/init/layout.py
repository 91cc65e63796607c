"""Where a message keeps each part of a record, judged by the names and kinds of its values."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from reference.core import as_name
from reference.offline import PREDICTION_NAMES, plain_name

_DEPTH = 3
_SINGLE = (str, int, float, bool)
# For each part: the kinds of value that it takes, and the names that it goes by, the likeliest first.
_PARTS: dict[str, tuple[tuple[type, ...], list[str]]] = {
    "features": (
        (dict, list),
        ["features?(values|vector)?", "inputs?|instances?|attributes|x", "data|payload|request"],
    ),
    "id": ((str, int), ["id", "(prediction|inference|request|record)id", "(event|message|transaction|txn)id|uuid"]),
    "prediction": (_SINGLE, ["predictions?", PREDICTION_NAMES, "class|decision|result|output"]),
    "probabilities": (
        (dict, list, float),
        ["probabilities", "(y|predict|class)?prob(as?|s|ability|abilities)?|scores?"],
    ),
    "confidence": ((float, int), ["confidence", "conf|confidencescore"]),
    "model_version": ((str, int, float), ["modelversion", "version|modelrevision"]),
    "context": ((dict,), ["context", "meta(data)?"]),
}


def guess_layout(documents: Sequence[Any]) -> dict[str, Any]:
    """Keys of `[input]`, for the parts that are not at their usual place.

    >>> guess_layout([{"requestId": "a", "request": {"inputs": [[1, 2]]}, "reply": {"pred": "no", "score": 0.2}}])
    {'features': 'request.inputs.0', 'id': 'requestId', 'prediction': 'reply.pred', 'probabilities': 'reply.score'}
    """
    found = [dict(_values(document)) for document in documents]
    counts = Counter(path for values in found for path in values)
    kinds = {
        path: Counter(type(values[path]) for values in found if path in values).most_common(1)[0][0]
        for path in sorted(counts, key=lambda path: path.count("."))
    }
    layout: dict[str, Any] = {}
    for part, (allowed, names) in _PARTS.items():
        paths = [
            path
            for name in names
            for path, kind in kinds.items()
            if kind in allowed
            and re.fullmatch(name, _plain_name(path))
            and (counts[path] > len(found) / 2 or part in ("model_version", "context"))
            and not any(f"{path}.".startswith(f"{taken}.") for taken in layout.values())
        ]
        # A list of one row stands for that row.
        paths = [path for path in paths if f"{path}.0" not in paths]
        layout |= {part: paths[0]} if paths else {}
    if classes := _classes(found, layout.get("probabilities"), layout.get("prediction")):
        layout["classes"] = classes
    return {part: path for part, path in ({"features": "."} | layout).items() if path != part}


def _values(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if path:
        yield path[1:], value
    if isinstance(value, list) and len(value) == 1 and depth <= _DEPTH:
        yield from _values(value[0], f"{path}.0", depth + 1)
    for key, inner in value.items() if isinstance(value, dict) and depth < _DEPTH else ():
        if key and "." not in key:
            yield from _values(inner, f"{path}.{key}", depth + 1)


def _plain_name(path: str) -> str:
    return plain_name(re.sub(r"(\.0)+$", "", path).rpartition(".")[2])


def _classes(found: list[dict[str, Any]], shares: str | None, served: str | None) -> list[str] | None:
    """The order of an array of probabilities, if the predictions show which class each place stands for."""
    votes: dict[int, Counter[str | None]] = {}
    width = 0
    for values in found if shares and served else ():
        row = values.get(str(shares))
        if isinstance(row, list) and len(row) > 1 and all(type(share) in (int, float) for share in row):
            votes.setdefault(int(np.argmax(row)), Counter())[as_name(values.get(str(served)))] += 1
            width = max(width, len(row))
    classes = [votes[place].most_common(1)[0][0] if place in votes else None for place in range(width)]
    return list(map(str, classes)) if all(classes) and len(set(classes)) == width else None
