"""Where the commands' reports go."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from monitor.terminal import print_table
from reference.core import InputError

if TYPE_CHECKING:
    from reference.offline import Grid


def check_destination(html: Path, inputs: Iterable[Path]) -> None:
    if html.is_dir() or not html.parent.is_dir():
        raise InputError(f"--html {html} must name a file in a folder that exists.")
    if html.exists() and any(path.exists() and html.samefile(path) for path in inputs):
        raise InputError(f"--html {html} would overwrite the table that is being read.")


def print_grids(grids: Iterable["Grid"]) -> None:
    for grid in grids:
        if grid.rows:
            print_table(grid.title, grid.header, grid.rows)
            for note in filter(None, (grid.note, *grid.remarks)):
                print(textwrap.fill(note, 100, initial_indent="  ", subsequent_indent="  "), end="\n\n")


@contextmanager
def output_file(flag: str, path: Path, inputs: Sequence[Path]) -> Iterator[IO[bytes]]:
    """Opened before the work and put in place after it, so that a run which stops leaves an earlier file as it was."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{flag} {path} must name a file in a folder that exists.")
    if path.exists() and any(own.exists() and path.samefile(own) for own in inputs):
        raise InputError(f"{flag} {path} would overwrite a file that is being read.")
    is_pipe = path.exists() and not path.is_file()
    partial = path if is_pipe else path.resolve().with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        file = partial.open("wb")
    except OSError as error:
        raise InputError(f"{flag} {path} cannot be written: {error.strerror}.") from error
    try:
        with file:
            yield file
        if not is_pipe:
            partial.replace(path.resolve())
    finally:
        if not is_pipe:
            partial.unlink(missing_ok=True)
