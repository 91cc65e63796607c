"""Users' text on its way out: tables on stdout, progress and warnings on stderr, and cells of CSV.

It is never read as markup, control codes or a formula.
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec
from rich.console import Console
from rich.progress import Progress as ProgressBar
from rich.table import Table

from reference.offline import Progress


def printable(value: object) -> str:
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(value))


def print_table(title: str, header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, show_header=header is not None, padding=(0, 0, 0, 2))
    cells = [[printable(cell) for cell in row] for row in rows]
    for name in header or [""] * len(cells[0]):
        table.add_column(printable(name), overflow="fold")
    for row in cells:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 120)
    console.print(printable(title), style="bold")
    console.print(table, end="\n")
    console.print()


def print_json(value: object) -> None:
    """In ASCII, which any locale can print."""
    print(json.dumps(msgspec.json.decode(msgspec.json.encode(value))))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


@contextmanager
def progress() -> Iterator[Progress]:
    """A bar on a terminal, and a line for each step anywhere else."""
    if not sys.stderr.isatty():
        yield lambda step, done: print(f"{done:4.0%} {printable(step)}", file=sys.stderr)
        return
    with ProgressBar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda step, done: bar.update(task, description=printable(step).replace("[", "\\["), completed=done)


_FORMULA = re.compile(r'(^|;)([\s"]*[=+\-@])')
_PLAIN_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell, also one that splits at semicolons.

    >>> [as_text(cell) for cell in ("=1+1", "-1", "a;@b", "a-1")]
    ["'=1+1", '-1', "a;'@b", 'a-1']
    """
    return cell if _PLAIN_NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'\2", cell)
