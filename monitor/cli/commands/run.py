import gc
import logging
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from monitor.service.process import start_logging, stop_on_signals


class RoleName(StrEnum):
    worker = "worker"
    curator = "curator"


def run(
    config: Annotated[
        list[Path] | None,
        typer.Option(help="A TOML file of settings. HARDNESS_* variables override it. Repeat it for several monitors."),
    ] = None,
    role: Annotated[RoleName | None, typer.Option(help="Play only this role. By default, both.")] = None,
) -> None:
    """Score the input topic, send doubtful records to review, and keep the snapshot fresh."""
    stop = stop_on_signals()
    from monitor.service.service import Service
    from monitor.service.together import load_together
    from monitor.transport.kafka import KafkaTransport

    monitors = load_together(config or [])
    start_logging(logging.INFO, with_threads=len(monitors) > 1)
    with Service(monitors, lambda one: closing(KafkaTransport(one.kafka)), role.value if role else None) as service:
        # A batch holds thousands of live objects, which the collector would otherwise walk again and again.
        gc.freeze()
        gc.set_threshold(50_000)
        while not (stop.is_set() or service.stopping.wait(0.1)):
            pass
