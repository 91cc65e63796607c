import gc
import logging
from contextlib import closing
from enum import StrEnum
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.process import start_logging, stop_on_signals


class RoleName(StrEnum):
    worker = "worker"
    curator = "curator"


def run(
    config: flags.Config = None,
    role: Annotated[RoleName | None, typer.Option(help="Play only this role. By default, both.")] = None,
) -> None:
    """Score the input topic, send doubtful records to review, and keep the snapshot fresh."""
    stop = stop_on_signals()
    from monitor.service import Service
    from monitor.settings import load_settings
    from monitor.transport.kafka import KafkaTransport

    settings = load_settings(config)
    start_logging(logging.INFO)
    with (
        closing(KafkaTransport(settings.kafka)) as transport,
        Service(settings, transport, role.value if role else None) as service,
    ):
        # A batch holds thousands of live objects, which the collector would otherwise walk again and again.
        gc.freeze()
        gc.set_threshold(50_000)
        while not (stop.is_set() or service.health.stopping.wait(0.1)):
            pass
