"""The page of `evaluate --html`."""

from typing import TYPE_CHECKING

import numpy as np

from reference.analysis.findings import COVERAGES, RISK, Evaluation
from reference.analysis.reports import tables
from reference.analysis.reports.page import BLUE, GREY, ORANGE, Plot, Section, label, new_figure, plot_style, render
from reference.analysis.reports.tables import TITLES, Grid, percent
from reference.measures.evidence import MEASURES
from reference.scoring.signals import CONFIDENCE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = {RISK: BLUE, CONFIDENCE: ORANGE} | dict(
    zip(MEASURES, ("#2a9d6f", "#9467bd", "#c9a227", "#8c564b", "#e377c2", "#17becf", "#d64550", "#475569"), strict=True)
)
_LEAST_COVERAGE = 0.1  # below it, a handful of rows set the curve
_CLASSES_DRAWN = 15


def evaluation_page(name: str, found: Evaluation) -> str:
    def section(table: Grid, *plots: Plot) -> Section:
        return Section(table.title, plots, table)

    facts = [("Held-out rows", f"{found.rows:,}"), (f"The {found.judges}'s error", percent(found.error))]
    facts += [
        (title, percent(found.scores[key].caught["0.1"]))
        for title, key in (("Caught at 10% review", RISK), ("By confidence alone", CONFIDENCE))
        if key in found.scores
    ]
    with plot_style():
        sections = [
            Section("Risk and coverage", [risk_coverage(found)]),
            section(tables.errors_caught(found)),
            *([section(tables.target_costs(found))] if found.costs else []),
            section(tables.calibration(found), _reliability(found)),
            section(tables.per_class(found), _classes(found)),
        ]
        title = f"Evaluation of {name}"
        return render(title, found.conclusion, sections, tone=found.gain, facts=facts, notes=found.warnings)


def risk_coverage(found: Evaluation) -> Plot:
    figure = new_figure(4.4)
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
    axes.set(xlabel="Records accepted (coverage)", ylabel="Error among accepted records", xlim=(_LEAST_COVERAGE, 1))
    axes.set_ylim(-0.01 * found.error, 1.25 * found.error or 0.01)
    _in_percent(axes)
    figure.legend(loc="outside right center")
    return Plot(figure, "Each score accepts the records that it doubts least first. A lower curve is better.")


def _reliability(found: Evaluation) -> Plot:
    figure = new_figure(3.4)
    axes = figure.subplots()
    for name, calibration in found.calibration.items():
        points = [(own.expected, own.observed) for own in calibration.bins]
        axes.plot(*zip(*points, strict=True), "o-", c=_COLOURS[name], label=TITLES[name])
    axes.axline((0, 0), slope=1, c=GREY, ls="--", lw=1, label="calibrated")
    axes.set(xlabel="Expected error", ylabel="Observed error")
    _in_percent(axes)
    figure.legend(loc="outside right center")
    return Plot(figure, "Each point is a decile of the score. Above the dashed line, the score is too optimistic.")


def _classes(found: Evaluation) -> Plot:
    shown = found.classes[:_CLASSES_DRAWN][::-1]
    figure = new_figure(0.9 + 0.26 * len(shown))
    axes, places = figure.subplots(), np.arange(len(shown))
    missed = [own.miss for own in shown]
    axes.barh(places, missed, 0.6, color=ORANGE, label="wrong and accepted")
    axes.barh(places, [own.error - own.miss for own in shown], 0.6, missed, color=BLUE, label="wrong and reviewed")
    axes.set_yticks(places, [label(own.name) for own in shown])
    axes.set(xlabel="Share of the class", xlim=(0, None))
    axes.xaxis.set_major_formatter(_tick)
    axes.yaxis.grid(False)
    figure.legend(loc="outside right center")
    which = f"the {len(shown)} most missed classes" if len(shown) < len(found.classes) else "each class"
    return Plot(figure, f"The errors of {which}, and how many of them a reviewer would see.")


def _in_percent(axes: "Axes") -> None:
    axes.xaxis.set_major_formatter(_tick)
    axes.yaxis.set_major_formatter(_tick)


def _tick(share: float, _: float) -> str:
    return f"{round(100 * share, 4):g}%"
