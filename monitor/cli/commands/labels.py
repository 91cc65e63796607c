from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.cli.reporting import output_file
from monitor.messages.times import read_time
from monitor.snapshots.owner import own_settings
from monitor.terminal import printable

labels = typer.Typer(no_args_is_help=True, help="Get labels out.")


@labels.command()
def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .csv, .jsonl or .parquet.")],
    config: flags.Config = None,
    since: flags.Since = None,
) -> None:
    """Write the labeled records with their features, and who gave each label when, for retraining."""
    from monitor.history.export import with_labeled
    from monitor.history.export_files import format_of, write_rows

    settings, suffix, start = own_settings(config), format_of(out), read_time(since, "--since")
    with output_file("--out", out, list(filter(None, (settings.reference.path, settings.reference.training)))) as file:
        count = with_labeled(settings, start, lambda rows: write_rows(rows, suffix, file))
    print(f"Wrote {count:,} labeled records to {printable(out)}.")
