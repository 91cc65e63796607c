"""The `incidents` commands. They need the store, and neither Kafka nor a running curator."""

import getpass
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.cli.reporting import print_grids
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.owner import own_settings
from monitor.terminal import print_json, printable
from reference.offline import change_tables

incidents = typer.Typer(no_args_is_help=True, help="See what has changed in the columns, and say what is meant.")
_LISTED = 30


@incidents.command("list")
def list_incidents(config: flags.Config = None, as_json: flags.Json = False) -> None:
    """List the incidents, and the changes that did no harm or are meant."""
    known = ChangeLog(own_settings(config).snapshots).known()
    harmful, others = ([one.listed() for one in known if one.is_incident == own] for own in (True, False))
    if as_json:
        lists = {"incidents": harmful, "changes": others}
        print_json({name: [one.model_dump(mode="json") for one in own] for name, own in lists.items()})
    elif known:
        print_grids([grid._replace(remarks=()) for grid in change_tables(harmful, others, _LISTED, with_ids=True)])
    else:
        print("No worker has noticed a change.")


@incidents.command()
def expect(
    change_id: Annotated[str, typer.Argument(metavar="ID", help="As `incidents list` shows it.")],
    config: flags.Config = None,
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who says so; by default your user name.")] = None,
) -> None:
    """Say that a change is meant. Its alert ends, its values are trusted again, and its labels are fitted."""
    known = ChangeLog(own_settings(config).snapshots).expect(change_id, by or getpass.getuser())
    print(printable(f"{known.id} is expected, says {known.listed().expected_by}: {known.last.description}."))
