from contextlib import closing
from typing import Annotated

import msgspec
import typer

from monitor.cli import flags
from monitor.messages.label import Label
from monitor.settings import load_settings
from monitor.transport.base import Outgoing, TransportError


def erase(ids: Annotated[list[str], typer.Argument(metavar="ID...")], config: flags.Config = None) -> None:
    """Have the curator forget records: in its database, and in every later snapshot."""
    from monitor.transport.kafka import KafkaTransport

    settings = load_settings(config)
    topic = settings.topics.labels
    with closing(KafkaTransport(settings.kafka)) as transport:
        transport.ensure_topics([topic], create=False)
        orders = [Outgoing(topic, name.encode(), msgspec.json.encode(Label(id=name, erase=True))) for name in ids]
        if failures := transport.sink().deliver(orders):
            raise TransportError(f"{len(failures)} of {len(ids)} requests were not sent: {failures[0].cause}")
    print(f"Asked the curator to erase {len(ids)}, through {topic}.")
