"""The page of `evaluate --html`."""

from typing import TYPE_CHECKING

import numpy as np

from reference.measures.evidence import MEASURES
from reference.reports.conclusion import percentage
from reference.reports.findings import (
    COST_RATES,
    COVERAGES,
    EXPECTED_COST,
    PROBABILITY_COST,
    RISK,
    CostRemoved,
    Evaluation,
)
from reference.reports.pages import tables
from reference.reports.pages.page import BLUE, GREY, ORANGE, Bars, Plot, Section, new_figure, plot_style, render
from reference.reports.pages.tables import TITLES, Grid, percent
from reference.scoring.signals import CONFIDENCE

_ALWAYS = {
    "Reference": "The labeled rows that were evaluated: a sample of traffic that the model was not trained on.",
    "Held out": "Each row is scored by a monitor that was fitted without it, as a new record would be.",
    "Review rate, coverage": "The share of records that is sent to a person, and the share that is accepted: the rest.",
    "Combined risk": "The monitor's probability that a prediction is wrong.",
    "Model's confidence": "The probability that the model itself gave to the class that it served.",
    "Errors caught": "The share of the wrong predictions that is sent to a person.",
    "AUGRC": "The area under the generalised risk-coverage curve: the share of records that are wrong and accepted, "
    "averaged over all review rates.",
    "Badly served": "Even allowing for noise, over half of the class is predicted wrongly, or over a quarter is wrong "
    "and accepted; and that is over twice the share among all rows.",
    "Slice": "The rows that meet a condition on one or two columns. A weak one has clearly more errors than the rest.",
    "Certified": "Shown by a statistical test on rows that were set aside for it, the calibration rows. The level is "
    "the chance that such a test leads to no false claim.",
    "Calibration": "Whether a probability can be taken at its word: of the records with a risk of 20%, one in five "
    "should be wrong. A decile is a tenth of the rows, in order of score.",
}
_COSTS = {
    "Expected cost": "What accepting a prediction costs on average: the calibrated chance of each other class being "
    "the truth, times the cost that you gave for it.",
    "Probability × cost": "The same sum with the model's own probabilities, as they are.",
}
MEASURE_TERMS = {
    "kdn, n2": "How mixed the classes of the nearest rows are, and how near another class is.",
    "cld, svm_margin": "How unsure naive Bayes is, and how near the border of a support vector machine a record lies.",
    "dcp, td_pruned, td_unpruned": "How mixed a record's leaf in a decision tree is, and how deep that leaf lies.",
    "rmd": "How far a record is from the nearest class, against its distance from all rows.",
}
_SURROGATE = {"Surrogate": "A classifier of the monitor's own, which is judged where the model's outputs are lacking."}


def terms_of(found: Evaluation) -> dict[str, str]:
    surrogate = _SURROGATE if found.judges == "surrogate" else {}
    return (
        _ALWAYS | surrogate | (_COSTS if found.cost_removed else {}) | (MEASURE_TERMS if "kdn" in found.scores else {})
    )


if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = {RISK: BLUE, CONFIDENCE: ORANGE, EXPECTED_COST: BLUE, PROBABILITY_COST: ORANGE} | dict(
    zip(MEASURES, ("#2a9d6f", "#9467bd", "#c9a227", "#8c564b", "#e377c2", "#17becf", "#d64550", "#475569"), strict=True)
)
_LEAST_COVERAGE = 0.1  # below it, a handful of rows set the curve
_CLASSES_DRAWN = 10
_WEIGHTED = "Rows are weighted. Every share and rate here is weighted too; counts of rows are not."


def evaluation_page(name: str, found: Evaluation) -> str:
    def section(table: Grid, *plots: Plot) -> Section:
        return Section(table.title, plots, table)

    costs, per_class = found.cost_removed, tables.per_class(found)
    classes = Section(per_class.title, table=per_class, bars=_classes(found))
    has_weak_class = any(own.badly_served for own in found.classes)
    gain = costs.at_review_rate.gain if costs else found.gain
    with plot_style():
        sections = [
            *([section(tables.cost_removed(costs), _cost_removed(costs, found.review_rate))] if costs else []),
            section(tables.errors_caught(found), risk_coverage(found)),
            *([section(tables.target_costs(found))] if found.costs else []),
            section(tables.calibration(found), _reliability(found)),
            *map(section, tables.where_it_fails(found)),
        ]
        sections.insert(0 if has_weak_class else len(sections), classes)
        return render(
            f"Evaluation of {name}",
            found.conclusion,
            sections,
            tone="bad" if has_weak_class and gain != "clear" else gain,
            facts=_facts(found),
            notes=[_WEIGHTED] * found.weighted + found.warnings,
            terms=terms_of(found),
        )


def _facts(found: Evaluation) -> list[tuple[str, str]]:
    facts = [("Held-out rows", f"{found.rows:,}")]
    if found.training_rows:
        facts.append(("Training rows used", f"{found.training_rows:,}"))
    facts.append((f"The {found.judges}'s error{', weighted' if found.weighted else ''}", percent(found.error)))
    what, peer, compared = "Errors caught", "By confidence alone", found.at_review_rate
    if found.cost_removed:
        what, peer, compared = "Cost removed", "By probability × cost", found.cost_removed.at_review_rate
    facts.append((f"{what} at {percentage(found.review_rate)} review", percent(compared.monitor)))
    return facts if compared.peer is None else [*facts, (peer, percent(compared.peer))]


def risk_coverage(found: Evaluation) -> Plot:
    figure = new_figure(4.6)
    axes, shown = figure.subplots(), COVERAGES >= _LEAST_COVERAGE
    for name, score in found.scores.items():
        width, alpha, layer = (2.6, 1, 3) if name in TITLES else (1, 0.65, 2)
        errors = np.array(score.accepted_error)[shown]
        axes.plot(
            COVERAGES[shown],
            errors,
            c=_COLOURS[name],
            lw=width,
            alpha=alpha,
            zorder=layer,
            label=TITLES.get(name, name),
        )
    axes.axhline(found.error, c=GREY, ls="--", lw=1, label="random review")
    axes.axvline(1 - found.review_rate, c=GREY, ls=":", lw=1.4, label=f"{percentage(found.review_rate)} review")
    axes.set(xlabel="Records accepted (coverage)", ylabel="Error among accepted records", xlim=(_LEAST_COVERAGE, 1))
    axes.set_ylim(-0.01 * found.error, 1.25 * found.error or 0.01)
    _finish(axes)
    return Plot(figure, "Each score accepts the records that it doubts least first. A lower curve is better.")


def _cost_removed(costs: CostRemoved, rate: float) -> Plot:
    figure = new_figure(3.8)
    axes = figure.subplots()
    for name, removed in costs.curves.items():
        axes.plot(COST_RATES, removed, c=_COLOURS[name], lw=2.2, label=TITLES[name], zorder=2 + (name == EXPECTED_COST))
    axes.plot(COST_RATES, COST_RATES, c=GREY, ls="--", lw=1, label="random review")
    axes.axvline(rate, c=GREY, ls=":", lw=1.4, label=f"{percentage(rate)} review")
    axes.set(xlabel="Records reviewed", ylabel="Cost removed", xlim=(0, COST_RATES[-1]), ylim=(0, 1.02))
    _finish(axes)
    return Plot(figure, "The records with the highest score are reviewed first. A higher curve is better.")


def _reliability(found: Evaluation) -> Plot:
    figure = new_figure(3.4)
    axes = figure.subplots()
    for name, calibration in found.calibration.items():
        points = [(own.expected, own.observed) for own in calibration.bins]
        axes.plot(*zip(*points, strict=True), "o-", c=_COLOURS[name], label=TITLES[name])
    axes.axline((0, 0), slope=1, c=GREY, ls="--", lw=1, label="calibrated")
    axes.set(xlabel="Expected error", ylabel="Observed error")
    _finish(axes)
    return Plot(figure, "Each point is a decile of the score. Above the dashed line, the score is too optimistic.")


def _classes(found: Evaluation) -> Bars:
    shown = found.classes[:_CLASSES_DRAWN]
    which = f"the {len(shown)} most missed classes" if len(shown) < len(found.classes) else "each class"
    return Bars(
        ("wrong and accepted", "wrong and reviewed"),
        [(own.name, own.miss, own.error - own.miss) for own in shown],
        f"The errors of {which}. The whole bar is the whole class.",
    )


def _finish(axes: "Axes") -> None:
    """The legend goes below, where it fits on a phone too."""
    axes.xaxis.set_major_formatter(_tick)
    axes.yaxis.set_major_formatter(_tick)
    axes.figure.legend(loc="outside lower center", ncols=2)


def _tick(share: float, _: float) -> str:
    return f"{round(100 * share, 4):g}%"
