"""The commands that mend or forget what a monitor has stored: `database` and `erase`."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from pydantic import SecretStr

from monitor.cli import flags
from monitor.labels import recovery
from monitor.labels.copying import copy_database
from monitor.labels.sqlite import FILE, LOCK
from monitor.messages.label import Label
from monitor.messages.record import id_digest, is_erased
from monitor.settings import Settings, is_postgres_url
from monitor.snapshots.owner import own_settings
from monitor.snapshots.store import IN_USE, Store
from monitor.terminal import printable, warn
from monitor.transport.base import Outgoing, TransportError
from reference.core import InputError

database = typer.Typer(no_args_is_help=True, help="Back up, restore, rebuild and copy the curator's database.")
File = Annotated[Path, typer.Argument(metavar="FILE", help="The backup.")]


@database.command()
def backup(file: File, config: flags.Config = None) -> None:
    """Copy the database to a new file. The curator may be running."""
    recovery.back_up(_with_a_file(config).state.path, file)
    print(f"Wrote {printable(file)}.")


@database.command()
def restore(file: File, config: flags.Config = None) -> None:
    """Put a backup in its place. The curator then reads the topics on from where the backup was made."""
    settings = _with_a_file(config)
    _report(recovery.restore(settings.state.path, file, *_from_the_store(settings)))


@database.command()
def rebuild(config: flags.Config = None) -> None:
    """Keep what can still be read. The curator then reads the topics again from their start, for the rest."""
    settings = _with_a_file(config)
    _report(recovery.rebuild(settings.state.path, *_from_the_store(settings)))


@database.command()
def copy(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty postgresql:// database, or a folder for SQLite.")],
    config: flags.Config = None,
) -> None:
    """Copy everything into another database, and check it. Stop the curators first."""
    is_server, folder = is_postgres_url(to), to.removeprefix("sqlite://")
    if "://" in folder and not is_server:
        raise InputError("--to takes a URL that begins with postgresql://, or a folder.")
    counts = copy_database(own_settings(config).state.place, SecretStr(to) if is_server else Path(folder))
    print(f"Copied {sum(counts.values()):,} rows, with {counts['records']:,} records, and checked them.")
    print(
        "Now set state.url to that database."
        if is_server
        else f"Now unset state.url, and put the file {FILE} in state.path."
    )


def _with_a_file(config: Path | None) -> Settings:
    if (settings := own_settings(config)).state.url:
        raise InputError(
            "With state.url, back up and restore with PostgreSQL's own tools. See docs/guides/deploying.md."
        )
    return settings


def _from_the_store(settings: Settings) -> tuple[str | None, set[bytes]]:
    """Its curator's id, and what was erased. A curator in this very folder is found by its lock."""
    store = Store(settings.snapshots)
    if not (settings.state.path / LOCK).exists() and store.bulletin().is_fresh:
        raise InputError(
            f"The curator of {store} is at work, and not in {settings.state.path}. Stop it first, and run this where "
            "it runs. If it has just died, try again in half a minute."
        )
    return store.curator(), store.erased()


def _report(found: recovery.Replaced) -> None:
    if found.losses:
        tables = ", ".join(found.losses)
        warn([f"Rows could not be read in these tables: {tables}. Only what the topics still hold comes back."])
    print(f"The database has {found.records:,} records and {found.labels:,} labels. The curator adds the rest.")
    if found.earlier:
        print(
            f"The file before it is {printable(found.earlier)}. Delete it once all is well: `erase` does not reach it."
        )


def erase(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The records' ids.")], config: flags.Config = None
) -> None:
    """Forget records: in the curator's database, the history, and stored and later snapshots."""
    settings, failed = own_settings(config), list[str]()
    if not settings.policy.shadow:  # which has no labels topic
        try:
            _ask_the_curator(settings, ids)
            print(f"Asked the curator to erase {len(ids)}, through {settings.topics.labels}.")
        except TransportError as error:
            failed.append(f"the labels topic: {error}")
    for line in erase_stored(settings, ids, failed):
        print(printable(line))


def _ask_the_curator(settings: Settings, ids: list[str]) -> None:
    from monitor.transport.kafka import KafkaTransport

    topic = settings.topics.labels
    with closing(KafkaTransport(settings.kafka)) as transport:
        transport.ensure_topics([topic], create=False)
        orders = [Outgoing(topic, name.encode(), msgspec.json.encode(Label(id=name, erase=True))) for name in ids]
        if failures := transport.sink().deliver(orders):
            raise TransportError(f"{len(failures)} of {len(ids)} requests were not sent: {failures[0].cause}")


def erase_stored(settings: Settings, ids: list[str], missed: Sequence[str] = ()) -> list[str]:
    """Says what it did, and what it could not reach. The curator does the same again, for what is still on its way."""
    done, left, digests = list[str](), list[str](), set(map(id_digest, ids))
    failed = [*missed, *(f"{path}: delete it" for path in settings.state.path.glob(f"{recovery.REPLACED}*"))]
    try:
        store, reference = Store(settings.snapshots), settings.reference
        if store.has_promoted():
            store.note_erased(digests)
        elif settings.policy.shadow:
            failed.append(f"the snapshot store {store}, which is empty. Run this where the monitor runs")
        deleted, kept = store.erase(partial(is_erased, erased=digests))
        done.append(f"Snapshots deleted from {store} for holding such a row: {len(deleted)}.")
        is_replaced = (reference.path or reference.bootstrap) and settings.snapshots.promotion == "automatic"
        for name, why in kept.items():
            (left if why == IN_USE and is_replaced else failed).append(f"snapshot {name}: {why}")
    except (OSError, InputError) as error:
        failed.append(f"stored snapshots, which the curator will try again: {error}")
    if settings.history.keep_days:
        from monitor.history import upkeep
        from monitor.history.archive import Archive

        try:
            archive = Archive(settings.history)
            count = upkeep.erase(archive, digests)
            done.append(f"Records and labels erased from the history {archive}: {count:,}.")
            done += ["It holds none under these ids. A running curator may just have erased them."] * (not count)
        except (OSError, InputError) as error:
            failed.append(f"the history, which the curator will try again: {error}")
    files = filter(None, (settings.reference.path, settings.reference.training))
    left += [*(f"{path}, though fits now skip those ids" for path in files), "Kafka's topics", "exports and backups"]
    left += ["earlier versions of files, if the bucket keeps them"] * (
        "://" in settings.snapshots.url + settings.history.url
    )
    lines = [*done, "Not reached:", *(f"  - {place}" for place in failed + left)]
    if failed:
        raise InputError("\n".join(["The erasure is not complete.", *lines]))
    return lines
