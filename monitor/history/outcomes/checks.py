"""The signs that an import would go wrong. Each refuses it with the cause. They read the table `compared`."""

import math
from collections import Counter
from collections.abc import Collection

from monitor.history.archive import Query
from monitor.history.outcomes.file import EVERY_PREDICTION, LeftOut, Outcomes
from monitor.history.views import Views
from monitor.labels.rule import IMPORT
from reference.core import InputError, quoted

_FEW_ROWS, _ENOUGH_PAIRS, _ENOUGH_OUTCOMES, _MOST_LOOKED_AT = 10, 50, 5, 100_000
_PLAIN = r"ltrim(regexp_replace(lower({}), '[\s{{}}-]', '', 'g'), '0')"  # an id, however it was exported


def _refusal(cause: str) -> InputError:
    return InputError(f"{cause} Nothing was imported.")


def classes_are_known(outcomes: Outcomes, classes: Collection[str]) -> None:
    named = [("--listed", outcomes.listed), ("--others", outcomes.others)]
    for flag, name in named + [("--outcomes-for", name) for name in outcomes.outcomes_for if name != EVERY_PREDICTION]:
        if name is not None and name not in classes:
            raise InputError(f"{flag} {quoted(name)} is not a known class. They are {quoted(', '.join(classes), 300)}.")


def each_has_one_class(query: Query, outcomes: Outcomes) -> None:
    torn = "records = 1" if outcomes.time_column else "records < 2"
    for (name,) in query.rows(f"SELECT id FROM compared WHERE is_torn AND {torn} ORDER BY id LIMIT 1"):
        raise _refusal(f"{outcomes.name} gives the id {quoted(name)} two different classes.")


def ids_are_the_records(views: Views, outcomes: Outcomes, matched: int, unmatched: int) -> None:
    if outcomes.trust_ids:
        return
    query, remedy = views.query, "Check --id-column. If the ids are right, pass --trust-ids."
    lost = f"(SELECT id FROM compared ANTI JOIN judged USING (id) WHERE records = 0 LIMIT {_MOST_LOOKED_AT})"
    alike = f"""SELECT min((given.id, own.id)), count(*) FROM {lost} AS given
                JOIN judged AS own ON {_PLAIN.format("given.id")} = {_PLAIN.format("own.id")}"""
    for pair, count in query.rows(alike) if unmatched else ():
        if count > min(unmatched, _MOST_LOOKED_AT) / 10:
            raise _refusal(
                f"{outcomes.name} has ids such as {quoted(pair[0])}, which the history writes as {quoted(pair[1])}. "
                "Export them as the records have them."
            )
    is_lost = unmatched > matched if outcomes.others is not None else not matched and unmatched >= _FEW_ROWS
    if is_lost:
        ((own, theirs),) = query.rows("SELECT min(id), (SELECT min(id) FROM judged) FROM compared WHERE records = 0")
        which = f"Most ids of {outcomes.name} are not" if matched else f"No id of {outcomes.name} is"
        other = quoted(theirs) if theirs else "no record"
        raise _refusal(f"{which} in the history. It has {quoted(own)}, and the history has {other}. {remedy}")
    if cause := _no_better_than_chance(views) if matched >= _ENOUGH_PAIRS else None:
        raise _refusal(f"The outcomes of {outcomes.name} {cause}, as if its ids were of something else. {remedy}")


def _no_better_than_chance(views: Views) -> str | None:
    """Only where the model was expected to do clearly better, since with a rare class few rows cannot tell."""
    cells = views.query.rows(
        f"""SELECT prediction, label, count(*), fsum(risk) FROM {views.rows}
            JOIN (SELECT id, label FROM compared JOIN classes USING (code)
                  WHERE records = 1 AND id NOT IN (SELECT id FROM kin) LIMIT {_MOST_LOOKED_AT}) USING (id)
            WHERE decision <> 'invalid' GROUP BY ALL"""
    )
    predicted, labeled = Counter[str](), Counter[str]()
    for prediction, label, count, _ in cells:
        predicted[prediction] += count
        labeled[label] += count
    if (total := labeled.total()) < _ENOUGH_PAIRS or min(len(predicted), len(labeled)) < 2:
        return None
    agreed = sum(count for prediction, label, count, _ in cells if prediction == label) / total
    chance = sum(count * labeled[name] for name, count in predicted.items()) / total**2
    expected, spread = 1 - sum(cell[3] for cell in cells) / total, math.sqrt(chance * (1 - chance) / total)
    if abs(agreed - chance) < 3 * spread < expected - agreed:
        return f"agree with the model in {agreed:.0%} of the records, where chance gives {chance:.0%}"
    return None


def nothing_was_missed(outcomes: Outcomes, left_out: LeftOut, ambiguous: int) -> None:
    """A positive that was not understood would pass for a negative."""
    if left_out.unknown or left_out.unlabeled:
        names = ", ".join(map(quoted, left_out.unknown_names))
        cause = f"a class that is not known ({names})" if names else "no label"
        raise _refusal(f"Rows of {outcomes.name} have {cause}, so --others cannot be trusted.")
    if ambiguous:
        raise _refusal(
            f"{ambiguous:,} ids of {outcomes.name} each belong to several records, so --others cannot be trusted. "
            "Pass --time, or add a column `digest`."
        )


def predictions_with_outcomes(views: Views, outcomes: Outcomes) -> list[str] | None:
    """None for all. A model whose alarms are not listed more often than its other records has stopped them itself.

    Reviewed records are no evidence, since a person may have let them through.
    """
    if outcomes.outcomes_for:
        return None if EVERY_PREDICTION in outcomes.outcomes_for else list(outcomes.outcomes_for)
    others = views.query.value(outcomes.others)
    found = views.query.rows(
        f"""SELECT prediction = {others}, min(prediction), count(*), count() FILTER (
                       decision <> 'review'
                       AND (new.label <> {others} OR own.label <> {others} AND label_source = '{IMPORT}'))
            FROM {views.labeled} AS own
            LEFT JOIN (SELECT record, label FROM compared JOIN classes USING (code)) AS new USING (record)
            WHERE decision <> 'invalid' AND NOT is_shadow GROUP BY 1"""
    )
    shares = {is_passed: (name, listed, listed / count) for is_passed, name, count, listed in found}
    if False not in shares:
        return None
    name, listed, share = shares[False]
    if listed >= _ENOUGH_OUTCOMES and share >= shares.get(True, (None, 0, 0))[2]:
        return None
    raise _refusal(
        f"{outcomes.name} lists hardly any record that was predicted {quoted(name)}. Did that prediction keep the "
        f"outcome from happening, as a declined payment can have no chargeback? Then pass --outcomes-for "
        f"{outcomes.others}. If any record could have been listed, pass --outcomes-for {EVERY_PREDICTION}."
    )
