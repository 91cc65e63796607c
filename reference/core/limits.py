"""How large a reference may be. docs/limits.md states these for users."""

from typing import Literal

from reference.core.errors import InputError

MAX_ROWS = 1_000_000
MAX_FEATURES = 4_096  # an embedding counts once for each of its numbers
MAX_CLASSES = 1_000
MAX_CELLS = 100_000_000  # rows × columns, of a table and of its encoded form
MAX_NAME_LENGTH = 256  # of an id or a class
MAX_CELL_LENGTH = 8_388_608  # the characters of a cell of CSV
MAX_LINE_LENGTH = 2 * MAX_CELL_LENGTH  # of a line of CSV
MAX_JSON_LENGTH = 2**27  # of a line of JSON, or of a file that is one array
MAX_CELL_NESTING = 64  # levels of JSON in a file
MAX_TEXT_LENGTH = 2_000  # the characters of a free text that are read
MAX_MESSAGE_BYTES = 8 * 2**20  # a Kafka value, or an HTTP body
MAX_NESTING = 32  # levels of JSON in a message
MAX_ROWS_PER_MESSAGE = 1_000  # also of one HTTP request
MAX_TOKENS = 1_000  # of a language model's answer
MAX_EXPRESSION_LENGTH = 2_000
MAX_EXPRESSION_STEPS = 300_000  # of one expression on one message
FITTED_TRAINING_ROWS, FITTED_TRAINING_CELLS = 50_000, 10_000_000  # past either, training rows are sampled


Bound = Literal["cells", "rows"] | None  # which limit a file is held to; only the rows, if just a sample is kept


def most_rows(width: int, bound: Bound = "cells") -> int:
    return min(MAX_ROWS, MAX_CELLS // max(1, width)) if bound == "cells" else MAX_ROWS


def check_rows(table: str, rows: int, width: int, bound: Bound = "cells") -> None:
    if bound and rows > (most := most_rows(width, bound)):
        limit = f"the limit at {width:,} columns" if most < MAX_ROWS else "the limit"
        raise InputError(f"{table} has more than {most:,} rows, {limit}. Fit on a random sample of it.")
