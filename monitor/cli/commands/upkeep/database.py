"""The `database` commands. They run where the curator's `state.path` is."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.labels import recovery
from monitor.snapshots.owner import own_settings
from monitor.snapshots.store import Store
from monitor.terminal import printable, warn

database = typer.Typer(no_args_is_help=True, help="Back up, restore and rebuild the curator's database.")
File = Annotated[Path, typer.Argument(metavar="FILE")]


@database.command()
def backup(file: File, config: flags.Config = None) -> None:
    """Copy the database to a new file. The curator may be running."""
    recovery.back_up(own_settings(config).state.path, file)
    print(f"Wrote {printable(file)}.")


@database.command()
def restore(file: File, config: flags.Config = None) -> None:
    """Put a backup in its place. The curator then reads the topics on from where the backup was made."""
    settings = own_settings(config)
    _report(recovery.restore(settings.state.path, file, Store(settings.snapshots).curator()))


@database.command()
def rebuild(config: flags.Config = None) -> None:
    """Keep what can still be read. The curator then reads the topics again from their start, for the rest."""
    settings = own_settings(config)
    _report(recovery.rebuild(settings.state.path, Store(settings.snapshots).curator()))


def _report(found: recovery.Replaced) -> None:
    if found.losses:
        tables = ", ".join(found.losses)
        warn([f"Rows could not be read in these tables: {tables}. Only what the topics still hold comes back."])
    print(f"The database has {found.records:,} records and {found.labels:,} labels. The curator adds the rest.")
    if found.earlier:
        print(
            f"The file before it is {printable(found.earlier)}. Delete it once all is well: `erase` does not reach it."
        )
