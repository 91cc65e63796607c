"""How large a table or a message may be.

Here and elsewhere, a constant whose docstring has "Past it:" is a row of docs/reference/limits.md.
"""

from typing import Literal

from reference.core.errors import InputError

MAX_ROWS = 1_000_000
"""Rows in a reference set, or training rows. Past it: refused; fit on a sample."""
MAX_FEATURES = 4_096
"""Features; in a reference, each number of an embedding counts. Past it: a reference is refused, and a record is a dead
letter.
"""
MAX_CLASSES = 1_000
"""Classes. Past it: a reference is refused, a record with more probabilities is `invalid`, and a refresh keeps the most
frequent classes.
"""
MAX_CELLS = 100_000_000
"""Rows × columns, of a reference and of its encoded form. Past it: refused."""
MAX_NAME_LENGTH = 256
"""Characters in an id, a class or a model version. Past it: a reference is refused, a record is a dead letter, and a
label is skipped with a warning.
"""
MAX_CELL_LENGTH = 8_388_608
"""Characters in a cell of CSV. Past it: refused."""
MAX_LINE_LENGTH = 2 * MAX_CELL_LENGTH
"""Characters in a line of CSV. Past it: refused."""
MAX_JSON_LENGTH = 2**27
"""Characters in a line of JSON, or in a file that is one array. Past it: refused."""
MAX_CELL_NESTING = 64
"""Levels of nesting in a file of JSON. Past it: refused."""
MAX_TEXT_LENGTH = 2_000
"""Characters of a free text that are read. Past it: the rest is not scored."""
MAX_MESSAGE_BYTES = 8 * 2**20
"""Bytes in a Kafka value or an HTTP body. Past it: a dead letter that points at the message, or HTTP 413. Such a label
is skipped with a warning.
"""
MAX_NESTING = 32
"""Levels of nesting in a message or an expression. Past it: a dead letter, or HTTP 400. The expression is refused."""
MAX_ROWS_PER_MESSAGE = 1_000
"""Rows in a message, or records in an HTTP request. Past it: a dead letter, or HTTP 413."""
MAX_TOKENS = 1_000
"""Tokens of a language model's answer. Past it: its log-probabilities are not read."""
MAX_EXPRESSION_LENGTH = 2_000
"""Characters in an expression of a layout. Past it: refused."""
MAX_EXPRESSION_STEPS = 300_000
"""Steps of an expression on one message (16 values or 128 characters that it builds are a step), and cells of CSV in a
value. Past it: a dead letter.
"""
FITTED_TRAINING_ROWS = 50_000
"""Training rows that are fitted. Past it: a random sample is fitted. The file is read in parts, however wide it is."""
FITTED_TRAINING_CELLS = 10_000_000
"""Training rows × encoded columns that are fitted. Past it: a random sample is fitted."""


Bound = Literal["cells", "rows"] | None  # which limit a file is held to; only the rows, if just a sample is kept


def most_rows(width: int, bound: Bound = "cells") -> int:
    return min(MAX_ROWS, MAX_CELLS // max(1, width)) if bound == "cells" else MAX_ROWS


def check_rows(table: str, rows: int, width: int, bound: Bound = "cells") -> None:
    if bound and rows > (most := most_rows(width, bound)):
        limit = f"the limit at {width:,} columns" if most < MAX_ROWS else "the limit"
        raise InputError(f"{table} has more than {most:,} rows, {limit}. Fit on a random sample of it.")
