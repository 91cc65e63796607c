"""The names that people give a model's outputs, such as y_pred and y_prob. A column must also hold what it is named."""

import re
from collections.abc import Collection

import numpy as np

from reference.core.arrays import Cells
from reference.core.errors import InputError, quoted
from reference.core.options import Options
from reference.core.schema import positive_class
from reference.core.values import as_names, as_numbers, as_truth, is_missing_number
from reference.data.answers import is_structured
from reference.data.columns.hints import are_shares, summing_to_one
from reference.data.columns.model_outputs import plain_name, scale_of
from reference.data.columns.named import Named
from reference.data.logs.files import as_sent
from reference.data.nested import as_object, first_value
from reference.data.tables.table import Table

PREDICTION_NAMES = "(y?pred(ict|icted|ictions?)?|scored)(class|labels?)?|yhat|modeloutput"
_PROBABILITY = "(y|ypred|predict|predicted|pred|class)(prob(as?|s|ability|abilities)?)|yscore"
_SAMPLE = 20_000  # rows
_BESIDE_A_PREDICTION = "prob(as?|s|ability)?"  # alone, it may well be a feature


def with_usual_names(table: Table, options: Options, named: Named, warnings: list[str]) -> Options:
    """As if the user had named the outputs that the table seemed to lack. A column that they have described stays."""
    described = (
        *options.ignore,
        *options.categorical,
        *options.text,
        *options.signals,
        options.group,
        options.weight,
        options.time,
    )
    taken = {*named.roles(), *(table.find(name) for name in described if name)}
    taken |= table.aside
    if table.given or not named.label:
        return options

    def called(pattern: str) -> list[str]:
        return [one for one in table.columns if one not in taken and re.fullmatch(pattern, plain_name(one))]

    classes, served = _classes_in(table.columns[named.label]), named.prediction
    if not served and (
        served := _only(table, _of_classes(table, called(PREDICTION_NAMES), classes), "--prediction-column")
    ):
        options = options.model_copy(update={"prediction_column": served})
        warnings.append(f"Column {quoted(served)} is read as the model's prediction. If it is none, pass --ignore.")
    if named.by_class or named.packed or named.confidence:
        return options
    if found := _by_shape_or_scale(table, called(".*"), classes, served):
        warnings.append(f"{found[1]} If that is wrong, pass --ignore.")
        return options.model_copy(update=found[0])
    if served and (by_class := _one_for_each_class(table, called(".*"), as_names(table.columns[served]))):
        warnings.append(
            f"These columns are read as the model's probabilities: {', '.join(map(quoted, by_class.values()))}."
        )
        return options.model_copy(update={"probability_columns": by_class})
    candidates = called(f"{_PROBABILITY}|{_BESIDE_A_PREDICTION}" if served else _PROBABILITY)
    if column := _only(table, [one for one in candidates if _holds_shares(table, one)], "--probability-column"):
        if scored := _scored_class(table, column, served, classes):
            update: dict[str, object] = {"probability_columns": {scored: column}}
        else:
            update = {"confidence_column": column}
        options = options.model_copy(update=update)
        of = quoted(scored) if scored else "the class that it served"
        warnings.append(f"Column {quoted(column)} is read as the model's probability of {of}.")
    return options


def _by_shape_or_scale(
    table: Table, columns: list[str], classes: set[str], served: str | None
) -> tuple[dict[str, object], str] | None:
    """The options for whole answers, logits or log-probabilities, and what to say of them."""
    firsts = {column: as_object(first_value(table.columns[column][:_SAMPLE])) for column in columns}
    wholes = [
        column
        for column, first in firsts.items()
        if (column not in ("features", "context") and is_structured(as_sent(first)) and _has_more_than_a_name(first))
        or (isinstance(first, dict) and scale_of(column) != "probabilities")
    ]
    if column := _only(table, wholes, "--answer-column"):
        return {"answer_column": column}, f"Column {quoted(column)} is read as the model's answer."
    columns = [column for column in columns if "log" in plain_name(column) and _is_numeric(table, column)]
    alone = [column for column in columns if scale_of(column) != "probabilities"]
    for scale, words in (("logits", "logits"), ("logprobs", "log-probabilities")):
        by_class = {
            name: own
            for name in sorted(classes)
            for own in columns
            if own not in alone and scale_of(own, name) == scale
        }
        if by_class and len(classes) in (2, len(by_class)):
            listed = ", ".join(map(quoted, by_class.values()))
            return {"probability_columns": by_class}, f"These columns are read as the model's {words}: {listed}."
    for column in alone if served else ():
        if scale_of(column) == "logprobs" and not (as_numbers(table.plain_numbers(column))[0] > 1e-6).any():
            said = f"Column {quoted(column)} is read as the log-probability of the class that was served."
            return {"confidence_column": column}, said
    return None


def _has_more_than_a_name(answer: object) -> bool:
    """{"class": "economy"} may well be a feature."""
    return not (isinstance(answer, dict) and all(type(value) is str for value in answer.values()))


def _one_for_each_class(table: Table, columns: list[str], predictions: Cells) -> dict[str, str]:
    """Whatever their names: they sum to 1, and the largest nearly always is that of the class that was served."""
    predictions, classes = predictions[:_SAMPLE], sorted(_classes_in(predictions))
    numbers = {name: as_numbers(table.columns[name][:_SAMPLE]) for name in columns if _is_numeric(table, name)}
    shares = {name: own for name, (own, _) in numbers.items() if are_shares(own)}
    if not (found := summing_to_one(shares, len(classes))):
        return {}
    largest = np.argmax([np.nan_to_num(shares[name]) for name in found], axis=0)
    votes = np.array([np.bincount(largest[predictions == name], minlength=len(found)) for name in classes])
    by_class = {name: found[at] for name, at in zip(classes, votes.argmax(axis=1), strict=True)}
    return (
        by_class if len(set(by_class.values())) == len(found) and votes.max(axis=1).sum() >= 0.9 * votes.sum() else {}
    )


def _is_numeric(table: Table, column: str) -> bool:
    return not as_numbers(table.columns[column][:20])[1].any()


def _classes_in(cells: Cells) -> set[str]:
    return {name for name in set(as_names(cells).tolist()) if not is_missing_number(name)}


def _of_classes(table: Table, columns: list[str], classes: Collection[str]) -> list[str]:
    def plain(names: Collection[str]) -> set[object]:
        return {name.casefold() if (truth := as_truth(name)) is None else truth for name in names}

    found = {column: plain(_classes_in(table.columns[column])) for column in columns}
    return [column for column, own in found.items() if own and len(own & plain(classes)) >= len(own) / 2]


def _only(table: Table, columns: list[str], flag: str) -> str | None:
    if len(columns) > 1:
        raise InputError(
            f"{table.name}: {quoted(columns[0])} and {quoted(columns[1])} both look like the model's output. "
            f"Name the right one with {flag}, and --ignore the other."
        )
    return next(iter(columns), None)


def _holds_shares(table: Table, column: str) -> bool:
    numbers, unreadable = as_numbers(table.plain_numbers(column))
    return bool(not unreadable.any() and np.isfinite(numbers).any() and not ((numbers < 0) | (numbers > 1)).any())


def _scored_class(table: Table, column: str, served: str | None, classes: set[str]) -> str | None:
    """None for a confidence, which with two classes is hardly ever under a half."""
    shares = as_numbers(table.plain_numbers(column))[0]
    predictions = as_names(table.columns[served]) if served else np.full(len(table), None)
    predicted = _classes_in(predictions[~np.isnan(shares)])
    if served and (len(set(map(str.casefold, classes))) > 2 or (len(predicted) == 2 and np.nanmin(shares) >= 0.5)):
        return None
    if len(predicted) == 2:
        return max(sorted(predicted), key=lambda name: np.nanmean(shares[predictions == name]))
    if positive := positive_class(classes):
        return positive
    raise InputError(
        f"{table.name}: {quoted(column)} looks like the model's probability, and nothing says of which class. "
        f"Pass --probability-column CLASS={column}, or --ignore it."
    )
