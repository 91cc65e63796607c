"""The comparison of two versions, as text that both the terminal and the page show."""

from collections.abc import Sequence

from reference.core.errors import quoted
from reference.reports.pages.tables import Grid
from reference.stats.canary import Comparison, Difference


def about_canary(found: Comparison) -> str:
    canary, older = (
        quoted(name) if name else "the model that names no version" for name in (found.canary, found.baseline)
    )
    if found.error.difference is None:
        return (
            f"It is too early to say how {canary} compares with {older}: no audits or outcomes show both at work "
            "in the same hours."
        )
    opening = (
        f"It is too early to say whether {canary} is better or worse than {older}."
        if found.verdict == "too early"
        else f"The version {canary} is {found.verdict} than {older}."
    )
    error, cost = found.error, found.cost
    errors = (
        f"It errs on {error.canary:.1%} of records against {error.baseline:.1%}, a difference of "
        f"{_points(error)[0]} points ({_points(error)[1]})."
    )
    if not cost or cost.difference is None:
        return f"{opening} {errors}"
    side = "less" if cost.difference < 0 else "more"
    costs = f"Its errors cost {abs(cost.difference):,.3g} {side} a record ({_amounts(cost)[1]})."
    if found.verdict == cost.verdict != error.verdict:
        return f"{opening} Cost decided that, and not the number of errors. {costs} {errors}"
    return f"{opening} {errors} {costs}"


def canary_table(comparisons: Sequence[Comparison]) -> Grid:
    rows = [
        [
            one.canary or "(none)",
            own.verdict,
            what,
            *figures,
            one.baseline or "(none)",
            f"{one.paired:,}",
            f"{one.matched:,}",
        ]
        for one in comparisons
        for what, own, shown in (("error, in points", one.error, _points), ("cost a record", one.cost, _amounts))
        if own and (figures := shown(own))
    ]
    return Grid(
        "Each version against the one before",
        ["canary", "result", "of", "difference", "interval", "older", "paired", "matched"],
        rows,
        "Paired records were judged by both. Matched ones are different records of the same hours. Only audits and "
        "complete outcomes count. The intervals hold at 95%, however often you look.",
    )


def _points(found: Difference) -> tuple[str, str]:
    if found.difference is None:
        return "not known", ""
    return f"{100 * found.difference:+.1f}", f"{100 * found.lower:+.1f} to {100 * found.upper:+.1f}"


def _amounts(found: Difference) -> tuple[str, str]:
    if found.difference is None:
        return "not known", ""
    return f"{found.difference:+,.3g}", f"{found.lower:+,.3g} to {found.upper:+,.3g}"
