"""An evaluation in a few sentences. They speak of the review rate that was asked for, and never outrun the interval."""

import numpy as np

from reference.core.arrays import Floats
from reference.core.errors import quoted
from reference.reports.findings import RISK, ClassResult, Comparison, Gain, Ranking
from reference.scoring.signals import CONFIDENCE
from reference.stats.risk_coverage import Curve, lead_interval

_CLASSES_NAMED = 3
_LEAST_ERRORS = 10  # under which resampling understates the noise, so no lead is called clear


def compare(doubt: Floats, peer: Floats | None, losses: Floats, weights: Floats, rate: float) -> Comparison:
    """`losses` are 0 or 1 for errors, or their costs."""
    caught = Curve.of(doubt, losses, weights).caught(rate)
    if peer is None:
        return Comparison(monitor=caught, gain="unknown")
    other = Curve.of(peer, losses, weights).caught(rate)
    if caught is None or other is None:
        return Comparison(monitor=None, gain="none")
    low, high = lead_interval(doubt, peer, losses, weights, rate)
    is_clear = low > 0 and np.count_nonzero(losses) >= _LEAST_ERRORS
    gain: Gain = "none" if caught <= other + 1e-9 else "clear" if is_clear else "unclear"
    return Comparison(monitor=caught, peer=other, interval=(low, high), gain=gain)


def about_classes(classes: list[ClassResult], rate: float) -> str:
    """Empty if no class is badly served."""
    if not (weak := [own for own in classes if own.badly_served]):
        return ""
    opening = "A class is badly served." if len(weak) == 1 else f"{len(weak)} classes are badly served."
    named = [
        f"Of {own.rows:,} rows of {quoted(own.name)}, {own.error:.0%} are predicted wrongly, and at "
        f"{percentage(rate)} review {own.miss:.0%} are wrong and accepted."
        for own in weak[:_CLASSES_NAMED]
    ]
    remedy = "If these errors matter more than others, raise their --cost, or bound them with fit --max-miss."
    return " ".join([opening, *named, remedy])


def about_errors(errors: Comparison, scores: dict[str, Ranking], rate: float, *, surrogate: bool) -> str:
    if errors.monitor is None:
        return "No held-out prediction is wrong, so there is nothing to rank."
    found = f"Reviewing {percentage(rate)} of records catches {errors.monitor:.0%} of the"
    if surrogate:
        return (
            f"{found} errors of the monitor's own SVM, which says nothing of your model. "
            "To judge that, add its predictions on rows that it was not trained on."
        )
    if errors.gain == "unknown":
        return (
            f"{found} model's errors, where a random sample catches {percentage(rate)}. "
            "Add the model's confidence or probabilities to see whether the monitor beats them."
        )
    if errors.interval is None:
        return (
            f"The monitor adds nothing over the model's confidence in ranking this reference's errors. {found} errors "
            "either way. What it still gives is a calibrated risk and a certificate."
        )
    opening = {
        "clear": "finds errors better than the model's confidence does",
        "unclear": "may add nothing over the model's confidence: its lead is within sampling noise",
        "none": "adds nothing over the model's confidence",
    }[errors.gain]
    if errors.interval[1] < 0:
        opening = "adds nothing over the model's confidence, and finds fewer errors"
    change = scores[RISK].augrc / scores[CONFIDENCE].augrc - 1
    return (
        f"At {percentage(rate)} review, the monitor {opening}. It catches {errors.monitor:.0%} of the errors, "
        f"against {errors.peer:.0%} by confidence "
        f"({_lead(errors)}). Averaged over all review rates, {abs(change):.0%} "
        f"{'more' if change > 0 else 'fewer'} errors get through."
    )


def about_costs(costs: Comparison, rate: float) -> str:
    if costs.monitor is None:
        return "No held-out prediction costs anything, so there is no cost to remove."
    found = f"Reviewing the {percentage(rate)} of records with the highest expected cost removes {costs.monitor:.0%}"
    if costs.interval is None:
        return f"{found} of the cost of errors, where a random sample removes {percentage(rate)}."
    result = "The two are within sampling noise."
    if costs.gain == "clear" or costs.interval[1] < 0:
        result = f"The monitor does {'better' if costs.gain == 'clear' else 'worse'}."
    return (
        f"{found} of the cost of errors, against {costs.peer:.0%} for the model's probability times the cost "
        f"({_lead(costs)}). {result}"
    )


def percentage(rate: float) -> str:
    """
    >>> percentage(0.025), percentage(0.07)
    ('2.5%', '7%')
    """
    return f"{round(100 * rate, 6):g}%"


def _lead(found: Comparison) -> str:
    low, high = (round(100 * end) for end in found.interval or (0, 0))
    return f"the difference is {low:+} to {high:+} points, with 95% confidence".replace("-", "−")
