"""The columns of a JSON Lines file. Each value keeps its own type, as it does in a message."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from reference.core import limits
from reference.core.arrays import Cells
from reference.core.errors import InputError
from reference.core.options import Reading
from reference.core.values import objects
from reference.data.tables.sources import Source

MOST_KEYS = 100_000  # of a file that is read in parts, where no limit on cells bounds them


class JsonLines:
    """One object a line, or one array of objects. A key that an object lacks is a missing value."""

    def __init__(self, source: Source, reading: Reading, bounded: bool) -> None:
        self._source, self._encoding, self.rows = source, reading.encoding, 0
        keys: dict[str, Any] = {}
        for record in self._objects():
            self.rows += 1
            keys |= record
            if bounded:
                limits.check_rows(source.name, self.rows, len(keys))
            if len(keys) > MOST_KEYS:
                raise InputError(
                    f"{source.name}, row {self.rows}: over {MOST_KEYS:,} different keys so far. A key names a column."
                )
        self.names = list(keys)

    def parts(self, sizes: Iterable[int]) -> Iterator[list[Cells]]:
        rest = self._objects()
        for size in sizes:
            records = list(islice(rest, size))
            yield [objects([record.get(key) for record in records]) for key in self.names]

    def _objects(self) -> Iterator[dict[str, Any]]:
        for row, record in enumerate(self._values(), start=1):
            if not isinstance(record, dict):
                raise InputError(f"{self._source.name}, row {row}: not a JSON object. Each row maps columns to values.")
            yield record

    def _values(self) -> Iterator[Any]:
        lines, is_first = self._source.lines(self._encoding), True
        for number, line in enumerate(lines, start=1):
            if is_first and line.lstrip().startswith("["):
                yield from _parsed(line + "".join(lines), self._source.name, number)
            elif line.strip():
                is_first = False
                yield _parsed(line.rstrip(), self._source.name, number)


def _parsed(text: str, name: str, line: int) -> Any:
    try:
        value = json.loads(text)
        if "\\ud" in text.lower():  # half of a surrogate pair is no text, and could not be written out again
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {line + error.lineno - 1}: not JSON Lines: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}, line {line}: not usable JSON: {error}.") from error
    if text.count("[") + text.count("{") > limits.MAX_CELL_NESTING and _is_too_deep(value):
        raise InputError(f"{name}, line {line}: nested more than {limits.MAX_CELL_NESTING} levels deep.")
    return value


def _is_too_deep(value: Any) -> bool:
    """What Python can just parse, it may be unable to print."""
    level = [value]
    for _ in range(limits.MAX_CELL_NESTING):
        members = (own.values() if type(own) is dict else own for own in level if type(own) in (dict, list))
        level = [member for values in members for member in values if type(member) in (dict, list)]
    return bool(level)
