"""What a single cell means, wherever it came from: a file, a data frame or a message."""

import math
import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from reference.core.arrays import Bools, Cells, Floats

_MISSING_TEXT = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "\\n", "?"}
_MISSING_NUMBER = _MISSING_TEXT | {"none", "-", "--", "–", "—", "."}
BOOLEANS = (("false", "true"), ("0", "1"), ("f", "t"))  # the last is how PostgreSQL exports them
_TRUTH: dict[str | None, bool] = {name: bool(at) for pair in BOOLEANS for at, name in enumerate(pair)}
NO_CLASS = "(no class)"  # the prediction of a model that refused, or said something else than a class
_SPACE_BEFORE_OFFSET = re.compile(r"(?<=\d) (?=[+-]\d\d(:?\d\d)?$)")
_WHOLE_WITH_ZEROS = re.compile(r"(-?(?:0|[1-9]\d*))\.0+")


def as_name(cell: Any) -> str | None:
    """A class or a version as text, so that each way of writing it gives one name.

    >>> [as_name(cell) for cell in (1, 1.0, " 1.0", True, "TRUE", "007", "NA", "", float("nan"))]
    ['1', '1', '1', 'true', 'true', '007', 'NA', None, None]
    """
    if cell is None or (isinstance(cell, float | np.floating) and math.isnan(cell)):
        return None
    text = str(cell).strip()
    if text in ("<NA>", "NaT") and not isinstance(cell, str):  # pandas' own missing values
        return None
    if text.lower() in ("true", "false"):
        return text.lower()
    if text.endswith("0") and (whole := _WHOLE_WITH_ZEROS.fullmatch(text)):
        return whole[1]
    return text or None


def as_id(cell: Any) -> str | None:
    """An id as text. Text stays exactly as it was sent, since its sender will look for it in the verdict.

    >>> [as_id(cell) for cell in (12, 12.0, "12", "12.0", 1.5, "", None, float("nan"))]
    ['12', '12', '12', '12.0', '1.5', None, None, None]
    """
    if isinstance(cell, str):
        return str(cell) if cell.strip() else None
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else as_name(cell)


def as_version(cell: Any) -> str | None:
    """No model is called NULL.

    >>> [as_version(cell) for cell in (2.0, "v2", "NA", "None")]
    ['2', 'v2', None, None]
    """
    return None if is_missing_number(cell) else as_name(cell)


def as_truth(cell: Any) -> bool | None:
    """What a boolean says, however it was exported. None for any other cell."""
    return _TRUTH.get(as_name(cell))


def as_time(text: str) -> datetime | None:
    """ISO 8601. Without an offset it is in UTC, so that a result does not depend on the machine.

    >>> [str(as_time(text)) for text in ("1970-01-01T02:00+01:00", "1970-01-01 00:01:00 UTC", "31/01/2030")]
    ['1970-01-01 01:00:00+00:00', '1970-01-01 00:01:00+00:00', 'None']
    """
    try:
        moment = datetime.fromisoformat(_SPACE_BEFORE_OFFSET.sub("", text.strip().removesuffix(" UTC")))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def as_category(cell: Any) -> str | None:
    name = as_name(cell)
    return None if name is None or name.lower() in _MISSING_TEXT else as_it_looks(name)


def as_it_looks(text: str) -> str:
    """One form for texts that look the same: systems differ in how they write accents and spaces."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def is_missing_number(cell: Any) -> bool:
    return cell is None or str(cell).strip().lower() in _MISSING_NUMBER


def as_names(cells: Cells, convert: Callable[[Any], str | None] = as_name) -> Cells:
    values = cells.tolist()
    # Only text is cached: True and 1 are the same key, and a list is no key at all.
    known = {text: convert(text) for text in {cell for cell in values if type(cell) is str}}
    return objects([known[cell] if type(cell) is str else convert(cell) for cell in values])


def as_numbers(cells: Cells) -> tuple[Floats, Bools]:
    """The numbers in an array of any shape, NaN where missing, and a mask of the cells that are neither.

    >>> as_numbers(np.array(["1.5", 2, None, "n/a", "about 5"], dtype=object))
    (array([1.5, 2. , nan, nan, nan]), array([False, False, False, False,  True]))
    """
    unreadable = np.zeros(cells.shape, bool)
    try:
        return cells.astype(np.float64), unreadable
    except (ValueError, TypeError, OverflowError):
        pass
    if cells.ndim > 1:  # so that one bad cell does not slow the other columns
        columns = [as_numbers(column) for column in cells.T]
        return np.column_stack([c[0] for c in columns]), np.column_stack([c[1] for c in columns])
    numbers = np.full(len(cells), np.nan)
    for at, cell in enumerate(cells.tolist()):
        try:
            numbers[at] = float(cell)
        except OverflowError:
            numbers[at] = math.inf if cell > 0 else -math.inf
        except (ValueError, TypeError):
            unreadable[at] = not is_missing_number(cell)
    return numbers, unreadable


def objects(values: list[Any]) -> Cells:
    """A flat array, even of lists, which `np.array` would nest."""
    return np.fromiter(values, dtype=object, count=len(values))
