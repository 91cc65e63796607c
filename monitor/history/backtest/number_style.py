"""The checks on how a column writes its numbers, for a file that is read in parts.

Whether 1.234 is ambiguous depends on the column's other cells, wherever they are. The first few cells of each form
settle it as all of them would, so only those are kept.
"""

import re
from dataclasses import dataclass
from typing import Any

from reference.core import objects
from reference.offline import Part, Table, TableFile, is_missing_number, refuse_thousands_points

_FORMS = re.compile(
    r"(?P<ambiguous>[+-]?[1-9]\d{0,2}\.\d{3})|(?P<zero>-?0+)|(?P<small>-?0*\d{1,3})"
    r"|(?P<fraction>[+-]?\d*\.\d+)|(?P<grouped>[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?)"
)
_SETTLING = {"fraction", "grouped", "other"}  # without --decimal, one of these shows that a point marks no thousands
_KEPT, _PART_ROWS = 3, 10_000


@dataclass(frozen=True)
class _Sample(Table):
    rows: tuple[int, ...] = ()  # where its cells are in the file

    def place(self, row: int, column: str | None = None) -> str:
        return super().place(self.rows[row], column)


def check_number_style(file: TableFile, columns: list[str], decimal: str | None) -> None:
    """Raises what `fit` would for the whole file. It stops reading once every column is beyond doubt."""
    kept: dict[str, dict[str, dict[int, Any]]] = {column: {} for column in columns if decimal != "."}  # by form and row
    for part in file.parts(_PART_ROWS) if kept else ():
        for column, forms in list(kept.items()):
            if part.columns[column].dtype == object:
                _add(part, column, forms)
            if not decimal and forms.keys() & _SETTLING:
                del kept[column]
        if not kept:
            return
    for column, forms in kept.items():
        cells = dict(sorted(item for own in forms.values() for item in own.items()))
        sample = _Sample(file.name, {column: objects(list(cells.values()))}, decimal, tuple(cells), files=part.files)
        sample.plain_numbers(column)
        refuse_thousands_points(sample, column)


def _add(part: Part, column: str, forms: dict[str, dict[int, Any]]) -> None:
    cells = part.columns[column].tolist()
    known = {text: _form(text) for text in {cell for cell in cells if type(cell) is str}}
    for row, cell in enumerate(cells, start=part.start):
        if len(own := forms.setdefault(known[cell] if type(cell) is str else _form(cell), {})) < _KEPT:
            own[row] = cell


def _form(cell: Any) -> str:
    if isinstance(cell, str) and (found := _FORMS.fullmatch(cell)):
        return str(found.lastgroup)
    return "missing" if is_missing_number(cell) else "other"
