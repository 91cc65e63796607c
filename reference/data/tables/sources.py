"""Where a table's bytes are: a file, a folder of parts, a pattern, or standard input."""

import glob
import gzip
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from reference.core.errors import InputError

STDIN = Path("-")
_WILDCARD = re.compile(r"[*?[]")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Source:
    """One file."""

    path: Path
    name: str  # for error messages
    ending: str  # such as ".csv", which says its format
    gzipped: bool = False
    partition: Mapping[str, str | None] = field(default_factory=dict)  # from folders such as country=DE
    copy: IO[bytes] | None = None  # of a pipe, which can be read only once. It is deleted with this object.

    def lines(self, encoding: str | None, longest: int) -> Iterator[str]:
        opener: Any = gzip.open if self.gzipped else open
        try:
            with opener(self.path, "rt", encoding=encoding or "utf-8", newline="") as file:
                for number, line in enumerate(iter(partial(file.readline, longest + 1), ""), start=1):
                    if len(line) > longest:
                        raise InputError(f"{self.name}, line {number}: longer than {longest:,} characters, the limit.")
                    yield line.removeprefix("\ufeff") if number == 1 else line
        except UnicodeError as error:
            advice = "Save it as UTF-8, or pass --encoding (cp1252, utf-16, ...)."
            advice += "" if self.ending else " If it is not CSV, pass --format."
            raise InputError(f"{self.name} is not {encoding or 'UTF-8'} text. {advice}") from error
        except (OSError, EOFError, LookupError, zlib.error) as error:
            raise InputError(f"{self.name} cannot be read: {error}.") from error


def name_of(paths: Sequence[Path]) -> str:
    first = "standard input" if paths[0] == STDIN else str(paths[0])
    return first if len(paths) == 1 else f"{first} to {paths[-1]}"


def files_of(path: Path) -> list[Path]:
    """The files that a table's path stands for, in the order of their names, with 9 before 10.

    As in Spark and Hive, a part's name or folder does not start with `_` or `.`: those hold marks and checksums.
    """
    if path == STDIN or (path.exists() and not path.is_dir()):
        return [path]
    matches = [path] if path.is_dir() else list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise InputError(f"{path}: no such file.")
    found = {file for match in matches for file in (match.rglob("*") if match.is_dir() else [match])}
    for log in (file for file in found if file.name == "_delta_log"):
        raise InputError(f"{log.parent} is a Delta table, whose files also hold deleted rows. Export it as Parquet.")
    depth = len(_root(path).parts)
    files = [file for file in found if not file.is_dir() and not any(map(_is_hidden, file.parts[depth:]))]
    if not files:
        raise InputError(f"{path} holds no file of a table.")
    return sorted(files, key=_in_order)


def sources_of(paths: Sequence[Path]) -> list[Source]:
    """Without the empty files, which a job leaves for a part with no rows."""
    # A shell has put the matches in place of the pattern, so their common folder is all that is known of it.
    root = _root(paths[0]) if len(paths) == 1 else Path(os.path.commonpath([path.absolute() for path in paths]))
    files = dict.fromkeys(file for path in paths for file in files_of(path) if not _is_mark(file, paths))
    sources = [source for file in files if (source := _source(file, root)).path.stat().st_size]
    if not sources:
        raise InputError(f"{name_of(paths)} is empty.")
    return sources


def _source(file: Path, root: Path) -> Source:
    name = file.name.lower()
    ending, gzipped = Path(name.removesuffix(".gz")).suffix or root.suffix.lower() * root.is_dir(), name.endswith(".gz")
    try:
        if file != STDIN and file.is_file():
            folders = file.absolute().parts[len(root.absolute().parts) : -1]
            pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
            return Source(file, str(file), ending, gzipped, {key: None if v == _NO_VALUE else v for key, v in pairs})
        copy = tempfile.NamedTemporaryFile(prefix="hardness-")  # noqa: SIM115
        if file == STDIN:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with file.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
        copy.flush()
    except OSError as error:
        raise InputError(f"{name_of([file])} cannot be copied to a temporary file: {error.strerror}.") from error
    return Source(Path(copy.name), name_of([file]), "" if file == STDIN else ending, gzipped, copy=copy)


def _root(path: Path) -> Path:
    return path if path.exists() else Path(*takewhile(lambda part: not _WILDCARD.search(part), path.parts))


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".")) and "=" not in name


def _is_mark(file: Path, paths: Sequence[Path]) -> bool:
    return len(paths) > 1 and file.name in ("_SUCCESS", "_metadata", "_common_metadata")


def _in_order(file: Path) -> list[Any]:
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"([0-9]+)", str(file)))]
