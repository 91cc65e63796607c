"""A column of NumPy, pandas, Polars or Arrow as cells."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from reference.core.arrays import Cells
from reference.core.values import objects


def as_column(values: Any) -> Cells:
    """Numbers stay a numeric array, and durations become seconds. All else becomes objects, None where missing."""
    if is_arrow(values):
        values = _from_arrow(values)
    missing = np.asarray(values.isna()) if hasattr(values, "isna") else np.ma.getmask(values)
    if missing.any() and hasattr(values, "isna"):
        values = values.astype(object)  # as floats, long nullable integers would lose digits
    cells = objects(values) if isinstance(values, list) else np.asarray(values)
    if cells.dtype.kind == "m":
        cells = cells / np.timedelta64(1, "s")
    if cells.dtype.kind in "iuf" and cells.ndim == 1 and not missing.any():
        return cells
    if cells.ndim > 1:
        cells = objects(list(cells))
    cells = (cells.astype(str) if cells.dtype.kind in "MS" else cells).astype(object)
    if missing.any():
        cells[missing] = None
    first = next((cell for cell in cells if cell is not None), None)
    return objects(list(map(_as_number, cells))) if isinstance(first, Decimal | timedelta | np.timedelta64) else cells


def is_arrow(value: Any) -> bool:
    return type(value).__module__.startswith("pyarrow")


def is_coded(values: Any) -> bool:
    """Whether the column's type says that it holds categories, whatever they look like."""
    kind = values.type if is_arrow(values) else getattr(values, "dtype", "")
    return str(kind).startswith(("category", "dictionary", "Categorical", "Enum"))


def _as_number(cell: Any) -> Any:
    """A warehouse keeps ids as decimals, and a float would lose their last digits."""
    if isinstance(cell, Decimal):
        return int(cell) if cell.is_finite() and cell == cell.to_integral_value() else float(cell)
    if isinstance(cell, np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def _from_arrow(column: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_time(kind):
        return column.cast(pa.string()).to_pylist()
    if pa.types.is_map(kind):
        return [None if pairs is None else dict(pairs) for pairs in column.to_pylist()]
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):  # older writers do not mark their text as text
        return [None if cell is None else cell.decode(errors="backslashreplace") for cell in column.to_pylist()]
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    if pa.types.is_floating(kind.value_type if is_list else kind) or (
        pa.types.is_integer(kind) and not column.null_count
    ):
        return np.array(column.to_numpy(zero_copy_only=False))
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return np.ma.array(column.to_numpy(zero_copy_only=False), mask=np.asarray(column.is_null()))
    return column.to_pylist()
