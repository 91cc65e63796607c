"""What labels say of the price of a change. Without them it rests on models, which traffic may have left behind."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from reference.core.arrays import Bools
from reference.reports.figures import FEWEST_LABELS, LEAST_LABELED_SHARE
from reference.reports.timeline import Incident
from reference.stream.columns.changes import Price

BEFORE = 4_000  # records before a change, which show how often the model errs without it
_BLOCK = 500
_HARM, _LEAST_ERRORS = 0.01, 10  # what labels alone must show for an incident


class Outcomes(NamedTuple):
    """Of a block of records that are all labeled, or of a random sample of them."""

    before: Bools  # which were wrong, in order
    during: Bools
    hit: Bools  # of those during it: which were known to be hit

    @classmethod
    def of(cls, before: Bools, during: Bools) -> "Outcomes | None":
        """From (records, 3): whether each is labeled, wrong and hit.

        Reviewers label the risky records, so only a block that is labeled whole says what the error was.
        """
        before, during = (
            own[own[:, 0] & (own[:, 0].sum() >= LEAST_LABELED_SHARE * len(own))] for own in (before, during)
        )
        return cls(before[:, 1], during[:, 1], during[:, 2]) if len(during) else None


def sorted_by_harm(
    changes: list[tuple[Incident, bool]], outcomes_of: Callable[[int], Outcomes | None]
) -> tuple[list[Incident], list[Incident]]:
    """The incidents and the others, from each change and whether its estimate makes it one. Labels may too."""
    incidents, others = list[Incident](), list[Incident]()
    for at, (change, is_incident) in enumerate(changes):
        if outcomes := outcomes_of(at):
            # Labels cannot say which of two was to blame, and a change beside an incident most likely was not.
            beside = (one for own, (one, harms) in enumerate(changes) if own != at and (harms or not is_incident))
            change = _with_labels(change, outcomes, alone=not any(_overlap(change, one) for one in beside))
        (incidents if is_incident or _is_shown_harmful(change) else others).append(change)
    return incidents, others


def _overlap(first: Incident, second: Incident) -> bool:
    pairs: Any = (first.start, second.end), (second.start, first.end)
    return all(end is None or start <= end for start, end in pairs)


def _with_labels(change: Incident, outcomes: Outcomes, *, alone: bool) -> Incident:
    """It never added more errors than there were."""
    if change.kind == "invalid" or len(outcomes.during) < FEWEST_LABELS:
        return change
    stated, ends = change.extra_errors, change.extra_errors_range
    price = None if stated is None or ends is None else Price(stated, *ends)
    if measured := _rise(change, outcomes) if alone else None:
        price = _weighed(price, change.records * measured[0], change.records * measured[1])
    if price is None:
        return change
    errors, low, high = np.minimum(price, outcomes.during.mean() * change.records).tolist()
    update = {"extra_errors": errors, "extra_errors_range": (low, high), "extra_error": errors / change.records}
    if change.extra_cost is not None and change.extra_cost_range and stated and stated >= 1:
        cost, (least, most) = change.extra_cost * errors / stated, change.extra_cost_range
        update |= {
            "extra_cost": cost,
            "extra_cost_range": (
                min(least, least + cost - change.extra_cost),
                max(most, most + cost - change.extra_cost),
            ),
        }
    return change.model_copy(update=update | {"priced_by": "labels" if measured else "estimate"})


def _weighed(stated: Price | None, errors: float, spread: float) -> Price:
    """An estimate and a measured rise with its standard error, each weighed by its precision."""
    if stated:
        gap = errors - stated.estimate
        own = abs((stated.low if gap < 0 else stated.high) - stated.estimate) / 2  # on the side that the labels pull to
        # Labels that lie outside of the estimate's range show that it does not hold here.
        if abs(gap) < 2 * np.hypot(own, spread):
            weight = own**2 / (own**2 + spread**2)
            errors, spread = stated.estimate + weight * gap, own * np.sqrt(1 - weight)
    return Price(errors, errors - 2.5 * spread, errors + 2.5 * spread)


def _is_shown_harmful(change: Incident) -> bool:
    low, _ = change.extra_errors_range or (0, 0)
    return change.priced_by == "labels" and not change.expected_by and low >= max(_LEAST_ERRORS, _HARM * change.records)


def _rise(change: Incident, outcomes: Outcomes) -> tuple[float, float] | None:
    """In the error of all records, with its standard error. Records beside the hit ones compare better than earlier."""
    before, during, hit = outcomes
    picks_blindly = change.kind in ("missing", "zero", "stuck") and hit.mean() < 1.2 * change.share
    if picks_blindly and min(hit.sum(), (~hit).sum()) >= max(FEWEST_LABELS, change.share * len(hit) / 4):
        gap, variance = during[hit].mean() - during[~hit].mean(), _variance(during[hit]) + _variance(during[~hit])
        return float(change.share * gap), float(change.share * np.sqrt(variance))
    if len(before) < _BLOCK:
        return None
    blocks = before[len(before) % _BLOCK :].reshape(-1, _BLOCK).mean(axis=1)
    # The error wanders by itself, by more than chance explains.
    wander = max(0.0, float(blocks.var(ddof=1)) - _variance(before) * len(blocks)) if len(blocks) > 1 else 0.0
    return float(during.mean() - before.mean()), float(np.sqrt(_variance(during) + _variance(before) + wander))


def _variance(wrong: Bools) -> float:
    share = (wrong.sum() + 1) / (len(wrong) + 2)
    return float(share * (1 - share) / len(wrong))
