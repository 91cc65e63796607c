"""When each row of a table was seen."""

import math
import re
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain

import numpy as np

from reference.core.arrays import Bools, Cells, Floats
from reference.core.errors import InputError, quoted
from reference.core.values import as_name, as_numbers, as_time, is_missing_number
from reference.data.tables.table import Table

_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1900, 2200))
_LEAST_MILLISECONDS = 1e11  # in 1973; as seconds it would be in the year 5138
_DAYS = (32_874, 73_051)  # 1990 to 2099 as a spreadsheet counts days. As seconds, all would be on 1 January 1970.
_COMPACT = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)((?:[01]\d|2[0-3])(?:[0-5]\d){0,2})?")
_ADVICE = "--time takes ISO 8601, such as 2030-01-31T14:00Z, or seconds, milli-, micro- or nanoseconds since 1970."


class Times:
    """Reads the column part by part, and counts the rows that are out of order."""

    def __init__(self, column: str) -> None:
        self.column = column
        self._holds_compact_dates: bool | None = None  # such as 20300131 or 2030013114, which are also numbers
        self._last = math.nan
        self._rows = self._steps_back = self._first_step_back = 0

    def read(self, part: Table, cells: Cells, valid: Bools) -> Floats:
        """In seconds since the epoch. An invalid row with no time takes that of the row before it."""
        times = self._seconds(replace(part, columns={self.column: cells}).plain_numbers(self.column))
        known = (times >= _EARLIEST) & (times < _LATEST)
        can_borrow = known.any() or not math.isnan(self._last)
        for row in np.flatnonzero(~known).tolist():
            is_missing = is_missing_number(cells[row])
            if valid[row] or not (is_missing and can_borrow):
                cause = "the time is missing" if is_missing else f"{quoted(cells[row])} is not a usable time"
                raise InputError(f"{part.place(row, self.column)}: {cause}. {_ADVICE}")
            before = times[row - 1] if row else self._last
            times[row] = times[known.argmax()] if math.isnan(before) else before
        back = np.flatnonzero(np.diff(times, prepend=self._last) < 0)
        if len(back) and not self._steps_back:
            self._first_step_back = self._rows + int(back[0]) + 1
        self._steps_back, self._last = self._steps_back + len(back), times[-1]
        self._rows += len(times)
        return times

    def warnings(self) -> list[str]:
        if not self._steps_back:
            return []
        return [
            f"The file is not in order of {quoted(self.column)}: time goes back at {self._steps_back:,} of its rows, "
            f"first at row {self._first_step_back:,}. Records are judged in the file's order, so an incident may be "
            "missed or dated wrongly. Sort the file, oldest first."
        ]

    def _seconds(self, cells: Cells) -> Floats:
        """NaN where a cell holds no time."""
        given = (as_name(cell) or "" for cell in cells if not is_missing_number(cell))
        if self._holds_compact_dates is None and (first := next(given, None)):
            # Some counts of seconds look like an hour's date, so all must. Eight digits are no such count.
            self._holds_compact_dates = all(map(_COMPACT.fullmatch, chain([first], () if len(first) == 8 else given)))
        if self._holds_compact_dates:
            found = (_COMPACT.fullmatch(as_name(cell) or "") for cell in cells.tolist())
            return np.array([_iso(f"{one[1]}T{one[2] or '00'}") if one else math.nan for one in found])
        numbers, is_text = as_numbers(cells)
        if math.isnan(self._last) and not ((numbers < _DAYS[0]) | (numbers >= _DAYS[1])).any():
            numbers[:] = np.nan
        times = numbers.copy()
        for _ in ("milliseconds", "microseconds", "nanoseconds"):
            times[times >= _LEAST_MILLISECONDS] /= 1000
        times[(numbers < 0) | np.array([type(cell) is bool for cell in cells.tolist()])] = np.nan
        times[is_text] = [_iso(str(cell)) for cell in cells[is_text].tolist()]
        return times


def times_in(table: Table, column: str | None, needed: Bools) -> Floats:
    """NaN without a column."""
    if column is None:
        return np.full(len(table), np.nan)
    column = table.require(column, "Check --time.")
    return Times(column).read(table, table.columns[column], needed)


def _iso(text: str) -> float:
    return moment.timestamp() if (moment := as_time(text)) else math.nan
