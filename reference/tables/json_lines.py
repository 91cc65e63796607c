"""The columns of a JSON Lines file. Each value keeps its own type, as it does in a message."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError
from reference.core.values import objects


def read_json_lines(file: IO[str], name: str) -> list[tuple[str, Cells]]:
    """One object a line, or one array of objects. A key that an object lacks is a missing value."""
    records: list[dict[str, Any]] = []
    keys: dict[str, Any] = {}
    for record in _values(file, name):
        if not isinstance(record, dict):
            raise InputError(f"{name}, row {len(records) + 1}: not a JSON object. Each row maps columns to values.")
        records.append(record)
        keys |= record
        limits.check_rows(name, len(records), len(keys))
    if not records:
        raise InputError(f"{name} is empty.")
    return [(key, objects([record.get(key) for record in records])) for key in keys]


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
