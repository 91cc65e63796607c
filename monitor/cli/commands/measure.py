import csv
import re
import sys
from typing import Annotated

import numpy as np
import typer

from monitor.cli import flags
from monitor.terminal import printable, progress, warn
from reference.analysis.label_quality import MeasureOptions, copy_warnings, measure_rows
from reference.data.rows import labeled_rows

_FORMULA = re.compile(r'(^|;)([ "]*[=+\-@])')
_PLAIN_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def measure(
    reference: flags.Reference,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the N rows most likely mislabeled.")] = None,
    calibrate: Annotated[bool, typer.Option("--calibrate", help="Calibrate cld's posteriors, as PyHard does.")] = False,
    kernel: Annotated[str, typer.Option(help="Of svm_margin: rbf or linear.")] = "rbf",
    covariance: Annotated[str, typer.Option(help="Of rmd: shrunk, pooled or robust.")] = "shrunk",
    weight_by: Annotated[str, typer.Option(help="What the training weight follows: margin or rmd.")] = "margin",
    drop: Annotated[float, typer.Option(metavar="SHARE", help="Give weight 0 to this share of each class.")] = 0.0,
    label: flags.Label = "label",
    ignore: flags.Ignore = None,
    categorical: flags.Categorical = None,
    distance: flags.Distance = None,
    seed: flags.Seed = 0,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
) -> None:
    """Print each labeled row's hardness measures and a training weight, as CSV."""
    options = MeasureOptions.of(
        calibrate=calibrate,
        kernel=kernel,
        covariance=covariance,
        weight_by=weight_by,
        drop=drop,
        label=label,
        ignore=ignore,
        categorical=categorical,
        distance=distance and distance.value,
        seed=seed,
    )
    rows, layout = labeled_rows(flags.read(reference, encoding, decimal), options)
    with progress() as report:
        columns = measure_rows(rows, layout.schema, options, report)
    warn([*layout.warnings, *copy_warnings(rows)])
    order = np.argsort(-columns["suspicion"], kind="stable")[:top] if top else np.arange(len(rows))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["id", "label", *columns])
    for row in order:
        numbers = (f"{values[row]:.10g}" for values in columns.values())
        writer.writerow([as_text(rows.names[row]), as_text(rows.labels[row]), *numbers])


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell, also one that splits at semicolons. Control characters are escaped.

    >>> [as_text(cell) for cell in ("=1+1", "-1", "a;@b", "a-1")]
    ["'=1+1", '-1', "a;'@b", 'a-1']
    """
    return cell if _PLAIN_NUMBER.fullmatch(cell) else _FORMULA.sub(r"\1'\2", printable(cell))
