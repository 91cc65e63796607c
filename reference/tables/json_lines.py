"""The columns of a JSON Lines file. Each value keeps its own type, as it does in a message."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError
from reference.core.values import objects

MOST_KEYS = 100_000  # of a file that is read in parts, where no limit on cells bounds them


def read_json_lines(file: IO[str], name: str) -> list[tuple[str, Cells]]:
    """One object a line, or one array of objects. A key that an object lacks is a missing value."""
    records: list[dict[str, Any]] = []
    keys: dict[str, Any] = {}
    for record in _objects(file, name):
        records.append(record)
        keys |= record
        limits.check_rows(name, len(records), len(keys))
    return _columns(records, keys)


def survey_json_lines(file: IO[str], name: str) -> tuple[list[str], int]:
    """Every key and the number of rows. It refuses what `read_json_lines` does, but for a file's length."""
    keys: dict[str, Any] = {}
    count = 0
    for record in _objects(file, name):
        count += 1
        keys |= record
        if len(keys) > MOST_KEYS:
            raise InputError(f"{name}, row {count}: over {MOST_KEYS:,} different keys so far. A key names a column.")
    return list(keys), count


def json_lines_parts(
    file: IO[str], name: str, keys: list[str], sizes: Iterable[int]
) -> Iterator[list[tuple[str, Cells]]]:
    records = _objects(file, name)
    for size in sizes:
        yield _columns(list(islice(records, size)), keys)


def _columns(records: list[dict[str, Any]], keys: Iterable[str]) -> list[tuple[str, Cells]]:
    return [(key, objects([record.get(key) for record in records])) for key in keys]


def _objects(file: IO[str], name: str) -> Iterator[dict[str, Any]]:
    row = 0
    for row, record in enumerate(_values(file, name), start=1):
        if not isinstance(record, dict):
            raise InputError(f"{name}, row {row}: not a JSON object. Each row maps columns to values.")
        yield record
    if not row:
        raise InputError(f"{name} is empty.")


def _values(file: IO[str], name: str) -> Iterator[Any]:
    for number, line in enumerate(chain([file.readline().removeprefix("\ufeff")], file), start=1):
        if line.lstrip().startswith("[") and number == 1:
            yield from _parsed(line + file.read(), name, number)
        elif line.strip():
            yield _parsed(line.rstrip(), name, number)


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        value = json.loads(text)
        if "\\ud" in text.lower():  # half of a surrogate pair is no text, and could not be written out again
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {line + error.lineno - 1}: not JSON Lines: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}, line {line}: not usable JSON: {error}.") from error
    return value
