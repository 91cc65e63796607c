"""The commands that mend or forget what a monitor has stored: `database` and `erase`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from monitor.cli import flags
from monitor.labels import recovery
from monitor.labels.records import id_digest
from monitor.messages.label import Label
from monitor.settings import Settings
from monitor.snapshots.owner import own_settings
from monitor.snapshots.store import Store
from monitor.terminal import printable, warn
from monitor.transport.base import Outgoing, TransportError
from reference.core import InputError, as_name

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


def erase(ids: Annotated[list[str], typer.Argument(metavar="ID...")], config: flags.Config = None) -> None:
    """Forget records: in the curator's database, the history, and stored and later snapshots."""
    from monitor.transport.kafka import KafkaTransport

    settings = own_settings(config)
    topic = settings.topics.labels
    with closing(KafkaTransport(settings.kafka)) as transport:
        transport.ensure_topics([topic], create=False)
        orders = [Outgoing(topic, name.encode(), msgspec.json.encode(Label(id=name, erase=True))) for name in ids]
        if failures := transport.sink().deliver(orders):
            raise TransportError(f"{len(failures)} of {len(ids)} requests were not sent: {failures[0].cause}")
    print(f"Asked the curator to erase {len(ids)}, through {topic}.")
    for line in erase_stored(settings, ids):
        print(printable(line))


def erase_stored(settings: Settings, ids: list[str]) -> list[str]:
    """Says what it did, and what it could not reach. The curator does the same again, for what is still on its way."""
    done, left, failed, names = [], [], [], set(ids)
    if settings.history.keep_days:
        from monitor.history import upkeep
        from monitor.history.archive import Archive

        try:
            archive = Archive(settings.history)
            gone = upkeep.erase(archive, {id_digest(name) for name in ids})
            done.append(f"Records and labels erased from the history {archive}: {gone:,}.")
        except (OSError, InputError) as error:
            failed.append(f"the history, which the curator will try again: {error}")
    try:
        store = Store(settings.snapshots)
        deleted, kept = store.erase(lambda name: name in names or as_name(name) in names)
        done.append(f"Snapshots deleted from {store} for holding such a row: {len(deleted)}.")
        left += [f"snapshot {name}: {why}" for name, why in kept.items()]
    except (OSError, InputError) as error:
        failed.append(f"stored snapshots, which the curator will try again: {error}")
    files = filter(None, (settings.reference.path, settings.reference.training))
    left += [*(f"{path}, though fits now skip those ids" for path in files), "Kafka's topics", "exports and backups"]
    lines = [*done, "Not reached:", *(f"  - {place}" for place in failed + left)]
    if failed:
        raise InputError("\n".join(["The erasure is not complete.", *lines]))
    return lines
