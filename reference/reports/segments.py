"""A reference's held-out results by each value of the columns that the user names."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from reference.core.arrays import Bools, Cells
from reference.core.limits import MAX_NAME_LENGTH
from reference.core.options import Options
from reference.core.values import as_category, as_names, objects
from reference.data.nested import as_object
from reference.data.rows import Rows, row_names
from reference.data.settled import settled
from reference.data.tables.table import Table
from reference.reports.breakdowns import VALUES_LISTED
from reference.reports.findings import Segment, SegmentResult, ValueResult

SegmentValues = Mapping[str, Mapping[str, str | None]]  # by column, and then by a row's name


def segment_values(table: Table, options: Options) -> SegmentValues:
    """Of the segments that the table has, as a column or as a key of the objects in a column `context`."""
    if not options.segments:
        return {}
    reference = settled(table, options)
    found = {name: cells for name in options.segments if (cells := _cells(reference.table, name)) is not None}
    names, labeled = row_names(reference.ids), reference.labels.astype(bool)  # the last with an id counts, as in a fit
    return {
        name: dict(zip(names[labeled], as_names(cells[labeled], as_category), strict=True))
        for name, cells in found.items()
    }


def _cells(table: Table, name: str) -> Cells | None:
    if column := table.find(name):
        return table.columns[column]
    if column := table.find("context"):
        cells = [cell.get(name) if isinstance(cell, dict) else None for cell in map(as_object, table.columns[column])]
        if any(cell is not None for cell in cells):
            return objects(cells)
    return None


def segment_results(segments: SegmentValues, rows: Rows, wrong: Bools, accepted: Bools) -> list[Segment]:
    def figures(among: Bools) -> dict[str, float]:
        shares = {"error": wrong, "reviewed": ~accepted, "miss": wrong & accepted}
        means = {name: float(np.average(own[among], weights=rows.weights[among])) for name, own in shares.items()}
        return {"rows": int(among.sum()), **means}

    def segment(column: str, by_name: Mapping[str, str | None]) -> Segment:
        values = [value and value[:MAX_NAME_LENGTH] for value in map(by_name.get, rows.names)]
        places = {value: at for at, (value, _) in enumerate(Counter(values).most_common(VALUES_LISTED))}
        codes = np.array([places.get(value, -1) for value in values])
        return Segment(
            column=column,
            values=[ValueResult.model_validate({"value": own, **figures(codes == at)}) for own, at in places.items()],
            others=SegmentResult.model_validate(figures(codes < 0)) if (codes < 0).any() else None,
        )

    return [segment(column, by_name) for column, by_name in segments.items()]
