"""The checks on how a column writes its numbers, for a file that is read in parts.

Whether 1.234 is ambiguous depends on the column's other cells, wherever they are. The first few cells of each form
settle it as all of them would, so only those are kept.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from reference.core import objects
from reference.offline import Part, Table, is_missing_number, refuse_thousands_points

_FORMS = re.compile(
    r"(?P<ambiguous>[+-]?[1-9]\d{0,2}\.\d{3})|(?P<zero>-?0+)|(?P<small>-?0*\d{1,3})"
    r"|(?P<fraction>[+-]?\d*\.\d+)|(?P<grouped>[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?)"
)
_SETTLING = {"fraction", "grouped", "other"}  # without --decimal, one of these shows that a point marks no thousands
_KEPT = 3


@dataclass(frozen=True)
class _Sample(Table):
    rows: tuple[int, ...] = ()  # where its cells are in the file

    def place(self, row: int, column: str | None = None) -> str:
        return super().place(self.rows[row], column)


class NumberStyle:
    def __init__(self, file: str, decimal: str | None) -> None:
        self._file, self._decimal = file, decimal
        self._kept: dict[str, dict[str, dict[int, Any]]] = defaultdict(dict)  # by column, form and row

    def add(self, part: Part, column: str) -> None:
        cells, forms = part.columns[column], self._kept[column]
        if cells.dtype != object or self._decimal == "." or (not self._decimal and forms.keys() & _SETTLING):
            return
        for row, cell in enumerate(cells.tolist(), start=part.start):
            if len(kept := forms.setdefault(_form(cell), {})) < _KEPT:
                kept[row] = cell

    def check(self) -> None:
        """Call it after the last part. Raises what `score` would for the whole file."""
        for column, forms in self._kept.items():
            cells = dict(sorted(item for kept in forms.values() for item in kept.items()))
            sample = _Sample(self._file, {column: objects(list(cells.values()))}, self._decimal, tuple(cells))
            sample.plain_numbers(column)
            refuse_thousands_points(sample, column)


def _form(cell: Any) -> str:
    if isinstance(cell, str) and (found := _FORMS.fullmatch(cell)):
        return str(found.lastgroup)
    return "missing" if is_missing_number(cell) else "other"
