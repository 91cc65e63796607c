"""The commands on the store: `snapshots` and `incidents`. They need neither Kafka nor a running curator."""

import getpass
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from monitor.cli import flags
from monitor.cli.output import print_grids, print_summary
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.owner import own_settings
from monitor.snapshots.store import Store
from monitor.terminal import print_json, print_table, printable, warn
from reference.core import InputError
from reference.offline import change_tables
from reference.serving import load

snapshots = typer.Typer(no_args_is_help=True, help="Inspect, publish, roll back, pin and rebaseline snapshots.")
Id = Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, the active snapshot.")]


@snapshots.command("list")
def list_snapshots(config: flags.Config = None, as_json: flags.Json = False) -> None:
    """List the stored snapshots, newest first."""
    store = Store(own_settings(config).snapshots)
    active, pinned = store.active(), store.pinned()
    entries: list[dict[str, Any]] = [
        note.model_dump(mode="json", exclude={"format"})
        | {"active": note.id == active, "pinned": note.id == pinned}
        | store.manifest(note.id).model_dump(include={"rows", "judges", "certified", "model_version"})
        for note in store.published()
    ]
    if as_json:
        print(json.dumps(entries, indent=2))
        return
    rows = []
    for entry in entries:
        state = "pinned" if entry["pinned"] else "active" if entry["active"] else entry["held_back"] or ""
        certified = "yes" if entry["certified"] else "no"
        rows.append((entry["id"], entry["published_at"][:19], entry["rows"], entry["judges"], certified, state))
    print_table(f"Snapshots in {store}", ["id", "published (UTC)", "rows", "judges", "certified", "state"], rows)


@snapshots.command()
def show(snapshot_id: Id = None, config: flags.Config = None, as_json: flags.Json = False) -> None:
    """Describe a snapshot."""
    store = Store(own_settings(config).snapshots)
    manifest = store.manifest(_or_active(snapshot_id, store))
    if as_json:
        print(manifest.model_dump_json(indent=2))
        return
    warn(manifest.warnings)
    print_summary(manifest)


@snapshots.command()
def publish(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `fit` wrote.")],
    config: flags.Config = None,
) -> None:
    """Add a snapshot fitted elsewhere. It is activated, unless promotion is manual or something speaks against it."""
    from monitor.snapshots.refresh.promotion import promote

    settings, snapshot = own_settings(config).snapshots, load(folder)
    held_back = promote(Store(settings), snapshot, manual=settings.promotion == "manual")
    print(snapshot.manifest.id)
    if held_back:
        warn([f"Kept but not activated: {held_back}. `snapshots activate {snapshot.manifest.id}` overrides that."])


@snapshots.command()
def activate(
    snapshot_id: Id = None,
    config: flags.Config = None,
    pin: Annotated[bool, typer.Option(help="Keep it active, whatever the next refresh brings.")] = True,
) -> None:
    """Make workers use a snapshot. Without an id, --no-pin releases the pin."""
    store = Store(own_settings(config).snapshots)
    store.activate(chosen := _or_active(snapshot_id, store), pin=pin)
    print(f"{chosen} is active, " + ("and pinned until `snapshots activate --no-pin`." if pin else "and not pinned."))


@snapshots.command()
def rebaseline(config: flags.Config = None) -> None:
    """Take the traffic of today as normal, so that it no longer counts as drift. Run it where the curator runs."""
    from monitor.snapshots.refresh.rebaseline import rebaseline

    rows, snapshot = rebaseline(own_settings(config))
    first, last = (f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M}" for at in (rows.times.min(), rows.times.max()))
    print(f"Normal is now the traffic of {len(rows)} audits, from {first} to {last} UTC.")
    print(f"{snapshot.manifest.id} is active." if snapshot else "The next refresh applies it.")


def _or_active(snapshot_id: str | None, store: Store) -> str:
    if chosen := snapshot_id or store.active():
        return chosen
    raise InputError(f"No snapshot is active in {store}.")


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
