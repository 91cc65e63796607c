"""What kind of feature a column holds, judged from its cells."""

import re
from collections import Counter

import numpy as np

from reference.core.arrays import Cells, Floats
from reference.core.errors import InputError, Problem, quoted
from reference.core.schema import Feature
from reference.core.values import BOOLEANS, as_category, as_names, as_numbers, is_missing_number
from reference.data.columns.dates import holds_dates, is_date
from reference.data.nested import as_vector, first_value
from reference.data.tables.table import Table, ThousandsPoints

UNIQUE_TEXT = "nearly every row has its own text"
_DATES = "it holds dates, and traffic will never repeat them"
_SAMPLE = 1_000  # cells
_CUT_SHORT = re.compile(r"(array\(|tensor\()?\[[-+\d.e,\s]*\s\.\.\.,?\s")
_BARE_NUMBERS = re.compile(r"(-?\d+\.\d+(e[+-]?\d+)?[\s,;|]+){2,}-?\d+\.\d+(e[+-]?\d+)?")
_INDEX_NAME = re.compile(r"Unnamed: \d+|__index_level_\d+__")
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.IGNORECASE)
_DRESSED_NUMBER = re.compile(r"[(+\-−'$€£¥ ]*\d([\d.,' \u00a0\u202f]*\d)?(e[+-]?\d+)?[\s%$€£¥)\-]*", re.IGNORECASE)
_MARKS = 'For 1,5 or 1.234,5 pass --decimal ","; for 1,234.5 pass --decimal ".".'


def feature_in(table: Table, column: str, warnings: list[str]) -> Feature | str:
    """The feature that the column holds, or why it holds none."""
    cells = table.plain_numbers(column)
    if _INDEX_NAME.fullmatch(column) or (column.lower() in ("index", "level_0") and _counts_rows(cells)):
        return "it is a data frame's index"
    if (first := first_value(cells)) is None:
        return "it is empty"
    if column in table.coded:
        return _text_feature(table, column, cells, warnings)
    if cells.dtype != object:
        return _number_feature(column, cells)
    if as_vector(first) is not None and (found := _embedding(column, cells)):
        return found
    if isinstance(first, dict | list | np.ndarray):
        return "it holds nested values"
    if _NUMBER.fullmatch(str(first).strip()):
        numbers, unreadable = as_numbers(cells)
        if not unreadable.any():
            ThousandsPoints().see(table, column).refuse()
            return _number_feature(column, numbers)
    return _text_feature(table, column, cells, warnings)


def boolean_spellings(cells: Cells, kind: str) -> tuple[str, str] | None:
    """How a feature writes false and true, if it holds nothing else."""
    if kind == "number":
        numbers = as_numbers(cells[:_SAMPLE])[0]  # which settles most columns
        numbers = as_numbers(cells)[0] if _are_bits(numbers) else numbers
        return ("0", "1") if _are_bits(numbers) else None
    values = set(as_names(cells, as_category).tolist()) - {None} if kind == "text" else set()
    mixed = BOOLEANS[0] if values and values <= {*BOOLEANS[0], *BOOLEANS[1]} else None
    return next((pair for pair in BOOLEANS if values and values <= set(pair)), mixed)


def _are_bits(numbers: Floats) -> bool:
    return bool(((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all())


def _embedding(column: str, cells: Cells) -> Feature | str | None:
    """None if the lists are not of numbers. Where nearly all have one length, another is a mistake, and is refused."""
    sample = [first_value(cells), *cells[:: 1 + len(cells) // _SAMPLE]]
    vectors = [vector for vector in map(as_vector, sample) if vector is not None and len(vector)]
    if not vectors or any(isinstance(vector[0], str | dict | list | np.ndarray) for vector in vectors):
        return None
    if not all(isinstance(own, int | np.integer) for vector in vectors for own in vector):
        ((width, count),) = Counter(map(len, vectors)).most_common(1)
        is_even = count >= 0.9 * len(vectors)
    else:  # such as the products in a basket
        width = len(vectors[0])
        is_even = all(len(vector) == width for vector in map(as_vector, cells) if vector is not None)
    return Feature(name=column, kind="embedding", width=width) if is_even else "its lists differ in length"


def _number_feature(column: str, numbers: Floats) -> Feature | str:
    return _DATES if holds_dates(column, numbers) else Feature(name=column, kind="number")


def _text_feature(table: Table, column: str, cells: Cells, warnings: list[str]) -> Feature | str:
    """A column that is mostly numbers is refused: read as text, it would lose their order without a word."""
    texts = {row: str(cell).strip() for row, cell in enumerate(cells.tolist()) if not is_missing_number(cell)}
    odd = {row: text for row, text in texts.items() if not _NUMBER.fullmatch(text)}
    if sum(count for text, count in Counter(odd.values()).items() if is_date(text)) > 0.9 * len(texts):
        return _DATES
    if column in table.coded or boolean_spellings(cells, "text"):
        return _unless_unique(column, texts)
    if _CUT_SHORT.match(first := next(iter(texts.values()))):
        return 'its lists were cut short with "..." when they were saved. Write them whole, as JSON'
    if _BARE_NUMBERS.fullmatch(first) and _unless_unique(column, texts) == UNIQUE_TEXT:
        return "it holds several numbers a cell. If it is an embedding, write each as JSON: [0.1, 0.2]"
    dressed = [row for row, text in odd.items() if _DRESSED_NUMBER.fullmatch(text)]
    words, distinct = len(odd) - len(dressed), len(set(texts.values()))
    if 10 <= words <= len(texts) / 2 and words >= len(texts) / 10 and distinct <= 12:  # such as 1, 2, 3, more
        warnings.append(f"Column {quoted(column)} mixes a few numbers with words, and is read as text.")
    elif words <= len(texts) / 2:
        row = (dressed or list(odd))[0]
        marks = f"{_MARKS} Otherwise fix"
        raise InputError(
            f"{table.place(row, column)}: {quoted(odd[row])} is not a number. "
            f"{marks if dressed else 'Fix'} it, or pass --categorical {quoted(column)}."
        )
    return _unless_unique(column, texts)


def _unless_unique(column: str, texts: dict[int, str]) -> Feature | str:
    distinct = len(set(texts.values()))
    if distinct >= 10 and distinct > (0.45 if distinct >= 100 else 0.9) * len(texts):  # 0.5 in a doubled export
        return UNIQUE_TEXT
    return Feature(name=column, kind="text")


def decimal_advice(problem: Problem) -> str:
    """What to add to a record's problem, if the value that it quotes looks like a number in a local style."""
    return f" {_MARKS}" if re.search(r"\d,\d", problem.got or "") else ""


def _counts_rows(cells: Cells) -> bool:
    numbers, _ = as_numbers(cells)
    return bool((numbers == np.round(numbers)).all()) and len(np.unique(numbers)) == len(numbers)
