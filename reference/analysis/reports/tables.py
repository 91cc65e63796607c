"""The tables of `evaluate` and `study`, as text that both the terminal and the page show."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from reference.analysis.findings import REVIEW_RATES, RISK, Cost, Evaluation
from reference.measures.meta import PAPER_MEASURES
from reference.scoring.signals import CONFIDENCE

TITLES = {RISK: "combined risk", CONFIDENCE: "model's confidence"}


class Grid(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def errors_caught(found: Evaluation) -> Grid:
    return Grid(
        "Errors caught",
        ["score", *(f"at {rate:.0%} review" for rate in REVIEW_RATES), "AUGRC"],
        [
            [TITLES.get(name, name), *map(percent, score.caught.values()), f"{score.augrc:.4f}"]
            for name, score in found.scores.items()
        ],
        "AUGRC is the share of records that are wrong and accepted, averaged over all review rates. Lower is better; "
        f"reviewing at random gives {found.error / 2:.4f}.",
    )


def target_costs(found: Evaluation) -> Grid:
    def certified(cost: Cost) -> str:
        if cost.labels_needed:
            return f"needs about {cost.labels_needed:,} labels"
        return "not certifiable" if cost.certified is None else percent(cost.certified)

    return Grid(
        "The review rate that each error target costs",
        ["error among accepted", "observed, by risk", "observed, by confidence", "certified"],
        [
            [percent(cost.max_error), percent(cost.observed), percent(cost.observed_with_confidence), certified(cost)]
            for cost in found.costs
        ],
        "An observed rate is picked in hindsight, and misses its target on new records about half the time. "
        f"A certified rate is what fit --max-error gives, and holds at level {found.certificate_level:g}.",
    )


def calibration(found: Evaluation) -> Grid:
    return Grid(
        "Calibration",
        ["score", "expected error", "observed error", "mean gap by decile"],
        [
            [TITLES[name], percent(own.expected_error), percent(found.error), percent(own.gap)]
            for name, own in found.calibration.items()
        ],
        "Where the gap is small, the mean risk estimates the live error without labels, until the traffic drifts.",
    )


def per_class(found: Evaluation) -> Grid:
    return Grid(
        f"Each true class, at {found.review_rate * 100:g}% review",
        ["class", "rows", "wrong", "reviewed", "wrong and accepted"],
        [[own.name, f"{own.rows:,}", *map(percent, (own.error, own.reviewed, own.miss))] for own in found.classes],
        "Overall error can hide a rare class. fit --max-miss certifies the last column.",
    )


def evaluation_tables(found: Evaluation) -> list[Grid]:
    return [table(found) for table in (errors_caught, target_costs, calibration, per_class)]


def study_tables(summaries: Sequence[Mapping[str, Any]]) -> list[Grid]:
    """The paper's Tables 1 to 4. Those of the meta-models are left out if there were none."""

    def by_measure(title: str, key: str, digits: int) -> Grid:
        rows = [
            [own["name"], *("undefined" if value is None else f"{value:.{digits}f}" for value in own[key].values())]
            for own in summaries
            if own[key]
        ]
        return Grid(title, ["table", *PAPER_MEASURES], rows)

    sizes = ("rows", "features", "classes")
    data = [
        [
            own["name"],
            *(f"{own[key]:,}" for key in sizes),
            "leave-one-out" if own["folds"] == own["rows"] else str(own["folds"]),
        ]
        for own in summaries
    ]
    grids = (
        Grid("Data", ["table", *sizes, "folds"], data),
        by_measure("Mean squared error of the meta-models", "meta_mse", 3),
        by_measure("Spearman correlation: meta-model against labeled", "meta_spearman", 2),
        by_measure("Spearman correlation: adjusted against labeled", "adjusted_spearman", 2),
    )
    return [grid for grid in grids if grid.rows]
