from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.cli.options import with_options
from monitor.cli.summary import print_summary
from monitor.terminal import print_table, progress, warn
from reference.core import InputError, Options
from reference.offline import fit_table


@with_options(Options.model_fields)
def fit(
    reference: flags.Reference,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the snapshot to.")],
    options: Options,
    training: flags.Training = None,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
) -> None:
    """Fit a snapshot on a labeled reference set."""
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file, and a snapshot is a folder.")
    table = flags.read(reference, encoding, decimal)
    training_table = flags.read(training, encoding, decimal) if training else None
    with progress() as report:
        snapshot, roles = fit_table(table, options, report, training_table)
    snapshot.save(out)
    warn(snapshot.manifest.warnings)
    by_role: dict[str, list[str]] = {}
    for column, role in roles.columns.items():
        by_role.setdefault(role, []).append(column)
    print_table("Columns", None, [(role, ", ".join(columns)) for role, columns in by_role.items()])
    print_summary(snapshot.manifest)
