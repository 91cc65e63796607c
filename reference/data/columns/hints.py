"""Warnings about columns that seem to hold something other than what they were taken for. Each names its flag."""

import re
import shlex
from collections.abc import Collection, Iterator

import numpy as np

from reference.core.arrays import Cells, Floats
from reference.core.errors import quoted
from reference.core.schema import Feature
from reference.core.values import as_category, as_names, as_numbers
from reference.data.columns.named import Named
from reference.data.tables.table import Table

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_OUTPUT = re.compile(
    r"\b(y?pred(s|ict|icted|ictions?|ic[a-z]+)?|prob(as?|s|ability|abilities)?\d*|y ?hat|scored|logits?|softmax)\b"
)
_SCORE = re.compile(r"p ?\d+|p \w+|.*\b(scores?|conf|confidence|likelihood|propensity|output)\b.*")
_CLASS = re.compile(r".*\b(model|output|decision|class|label)\b.*")
_VERSION = re.compile(r"model ?(version|ver|id|name)")
_ID = re.compile(r".*\b(id|uuid|guid|key)")
_SAMPLE = 2_000  # rows


def output_hints(table: Table, features: list[Feature], named: Named, classes: Collection[str]) -> Iterator[str]:
    """A model's output that passes for a feature hides the model's errors, and no record will carry it."""
    lacks_scores = not (named.by_class or named.packed or named.confidence)
    numbers = {f.name: as_numbers(table.plain_numbers(f.name)[:_SAMPLE])[0] for f in features if f.kind == "number"}
    shares = {name: own for name, own in numbers.items() if are_shares(own)} if lacks_scores else {}
    summing = summing_to_one(shares, len(classes))
    for feature in features:
        column, words = feature.name, _words(feature.name)
        if words == "label":
            yield f"Column {quoted(column)} is read as a feature, since it differs from the labels."
            continue
        may_be_served = _OUTPUT.search(words) or (not named.prediction and _CLASS.fullmatch(words))
        if _VERSION.fullmatch(words):
            flag = f"--version-column {_argument(column)}"
        elif may_be_served and set(as_names(table.columns[column][:_SAMPLE], as_category)) <= {*classes, None}:
            flag = f"--prediction-column {_argument(column)}"
        elif _OUTPUT.search(words) or column in summing or (column in shares and _SCORE.fullmatch(words)):
            flag = _flag_for_scores(feature, classes)
        else:
            continue
        yield f"Column {quoted(column)} is read as a feature. If it comes from the model, pass {flag}."


def id_hint(table: Table, column: str, named: Named) -> str:
    """What to add about a column, if it may be the ids that the table seems to lack."""
    if named.id or not _ID.fullmatch(_words(column)):
        return ""
    cells = as_names(table.columns[column][:_SAMPLE]).tolist()
    is_unique = len(cells) >= 20 and len(set(cells)) > 0.9 * len(cells)
    return f" If it names each prediction, pass --id-column {_argument(column)}." if is_unique else ""


def confidence_hints(column: str, predictions: Cells, confidence: Floats, labels: Cells) -> Iterator[str]:
    """With two classes, a confidence under a half is often the other class's score."""
    known = predictions.astype(bool) & ~np.isnan(confidence)
    if len(classes := {*predictions[known], *labels}) != 2:
        return
    for name in sorted(classes):
        own, rest = known & (predictions == name), known & (predictions != name)
        if own.sum() < 5:
            continue
        is_cut = confidence[own].max() <= confidence[rest].min(initial=1)  # as by a threshold on one score
        if confidence[own].max() < 0.5 or (is_cut and np.median(confidence[own]) < 0.5):
            (other,) = classes - {name}
            which = "Every" if confidence[own].max() < 0.5 else "The usual"
            yield (
                f"{which} {quoted(name)} has a confidence under a half. "
                f"A confidence is the probability of the class that was served. If {quoted(column)} is always that of "
                f"{quoted(other)}, pass --probability-column {_argument(f'{other}={column}')}."
            )


def _flag_for_scores(feature: Feature, classes: Collection[str]) -> str:
    if feature.kind == "text":
        return f"--prediction-column {_argument(feature.name)}"
    if feature.kind == "embedding":
        return f"--probability-column {_argument(f'CLASS={feature.name}')} for each class, in the order of its lists"
    for name in sorted(classes, key=len, reverse=True):
        if re.search(rf"(?<![^\W_]){re.escape(name)}\W*$|^p{re.escape(name)}$", feature.name, re.IGNORECASE):
            return f"--probability-column {_argument(f'{name}={feature.name}')}"
    return (
        f"--probability-column {_argument(f'CLASS={feature.name}')} with its class, or "
        f"--confidence-column {_argument(feature.name)} if it is the probability of the class that was served"
    )


def summing_to_one(shares: dict[str, Floats], count: int) -> list[str]:
    """As many columns side by side as there are classes, whatever their names."""
    names = list(shares)
    for start in range(len(names) - count + 1 if count > 1 else 0):
        totals = np.sum([shares[name] for name in names[start : start + count]], axis=0)
        if np.mean(np.abs(totals - 1) < 0.011) > 0.9:
            return names[start : start + count]
    return []


def are_shares(numbers: Floats) -> bool:
    return bool(((numbers > 0) & (numbers < 1)).any() and not ((numbers < 0) | (numbers > 1)).any())


def _words(column: str) -> str:
    return " ".join(_WORD_BREAK.sub(" ", column).lower().split())


def _argument(text: str) -> str:
    """As it would be typed in a shell."""
    return shlex.quote(quoted(text, 200)[1:-1])
