"""The tables of `evaluate` and `study`, as text that both the terminal and the page show."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from reference.core.errors import quoted
from reference.measures.meta import PAPER_MEASURES
from reference.reports.conclusion import percentage
from reference.reports.findings import (
    EXPECTED_COST,
    PROBABILITY_COST,
    RISK,
    CostRemoved,
    Evaluation,
    Segment,
    SegmentResult,
    Target,
)
from reference.reports.slices.conditions import Slices
from reference.scoring.signals import CONFIDENCE

TITLES = {
    RISK: "combined risk",
    CONFIDENCE: "model's confidence",
    EXPECTED_COST: "expected cost",
    PROBABILITY_COST: "probability × cost",
}
_CLOSE = 0.7


class Grid(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    remarks: Sequence[str] = ()  # on single rows


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def errors_caught(found: Evaluation) -> Grid:
    return Grid(
        "Errors caught",
        ["score", *_rates(found.scores[RISK].caught), "AUGRC"],
        [
            [TITLES.get(name, name), *map(percent, score.caught.values()), f"{score.augrc:.4f}"]
            for name, score in found.scores.items()
        ],
        "The share of the errors that is reviewed, if the records that a score doubts most go first. "
        "AUGRC is the share of records that are wrong and accepted, averaged over all review rates. Lower is better; "
        f"reviewing at random gives {found.error / 2:.4f}.",
    )


def cost_removed(costs: CostRemoved) -> Grid:
    return Grid(
        "Cost removed",
        ["ranked by", *_rates(costs.removed[EXPECTED_COST])],
        [[TITLES[name], *map(percent, shares.values())] for name, shares in costs.removed.items()],
        f"With no review, errors cost {costs.mean_cost:,.4g} for each record. "
        "A reviewed error is taken to cost nothing.",
    )


def target_costs(found: Evaluation) -> Grid:
    def certified(target: Target) -> str:
        if target.labels_needed:
            return f"needs {'at least' if target.may_need_more else 'about'} {target.labels_needed:,} labels"
        return "not certifiable" if target.certified is None else percent(target.certified)

    with_costs = f" It includes the {percentage(found.review_rate)} reviewed for cost." if found.cost_removed else ""
    return Grid(
        "The review rate that each error target costs",
        ["error among accepted", "observed, by risk", "observed, by confidence", "certified"],
        [
            [percent(own.max_error), percent(own.observed), percent(own.observed_with_confidence), certified(own)]
            for own in found.costs
        ],
        "An observed rate is picked in hindsight, and misses its target on new records about half the time. "
        f"A certified rate is what fit --max-error gives, and holds at level {found.certificate_level:g}.{with_costs}",
        list(dict.fromkeys(own.reason for own in found.costs if own.reason)),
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
        f"Each true class, at {percentage(found.review_rate)} review",
        ["class", "rows", "wrong", "reviewed", "wrong and accepted"],
        [[own.name, f"{own.rows:,}", *map(percent, (own.error, own.reviewed, own.miss))] for own in found.classes],
        "Overall error can hide a rare class. fit --max-miss certifies the last column.",
    )


def slice_tables(slices: Slices | None, rows: str = "labeled records") -> list[Grid]:
    """One table, or none if there is no slice."""
    if not slices or not slices.found:
        return []
    cells = [
        [
            own.description,
            f"{own.rows:,}",
            percent(own.share),
            percent(own.error),
            " to ".join(map(percent, own.error_interval)),
            percent(own.error_elsewhere),
            percent(own.share_of_errors),
        ]
        for own in slices.found
    ]
    header = ["slice", "rows", "share", "error", "95% interval", "error elsewhere", "share of errors"]
    note = (
        f"These were found in {slices.rows - slices.confirming_rows:,} {rows}. The figures are from "
        f"{slices.confirming_rows:,} others, which confirmed them. Slices may overlap."
    )
    return [Grid("Weak slices", header, cells, note)]


def segment_table(segment: Segment) -> Grid:
    rows: list[tuple[str, SegmentResult]] = [(own.value or "(missing)", own) for own in segment.values]
    if segment.others:
        rows.append(("(all other values)", segment.others))
    return Grid(
        f"By {quoted(segment.column)}",
        ["value", "rows", "wrong", "reviewed", "wrong and accepted"],
        [[name, f"{own.rows:,}", *map(percent, (own.error, own.reviewed, own.miss))] for name, own in rows],
    )


def where_it_fails(found: Evaluation) -> list[Grid]:
    return [*slice_tables(found.slices, "rows"), *map(segment_table, found.segments)]


def evaluation_tables(found: Evaluation) -> list[Grid]:
    costs = [cost_removed(found.cost_removed)] if found.cost_removed else []
    return [
        *costs,
        *(table(found) for table in (errors_caught, target_costs, calibration, per_class)),
        *where_it_fails(found),
    ]


def _rates(by_rate: Mapping[str, object]) -> list[str]:
    return [f"at {percentage(float(rate))} review" for rate in by_rate]


def about_study(summary: Mapping[str, Any]) -> str:
    found = {name: value for name, value in summary["adjusted_spearman"].items() if value is not None}
    if not found:
        return f"In {summary['name']} every measure is the same for all rows, so there is nothing to compare."
    close = sum(value >= _CLOSE for value in found.values())
    best, worst = max(found, key=found.__getitem__), min(found, key=found.__getitem__)
    return (
        f"In {summary['name']}, {close} of {len(found)} measures order the rows without labels much as they do with "
        f"them (a correlation of {_CLOSE} or more). The closest is {best} ({found[best]:.2f}), and the furthest "
        f"{worst} ({found[worst]:.2f})."
    )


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
    *first, last = (grid for grid in grids if grid.rows)
    return [*first, last._replace(remarks=[about_study(own) for own in summaries])]
