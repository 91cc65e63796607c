"""Lists and objects in cells, which CSV holds as text."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np

from reference.core.arrays import Cells
from reference.core.values import is_missing_number

_PRINTED = re.compile(r"(?:array|tensor)\(\[([^\]]*)\][^\]]*\)|\[([^\]]*)\]|\{([^}]*)\}|c?\(([^)]*)\)")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_SPARK_VECTOR = {"type", "size", "indices", "values"}


def member(cell: Any, path: list[str]) -> Any:
    """
    >>> member('{"a": {"b": [1, 2]}}', ["a", "b", "1"]), member({"a": 1}, ["b"])
    (2, None)
    """
    for key in path:
        if isinstance(cell := as_object(cell), dict):
            cell = cell.get(key)
        else:
            members = as_vector(cell)
            cell = members[int(key)] if members is not None and key.isdecimal() and int(key) < len(members) else None
    return cell


def as_vector(cell: Any) -> list[Any] | Cells | None:
    """The list in a cell; None if there is none. Text is JSON, or numbers as NumPy, PyTorch, R or SQL print them.

    >>> as_vector("[1, null]"), as_vector("[ 1.  -2.5\\n  3e-1]"), as_vector("{0.5,2}"), as_vector("(1,234.5)")
    ([1, None], [1.0, -2.5, 0.3], [0.5, 2.0], None)
    """
    if isinstance(cell, str):
        if cell.startswith("["):
            with suppress(ValueError, RecursionError):
                return list(json.loads(cell))
        return _printed_numbers(cell)
    if isinstance(cell, np.ndarray):
        return cell if cell.ndim else None
    return cell if isinstance(cell, list) else list(cell) if isinstance(cell, tuple) else None


def as_object(cell: Any) -> Any:
    """The object or list that a cell holds as JSON text, or else the cell. A dense vector of Spark's is a list."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if isinstance(cell, dict) and cell.keys() == _SPARK_VECTOR:
        return cell["values"] if cell["type"] == 1 else []
    return cell


def first_value(cells: Cells) -> Any:
    return next((cell for cell in cells if not is_missing_number(cell)), None)


def _printed_numbers(text: str) -> list[float] | None:
    if not (found := _PRINTED.fullmatch(_NUMPY_SCALAR.sub(r"\1", text) if "np." in text else text)):
        return None
    pieces = found[found.lastindex or 0].replace(",", " ").split()
    is_amount = text.startswith("(") and ", " not in text  # as accountants write a negative one
    # Whole numbers in other brackets are more often a set or a range, which is a category.
    if len(pieces) > 1 and not is_amount and ("." in text or "[" in text):
        with suppress(ValueError):
            return list(map(float, pieces))
    return None
