"""The demo's records, sent as the model's server would send them.

`python -m monitor.service.demo.traffic monitor.toml` feeds a monitor that runs elsewhere, as docker-compose.yml does.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from monitor.service.demo.scenario import Scenario
from monitor.service.process import stop_on_signals
from monitor.settings import load_settings
from monitor.transport.base import Outgoing, Sink, TransportError
from monitor.transport.kafka import KafkaTransport
from reference.core import InputError

RECORDS_PER_SECOND = 10


def send_digits(digits: Sequence[tuple[dict[str, Any], str]], sink: Sink, topic: str) -> None:
    _send(sink, topic, [record for record, _ in digits])


def send_blends(scenario: Scenario, sink: Sink, topic: str, stopped: Callable[[float], bool]) -> None:
    """Goes on until `stopped`, which is given the seconds to wait."""
    for record in scenario.blends():
        if stopped(1 / RECORDS_PER_SECOND):
            return
        _send(sink, topic, [record])


def _send(sink: Sink, topic: str, records: Sequence[dict[str, Any]]) -> None:
    messages = [Outgoing(topic, record["id"].encode(), msgspec.json.encode(record)) for record in records]
    if failures := sink.deliver(messages):
        raise TransportError(f"The demo's records were not delivered: {failures[0].cause}")


def _feed(config: Path) -> None:
    stop, settings = stop_on_signals(), load_settings(config)
    if settings.reference.path is None:
        raise InputError(f"{config} needs reference.path, for the demo's reference to be written there.")
    scenario = Scenario.train()
    with closing(KafkaTransport(settings.kafka)) as transport:
        transport.ensure_topics([settings.topics.input], create=True)
        sink = transport.sink()
        if not settings.reference.path.exists():  # after a restart, the digits have been sent before
            send_digits(scenario.traffic, sink, settings.topics.input)
            scenario.write_reference(settings.reference.path)  # last, so the file shows that the topic is there
        send_blends(scenario, sink, settings.topics.input, stop.wait)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python -m monitor.service.demo.traffic monitor.toml")
    try:
        _feed(Path(sys.argv[1]))
    except (InputError, TransportError) as error:
        sys.exit(str(error))
