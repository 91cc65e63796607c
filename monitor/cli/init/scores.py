"""Which classes a model's bare numbers are about, where its own predictions or a reference show it."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from monitor.messages.record import Record
from reference.core import as_name
from reference.serving import Layout, is_chat


def score_keys(layout: Layout, records: Sequence[Record], classes: list[str], notes: list[str]) -> dict[str, Any]:
    """Keys of `[input]`. A record's `confidence` holds its scores as sent. `classes` are the reference's."""
    pairs = [(as_name(one.prediction), _bare(one.confidence)) for one in records if one.confidence is not None]
    if any(type(value) is dict and is_chat(value) for _, value in pairs):
        if not (classes or layout.classes):
            notes.append("Each different answer counts as a class. Name the classes with --class.")
        return {"classes": classes}
    arrays = [(name, row) for name, row in pairs if type(row) is list and {int, float} >= set(map(type, row))]
    if len(arrays) > len(pairs) / 2:
        places = list(map(str, range(len(arrays[-1][1]))))
        # With no prediction to go by, places are the classes, unless the highest is always first.
        is_numbered = not any(name for name, _ in arrays) and any(row and row[0] < max(row) for _, row in arrays)
        if is_numbered and not layout.classes and sorted(classes or places) == sorted(places):
            notes.append("The classes are numbered by their place in the model's array. Name them with --class.")
            return {"classes": places}
        return {"classes": _order(arrays)}
    scores = [(name, value) for name, value in pairs if type(value) in (int, float)]
    if len(scores) <= len(pairs) / 2 or all(value == round(value) for _, value in scores if abs(value) < 1e9):
        return {}
    # A score of exactly 1 must not pass for the class 1.
    keys: dict[str, Any] = {"probabilities": layout.answer} if layout.answer else {}
    served = {name: [value for own, value in scores if own == name] for name, _ in scores if name}
    is_plain = type(records[-1].confidence) is not dict
    if is_plain and (len(served) > 2 or (len(served) == 2 and min(value for _, value in scores) >= 0.5)):
        return {"confidence": layout.answer or layout.probabilities, "probabilities": "`null`"}
    if len(served) == 2:
        return keys | {"classes": sorted(served, key=lambda name: fmean(served[name]))}
    if served or layout.classes or classes:
        return keys
    notes.append(
        'The model gives one score, which is read as the probability of "1" against "0". Name the two with --class.'
    )
    return keys | {"classes": ["0", "1"]}


def _bare(value: Any) -> Any:
    """Without what only wraps the numbers."""
    if type(value) is dict and len(value) == 1 and value.keys() <= {"logits", "logprobs"}:
        value = next(iter(value.values()))
    while type(value) is list and len(value) == 1:
        value = value[0]
    return value


def _order(arrays: list[tuple[str | None, list[float]]]) -> list[str]:
    """Empty unless each place is, at its highest, nearly always one class of its own."""
    votes: dict[int, Counter[str | None]] = {place: Counter() for place in range(max(len(row) for _, row in arrays))}
    for name, row in arrays:
        if row:
            votes[int(np.argmax(row))][name] += 1
    best = [own.most_common(1)[0] if own else (None, 0) for own in votes.values()]
    classes = [name for name, _ in best if name]
    return classes if len(set(classes)) == len(votes) and sum(count for _, count in best) >= 0.7 * len(arrays) else []
