"""The tables of `report`, as text that both the terminal and the page show."""

from collections import Counter

from reference.core.errors import quoted
from reference.reports.breakdowns import Breakdown
from reference.reports.figures import Figures
from reference.reports.pages import timeline_text as text
from reference.reports.pages.canary import canary_table
from reference.reports.pages.tables import Grid, percent, slice_tables
from reference.reports.timeline import ClassFigures, Report, Tally

_IN_A_MATRIX = 6  # classes; a larger matrix fits neither a phone nor a terminal
_ROWS_IN_A_TERMINAL = 15


def report_tables(found: Report, most: int = _ROWS_IN_A_TERMINAL) -> list[Grid]:
    """Of incidents, classes and confusions, `most` are listed."""
    if not found.overall.valid:
        return []
    return [
        *([canary_table(found.comparisons)] if found.comparisons else []),
        *text.change_tables(found.incidents or [], found.changes, most),
        review_table(found),
        *([class_table(found, most), confusion_table(found, most)] if found.classes else []),
        *(own._replace(note=f"{own.note} {_among_labeled(found)}".strip()) for own in slice_tables(found.slices)),
        *([_value_table(found, found.by)] if found.by else []),
        text.period_table(found),
    ]


def review_table(found: Report) -> Grid:
    tallies: dict[str, Tally] = {"went to review": found.caught, "let through": found.let_through}
    if found.over_budget.records:
        tallies["of those, over the budget"] = found.over_budget
    overall, rows = found.overall, tallies.values()
    columns = {"": list(tallies), "records": [f"{own.records:,}" for own in rows]}
    columns["estimated errors"] = [f"{own.estimated_errors:,.0f}" for own in rows]
    if 0 < overall.labeled < overall.valid:
        columns["labeled"] = [f"{own.labeled:,}" for own in rows]
    known = [own.labeled > 0 or not own.records for own in rows]
    name = "errors" if overall.labeled in (0, overall.valid) else "errors in labeled"
    columns[name] = [f"{own.errors:,}" if has else text.NOT_KNOWN for own, has in zip(rows, known, strict=True)]
    notes = [_among_labeled(found, "The count of errors covers")] if overall.labeled else []
    if found.caught.cost is not None:
        columns["their cost"] = [text.amount(own.cost if has else None) for own, has in zip(rows, known, strict=True)]
    if unpriced := found.caught.unpriced + found.let_through.unpriced:
        notes.append(f"The cost leaves out errors whose amount is missing: {unpriced:,}.")
    if found.over_budget.records:
        notes.append("Records over the budget were doubtful, but nobody saw them.")
    cells = list(zip(*columns.values(), strict=True))
    return Grid("Caught by review, and let through", list(columns), cells, " ".join(filter(None, notes)))


def class_table(found: Report, most: int) -> Grid:
    def weakness(own: ClassFigures) -> float:
        return 2 * own.correct / (own.labeled + own.predicted)

    is_cut = len(found.classes) > most
    shown = sorted(found.classes, key=lambda own: (weakness(own), -own.labeled))[:most] if is_cut else found.classes
    cut = f"These are the {most} of {len(found.classes):,} classes with the lowest F1; --json has all. " * is_cut
    return Grid(
        "Precision and recall",
        ["class", "labeled", "predicted", "precision", "recall"],
        [
            [own.name, f"{own.labeled:,}", f"{own.predicted:,}", *map(percent, (own.precision, own.recall))]
            for own in shown
        ],
        (cut + _among_labeled(found)).strip(),
    )


def confusion_table(found: Report, most: int) -> Grid:
    names, partly = [own.name for own in found.classes], _among_labeled(found)
    cells = Counter({(own.label, own.prediction): own.records for own in found.confusion})
    if len(names) <= _IN_A_MATRIX:
        rows = [[label, *(f"{cells[label, prediction]:,}" for prediction in names)] for label in names]
        note = f"A row is a label, and a column is a prediction. {partly}"
        return Grid("Confusion matrix", ["label", *names], rows, note.strip())
    labeled = {own.name: own.labeled for own in found.classes}
    wrong = [(*pair, records) for pair, records in cells.most_common() if pair[0] != pair[1]]
    return Grid(
        "Most frequent confusions",
        ["label", "prediction", "records", "share of the label"],
        [[label, prediction, f"{n:,}", percent(n / labeled[label])] for label, prediction, n in wrong[:most]],
        f"--json has the whole matrix of {len(names):,} classes. {partly}".strip(),
    )


def _value_table(found: Report, by: Breakdown) -> Grid:
    """While outcomes are awaited, no value's true error is known, so that of its labeled records is shown."""
    by = by.model_copy(update={"groups": sorted(by.groups, key=_badness, reverse=True)})
    table, groups = text.group_table(by), [*by.groups, *filter(None, [by.others])]
    table = table._replace(title=f"{table.title}, the worst first")
    if all(own.error is not None or own.labeled_error is None for own in groups):
        return table
    at = table.header.index("true error")
    return table._replace(
        header=[*table.header[:at], "error in labeled"],
        rows=[[*row[:at], text.share(own.labeled_error)] for row, own in zip(table.rows, groups, strict=True)],
        note=_among_labeled(found, "The last column covers"),
    )


def _badness(own: Figures) -> tuple[bool, float]:
    """By the labels. A value with too few comes after those that have enough, by its estimate."""
    return own.labeled_error is not None, (own.estimated_error or 0) if own.labeled_error is None else own.labeled_error


def _among_labeled(found: Report, opening: str = "This covers") -> str:
    overall = found.overall
    if found.known_for and opening == "This covers":
        return f"{opening} only the labeled records that were predicted {', '.join(map(quoted, found.known_for[:5]))}."
    if overall.labeled == overall.valid:
        return ""
    doubt = ", and need not hold for the rest" * (overall.error is None)
    return f"{opening} only the {overall.labeled:,} of {overall.valid:,} records that have a label{doubt}."
