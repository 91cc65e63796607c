"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from reference.core import InputError, quoted
from reference.offline import Table, read_table

READING = (
    "label",
    "ignore",
    "categorical",
    "text",
    "distance",
    "seed",
)  # the options of every command that reads a reference
Reference = Annotated[Path, typer.Argument(metavar="REFERENCE", help="Labeled rows: CSV, JSON Lines or Parquet.")]
Training = Annotated[Path | None, typer.Option(metavar="FILE", help="The model's training rows: features and labels.")]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings. HARDNESS_* variables override it.")]
Encoding = Annotated[str | None, typer.Option(help="The file's text encoding, if it is not UTF-8.")]
Decimal = Annotated[str | None, typer.Option(metavar="MARK", help='"," or ".". Allows thousands separators.')]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2026-03-02, 2026-03-02T14:05Z or 7d.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a self-contained report.")]


def read(path: Path, encoding: str | None, decimal: str | None) -> Table:
    if decimal not in (None, ".", ","):
        raise InputError(f'--decimal is "." or ","; got {quoted(decimal)}.')
    return read_table(path, encoding=encoding, decimal=decimal)
