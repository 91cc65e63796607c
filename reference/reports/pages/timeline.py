"""The pages of `backtest --html` and `report --html`."""

from collections.abc import Sequence
from datetime import UTC
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from reference.reports.breakdowns import Moment, Period
from reference.reports.figures import FEWEST_LABELS, LEAST_LABELED_SHARE
from reference.reports.pages import timeline_text as text
from reference.reports.pages.page import (
    BLUE,
    GREY,
    ORANGE,
    Frame,
    Plot,
    Section,
    labels,
    new_figure,
    plot_style,
    render,
)
from reference.reports.pages.report_tables import report_tables
from reference.reports.timeline import ClassFigures, Report, Timeline

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RED = "#c62f3b"
_INCIDENTS_LISTED = 50
# For ticks that are years, months, days, hours, minutes and seconds apart; the round ones start the next larger unit.
_TICKS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_ROUND_TICKS = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"]
TERMS = {
    "Reviewed": "The share of the valid records that the monitor would have sent to a person, with no audit or budget.",
    "Estimated error": "The mean of the monitor's probability that a prediction is wrong. It uses no label, and holds "
    "only for traffic like the reference.",
    "True error": "The share of the predictions that differ from their label. It is known where there are at least "
    f"{FEWEST_LABELS} labels, and at least {LEAST_LABELED_SHARE:.0%} of the valid records have one.",
    "Error among accepted": "The true error of the records that nobody would have looked at.",
    "Incident": "A change that did harm: it added errors, or its records could not be scored.",
    "Change": "A period in which a column was unlike its past, in all records or in a share of them.",
    "Points of error": "By how much an incident raised the error of all records while it lasted: from 5% to 8% is 3.",
    "Drift": "The traffic as a whole has moved away from the reference, whether or not a column is broken.",
}


def timeline_page(title: str, found: Timeline) -> str:
    concluded = text.timeline_conclusion(found)
    with plot_style():
        sections = [over_time(found)] if found.overall.valid else []
        tables = text.change_tables(found.incidents or [], found.changes, _INCIDENTS_LISTED)
        tables += [text.group_table(found.by)] if found.by else []
        sections += [Section(table.title, table=table) for table in (*tables, text.period_table(found))]
        return render(
            title,
            "\n\n".join(concluded.paragraphs),
            sections,
            tone=concluded.tone,
            facts=facts(found),
            notes=found.warnings,
            terms=TERMS,
        )


def over_time(found: Timeline) -> Section:
    return Section("Over time", [_errors(found), _reviews(found)])


def facts(found: Timeline) -> list[tuple[str, str]]:
    overall = found.overall
    errors = [("Estimated error", text.share(overall.estimated_error)), ("True error", text.share(overall.error))]
    headline = found.headline if isinstance(found, Report) else None
    return [
        *([("Error", text.share(headline.error.estimate))] if headline else []),
        ("Records", f"{overall.records:,}"),
        ("Reviewed", text.share(overall.review_rate)),
        *([] if headline else errors),
        ("Incidents", f"{len(found.incidents or ()):,}" if text.is_watched(found) else text.NOT_KNOWN),
    ]


def _errors(found: Timeline) -> Plot:
    figure, periods = new_figure(3.6), found.periods
    axes, captions = figure.subplots(), [f"Each step is {text.period_name(found)}."]
    steps(axes, periods, [own.estimated_error for own in periods], BLUE, "estimated error")
    if known := [own for own in periods if own.error_interval]:
        steps(axes, known, [own.error for own in known], ORANGE, "true error")
        lower, upper = np.repeat([own.error_interval for own in known if own.error_interval], 3, axis=0).T
        edges, drawn = _edges(known), np.tile([True, True, False], len(known))
        axes.fill_between(edges, lower, upper, where=drawn.tolist(), color=ORANGE, alpha=0.18, lw=0)
        captions.append("The band is the true error's 95% interval.")
    if partly := [own for own in periods if own.error is None and own.labeled_error is not None]:
        steps(axes, partly, [own.labeled_error for own in partly], GREY, "among the labeled only")
    if len(known) < len(periods):
        captions.append(f"The true error is not known{' where its line is absent' * bool(known)}.")
    finish(axes, found, "Error")
    return Plot(figure, " ".join(captions))


def _reviews(found: Timeline) -> Plot:
    figure, periods = new_figure(2.8), found.periods
    axes = figure.subplots()
    steps(axes, periods, [own.review_rate for own in periods], BLUE, "reviewed")
    if found.overall.invalid:
        steps(axes, periods, [own.invalid / own.records for own in periods], GREY, "invalid")
    finish(axes, found, "Share of records")
    return Plot(figure, f"The share of the records that {'went' if found.happened else 'would have gone'} to a person.")


def _edges(periods: Sequence[Period]) -> list[float]:
    """Three for each period: its start, its end, and its end again, where a line can be broken off."""
    return [_x(at) for own in periods for at in (own.start, own.end, own.end)]


def steps(axes: "Axes", periods: Sequence[Period], values: Sequence[float | None], colour: str, name: str) -> None:
    """Broken off where there is no record or no value, so that nothing is drawn for what is not known."""
    heights = np.repeat(np.array(values, dtype=float), 3)
    for at, (own, following) in enumerate(pairwise(periods)):
        if own.end != following.start:
            heights[3 * at + 2] = np.nan
    axes.plot(_edges(periods), heights, c=colour, lw=1.8, label=name, clip_on=False)


def _x(at: Moment) -> float:
    """A row, or days since the epoch, which is what matplotlib's date axes count."""
    return at if isinstance(at, int) else at.timestamp() / 86_400


def finish(axes: "Axes", found: Timeline, name: str) -> None:
    from matplotlib import dates, ticker

    first, last = _x(found.periods[0].start), _x(found.periods[-1].end)
    height = axes.get_xaxis_transform()
    if found.incidents:
        spans = [(_x(own.start), (last if own.end is None else _x(own.end)) - _x(own.start)) for own in found.incidents]
        axes.broken_barh(spans, (0, 1), transform=height, color=_RED, alpha=0.12, lw=0.8, label="incident", zorder=0)
    if drifting := [(_x(own.start), _x(own.end) - _x(own.start)) for own in found.periods if own.drifting]:
        axes.broken_barh(drifting, (0.97, 0.03), transform=height, color="#475569", lw=0, label="drift")
    if found.axis == "row":
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    else:
        days = dates.AutoDateLocator(UTC, minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(days)
        words = dates.ConciseDateFormatter(days, UTC, _TICKS, None, _ROUND_TICKS, False)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(words)
    axes.yaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 4):g}%")
    axes.set(xlabel="Row" if found.axis == "row" else "Time (UTC)", ylabel=name, xlim=(first, last))
    axes.set_ylim(0, max(0.01, 1.12 * min(1, axes.dataLim.y1)))
    axes.figure.legend(loc="outside lower center", ncols=2)


_ROWS_LISTED = 50
_CLASSES_DRAWN = 3
_FEWEST_DRAWN = 5  # records behind a step; with fewer, it shows only noise
_TERMS = TERMS | {
    "Reviewed": "The share of the valid records that went to a person because the monitor doubted them.",
    "Error among accepted": "The true error of the records that did not go to review, those over the budget included.",
    "Precision": "Of the labeled records that were predicted as a class, the share that belong to it.",
    "Recall": "Of the records that are labeled as a class, the share that were predicted as it.",
    "Slice": "The records that meet a condition on one or two columns.",
}


def report_page(title: str, found: Report, frame: Frame | None = None) -> str:
    concluded = text.timeline_conclusion(found)
    with plot_style():
        sections = [over_time(found)] if found.overall.valid else []
        if plots := _class_plots(found):
            sections.append(Section("Precision and recall over time", plots))
        sections += [Section(table.title, table=table) for table in report_tables(found, _ROWS_LISTED)]
        return render(
            title,
            "\n\n".join(concluded.paragraphs),
            sections,
            tone=concluded.tone,
            facts=_facts(found),
            notes=found.warnings,
            terms=_TERMS,
            frame=frame,
        )


def _facts(found: Report) -> list[tuple[str, str]]:
    if found.overall.error is not None or not (complete := found.complete):
        return facts(found)
    known = (f"True error from {text.when(complete.start)} until {text.when(complete.end)}", text.share(complete.error))
    return [known if name == "True error" else (name, value) for name, value in facts(found)]


def _class_plots(found: Report) -> list[Plot]:
    """The rarest classes, since the overall error says little about them. The most frequent is never among them."""
    known = {own.name for period in found.periods if period.error is not None for own in period.classes}
    drawable = [own for own in found.classes if own.name in known and own.labeled >= FEWEST_LABELS]
    rarest = sorted(drawable, key=lambda own: own.labeled)[: min(_CLASSES_DRAWN, max(1, len(drawable) - 1))]
    names = labels([own.name for own in rarest])
    return [plot for own, name in zip(rarest, names, strict=True) if (plot := _class_plot(found, own, name))]


def _class_plot(found: Report, drawn: ClassFigures, name: str) -> Plot | None:
    periods = [period for period in found.periods if period.error is not None]
    each = [next((own for own in period.classes if own.name == drawn.name), None) for period in periods]
    precision = [own.precision if own and own.predicted >= _FEWEST_DRAWN else None for own in each]
    recall = [own.recall if own and own.labeled >= _FEWEST_DRAWN else None for own in each]
    if all(value is None for value in (*precision, *recall)):
        return None
    figure = new_figure(2.8)
    axes = figure.subplots()
    steps(axes, periods, precision, BLUE, "precision")
    steps(axes, periods, recall, ORANGE, "recall")
    finish(axes, found, "")
    axes.set(title=name, ylim=(0, 1.05))
    return Plot(
        figure,
        f"{drawn.name} is the label of {text.share(drawn.labeled / found.overall.labeled)} of the labeled records. "
        f"A line is absent where a period is not completely labeled, or has fewer than {_FEWEST_DRAWN} such records.",
    )
