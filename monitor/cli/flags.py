"""Arguments and flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reference.core.errors import InputError, quoted
from reference.tables.table import Table, read_table


class DistanceName(StrEnum):
    euclidean = "euclidean"
    cosine = "cosine"
    gower = "gower"


Reference = Annotated[Path, typer.Argument(metavar="REFERENCE", help="Labeled rows: CSV, JSON Lines or Parquet.")]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings. HARDNESS_* variables override it.")]
Label = Annotated[str, typer.Option(metavar="COLUMN", help="The column of true classes.")]
Ignore = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A column that is no feature. Repeatable.")]
Categorical = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Its numbers are codes. Repeatable.")]
Group = Annotated[str | None, typer.Option(metavar="COLUMN", help="Rows that share its value are not independent.")]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="How many records each row stands for.")]
Distance = Annotated[DistanceName | None, typer.Option(help="Default: cosine with embeddings, else euclidean.")]
Seed = Annotated[int, typer.Option(help="For the random parts of the fit.")]
Encoding = Annotated[str | None, typer.Option(help="The file's text encoding, if it is not UTF-8.")]
Decimal = Annotated[str | None, typer.Option(metavar="MARK", help='"," or ".". Allows thousands separators.')]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a self-contained report.")]


def read(path: Path, encoding: str | None, decimal: str | None) -> Table:
    if decimal not in (None, ".", ","):
        raise InputError(f'--decimal is "." or ","; got {quoted(decimal)}.')
    return read_table(path, encoding=encoding, decimal=decimal)


def class_targets(pairs: list[str] | None) -> dict[str, str]:
    """From CLASS=RATE. The class may itself hold an equals sign, as in <=50K=0.1."""
    for pair in pairs or ():
        if not pair.rpartition("=")[0]:
            raise InputError(f"--max-miss takes CLASS=RATE, such as fraud=0.1; got {quoted(pair)}.")
    return {name: rate for name, _, rate in (pair.rpartition("=") for pair in pairs or ())}
