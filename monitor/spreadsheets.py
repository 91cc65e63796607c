"""Users' text in a CSV file."""

import re

_FORMULA = re.compile(r'(^|;)([\s"]*[=+\-@])')
_PLAIN_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell, also one that splits at semicolons.

    >>> [as_text(cell) for cell in ("=1+1", "-1", "a;@b", "a-1")]
    ["'=1+1", '-1', "a;'@b", 'a-1']
    """
    return cell if _PLAIN_NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'\2", cell)
