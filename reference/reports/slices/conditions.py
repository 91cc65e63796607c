"""What a slice search finds: the field `slices` of `evaluate --json` and `report --json`."""

import numpy as np

from reference.core.arrays import Bools, Cells, Floats
from reference.core.errors import quoted
from reference.core.schema import Frozen

Column = Floats | Cells  # numbers with NaN where missing, or names with None


class Condition(Frozen):
    """A range, some values, or being missing.

    >>> condition = Condition(column="age", at_least=18, below=25)
    >>> str(condition), condition.holds(np.array([17, 18, 25, np.nan])).tolist()
    ('18 ≤ age < 25', [False, True, False, False])
    """

    column: str
    at_least: float | None = None
    below: float | None = None
    values: list[str] | None = None
    missing: bool = False

    def holds(self, cells: Column) -> Bools:
        if cells.dtype == object:
            wanted = {None} if self.missing else set(self.values or ())
            return np.fromiter((cell in wanted for cell in cells.tolist()), bool, len(cells))
        holds: Bools = np.isnan(cells) == self.missing
        if self.at_least is not None:
            holds &= cells >= self.at_least
        if self.below is not None:
            holds &= cells < self.below
        return holds

    def __str__(self) -> str:
        name = self.column if self.column.isidentifier() else quoted(self.column)
        if self.missing:
            return f"{name} is missing"
        if self.values:
            return f"{name} is {' or '.join(map(quoted, self.values))}"
        if self.at_least is None:
            return f"{name} is not missing" if self.below is None else f"{name} < {self.below:.15g}"
        if self.below is None:
            return f"{name} ≥ {self.at_least:.15g}"
        return f"{self.at_least:.15g} ≤ {name} < {self.below:.15g}"


class Slice(Frozen):
    """Every figure is from the confirming rows, which the search did not see. Intervals are at 95%."""

    description: str
    conditions: list[Condition]  # all of them hold
    rows: int
    errors: int
    share: float  # of the rows
    share_interval: tuple[float, float]
    error: float
    error_interval: tuple[float, float]
    error_elsewhere: float
    share_of_errors: float


class Slices(Frozen):
    rows: int  # all that were given
    errors: int
    columns: int  # that vary, and so could be searched
    confirming_rows: int
    candidates: int  # that the search proposed
    too_few: bool  # errors or columns, for an empty `found` to say anything
    found: list[Slice]  # the most excess errors first
