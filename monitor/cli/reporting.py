"""Where the reports of `evaluate` and `study` go."""

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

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
