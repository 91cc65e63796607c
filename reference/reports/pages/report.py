"""The page of `report --html`."""

from reference.reports.figures import FEWEST_LABELS
from reference.reports.pages import timeline
from reference.reports.pages import timeline_text as text
from reference.reports.pages.page import BLUE, ORANGE, Plot, Section, labels, new_figure, plot_style, render
from reference.reports.pages.report_tables import report_tables
from reference.reports.report import ClassFigures, Report

_ROWS_LISTED = 50
_CLASSES_DRAWN = 3
_FEWEST_DRAWN = 5  # records behind a step; with fewer, it shows only noise
_TERMS = timeline.TERMS | {
    "Reviewed": "The share of the valid records that went to a person because the monitor doubted them.",
    "Error among accepted": "The true error of the records that did not go to review, those over the budget included.",
    "Precision": "Of the labeled records that were predicted as a class, the share that belong to it.",
    "Recall": "Of the records that are labeled as a class, the share that were predicted as it.",
    "Slice": "The records that meet a condition on one or two columns.",
}


def report_page(title: str, found: Report) -> str:
    concluded = text.timeline_conclusion(found)
    with plot_style():
        sections = [timeline.over_time(found)] if found.overall.valid else []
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
        )


def _facts(found: Report) -> list[tuple[str, str]]:
    facts = timeline.facts(found)
    if found.overall.error is not None or not (complete := found.complete):
        return facts
    known = (f"True error until {text.when(complete.end)}", text.share(complete.error))
    return [known if name == "True error" else (name, value) for name, value in facts]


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
    timeline.steps(axes, periods, precision, BLUE, "precision")
    timeline.steps(axes, periods, recall, ORANGE, "recall")
    timeline.finish(axes, found, "")
    axes.set(title=name, ylim=(0, 1.05))
    return Plot(
        figure,
        f"{drawn.name} is the label of {text.share(drawn.labeled / found.overall.labeled)} of the labeled records. "
        f"A line is absent where a period is not completely labeled, or has fewer than {_FEWEST_DRAWN} such records.",
    )
