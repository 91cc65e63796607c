from contextlib import closing
from typing import Annotated

import msgspec
import typer

from monitor.cli import flags
from monitor.labels.marks import id_digest
from monitor.messages.label import Label
from monitor.settings import Settings
from monitor.snapshots.owner import own_settings
from monitor.snapshots.store import Store
from monitor.terminal import printable
from monitor.transport.base import Outgoing, TransportError
from reference.core import InputError, as_name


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
    done, left, names = [], [], set(ids)
    if settings.history.keep_days:
        from monitor.history import upkeep
        from monitor.history.archive import Archive

        try:
            archive = Archive(settings.history)
            gone = upkeep.erase(archive, {id_digest(name) for name in ids})
            done.append(f"Records and labels erased from the history {archive}: {gone:,}.")
        except (OSError, InputError) as error:
            left.append(f"the history, which the curator will try again: {error}")
    try:
        store = Store(settings.snapshots)
        deleted, kept = store.erase(lambda name: name in names or as_name(name) in names)
        done.append(f"Snapshots deleted from {store} for holding such a row: {len(deleted)}.")
        left += [f"snapshot {name}: {why}" for name, why in kept.items()]
    except (OSError, InputError) as error:
        left.append(f"stored snapshots, which the curator will try again: {error}")
    files = filter(None, (settings.reference.path, settings.reference.training))
    left += [*(f"{path}, though fits now skip those ids" for path in files), "Kafka's topics", "exports and backups"]
    return [*done, "Not reached:", *(f"  - {place}" for place in left)]
