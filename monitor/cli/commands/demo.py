import logging
from typing import Annotated

import typer
from pydantic import ValidationError

from monitor.service.process import start_logging, stop_on_signals
from monitor.settings import KafkaSettings
from reference.core import InputError, quoted


def demo(
    keep_running: Annotated[bool, typer.Option("--keep-running", help="Go on serving, with live traffic.")] = False,
    bootstrap_servers: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Use this Kafka broker, in place of one in memory.")
    ] = None,
) -> None:
    """Watch a real model on real data. Needs no Kafka and no network."""
    stop = stop_on_signals()
    from monitor.service.demo.show import show

    try:
        if bootstrap_servers is not None:
            KafkaSettings(bootstrap_servers=bootstrap_servers)
    except ValidationError:
        raise InputError(f"--bootstrap-servers takes HOST:PORT; got {quoted(bootstrap_servers)}.") from None
    start_logging(logging.WARNING)
    show(bootstrap_servers, keep_running, stop)
