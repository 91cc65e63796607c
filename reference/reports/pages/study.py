"""The page of `study --html`: the paper's four tables and its Figures 2 to 5."""

from collections.abc import Sequence

import numpy as np

from reference.core.arrays import Floats, Ints
from reference.measures.meta import PAPER_MEASURES
from reference.reports.pages.evaluation import MEASURE_TERMS
from reference.reports.pages.page import BLUE, ORANGE, Plot, Section, labels, new_figure, plot_style, render
from reference.reports.pages.tables import about_study, study_tables
from reference.reports.study import Columns, Study

_DRAWN = ("kdn", "td_unpruned")  # as in the paper: one measure that rests on the label, and one that hardly does
_MOST_POINTS, _CLASSES_NAMED = 3_000, 10
_METHOD = (
    "Each row is treated as unlabeled in turn. Its hardness is estimated from the other rows, and compared with the "
    "hardness that its label gives it."
)
_TERMS = {
    "Hardness": "How likely a row is to be classified wrongly. A measure puts a number on one reason for that.",
    "Labeled measure": "One that uses the row's own label, which a new record does not have.",
    "Adjusted measure": "The same idea, changed so that it needs no label. The monitor uses these.",
    "Meta-model": "A regression that is trained to predict a labeled measure from the features.",
    "Spearman correlation": "How alike two measures order the rows: 1 is the same order, and 0 no relation.",
    "Fold": "One of the parts into which the table is cut. Each is estimated from the others.",
}


def study_page(studies: Sequence[Study]) -> str:
    with plot_style():
        summaries = [study.summary() for study in studies]
        lead = "\n\n".join([*map(about_study, summaries), _METHOD])
        sections = [Section(grid.title, table=grid._replace(remarks=())) for grid in study_tables(summaries)]
        sections.append(Section("Correlation with the labeled measures", [_bars(studies)]))
        sections += [Section(own.subject.name, [_classes(own), hardness_maps(own), _scatter(own)]) for own in studies]
        notes = [f"{own.subject.name}: {warning}" for own in studies for warning in own.subject.warnings]
        return render("Hardness without labels", lead, sections, notes=notes, terms=_TERMS | MEASURE_TERMS)


def hardness_maps(study: Study) -> Plot:
    (plane, names), forms = _plane(study), _forms(study)
    figure = new_figure(6)
    grid = figure.subplots(len(_DRAWN), len(forms), sharex=True, sharey=True)
    for row, measure in zip(grid, _DRAWN, strict=True):
        for axes, (form, columns) in zip(row, forms.items(), strict=True):
            shade = _unit(columns[measure])[_drawn(study)]
            dots = axes.scatter(*plane.T, c=shade, s=14, cmap="coolwarm", vmin=0, vmax=1, lw=0, rasterized=True)
            axes.set(title=f"{measure}\n{form}", xlabel=names[0], ylabel=names[1])
            axes.label_outer()
    figure.colorbar(dots, ax=grid, location="bottom", shrink=0.6, label="easy to hard")
    return Plot(figure, "Hardness maps. Each panel is scaled from its easiest row to its hardest.")


def _bars(studies: Sequence[Study]) -> Plot:
    figure = new_figure(0.5 + 2.1 * len(studies))
    places, first = np.arange(len(PAPER_MEASURES)), None
    titles = labels([study.subject.name for study in studies])
    for at, study in enumerate(studies):
        axes, summary = figure.add_subplot(len(studies), 1, at + 1, sharey=first), study.summary()
        first = first or axes
        kinds = (("adjusted_spearman", "adjusted", BLUE, -0.2), ("meta_spearman", "meta-model", ORANGE, 0.2))
        for key, name, colour, shift in kinds:
            if summary[key]:
                axes.bar(places + shift, [value or 0 for value in summary[key].values()], 0.4, color=colour, label=name)
        axes.set_xticks(places, PAPER_MEASURES, rotation=30)
        axes.set(title=titles[at], ylabel="Spearman")
        axes.xaxis.grid(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return Plot(figure, "Higher is closer to the labeled measure. There is no bar where a measure is constant.")


def _classes(study: Study) -> Plot:
    (plane, names), (classes, codes) = _plane(study), study.subject.rows.coded()
    figure = new_figure(3.4 + 0.2 * min(len(classes), _CLASSES_NAMED))
    axes, codes = figure.subplots(), codes[_drawn(study)]
    members = (plane[codes == code] for code in np.unique(codes))
    dots = [axes.scatter(own[:, 0], own[:, 1], s=14, lw=0, rasterized=True) for own in members]
    if len(dots) <= _CLASSES_NAMED:
        figure.legend(dots, labels([classes[code] for code in np.unique(codes)]), loc="outside lower center")
    axes.set(xlabel=names[0], ylabel=names[1])
    return Plot(figure, "The rows, by class.")


def _scatter(study: Study) -> Plot:
    forms, rows = _forms(study), _drawn(study)
    del forms["labeled"]
    figure = new_figure(5)
    for row, measure in zip(figure.subplots(len(_DRAWN), len(forms), squeeze=False), _DRAWN, strict=True):
        for axes, (form, columns), colour in zip(row, forms.items(), (BLUE, ORANGE), strict=False):
            estimate = _unit(columns[measure]) if (form, measure) == ("adjusted", "kdn") else columns[measure]
            axes.scatter(study.labeled[measure][rows], estimate[rows], s=16, c=colour, alpha=0.3, lw=0, rasterized=True)
            axes.set(xlabel=f"{measure}, labeled", ylabel=form)
    return Plot(figure, "Estimates against the labeled measures. Adjusted kdn, an entropy, is scaled from 0 to 1.")


def _forms(study: Study) -> dict[str, Columns]:
    forms = {"labeled": study.labeled, "adjusted": study.adjusted, "meta-model": study.estimated}
    return {name: columns for name, columns in forms.items() if columns}


def _plane(study: Study) -> tuple[Floats, list[str]]:
    """A table's two features, or else its first two principal components."""
    schema, rows = study.subject.schema, _drawn(study)
    if len(schema.numbers) == len(schema.names) == 2:
        return study.subject.rows.records.numbers[rows], labels(schema.numbers)
    points = np.pad(study.points.standard[rows], ((0, 0), (0, 1)))  # a lone feature gets a second axis
    left, sizes, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    return left[:, :2] * sizes[:2], ["component 1", "component 2"]


def _drawn(study: Study) -> Ints:
    return np.random.default_rng(0).permutation(len(study.subject.rows))[:_MOST_POINTS]


def _unit(values: Floats) -> Floats:
    scaled: Floats = (values - values.min()) / (np.ptp(values) or 1)
    return scaled
