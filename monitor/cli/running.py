"""The commands that use Kafka: `run`, `demo` and `replay`."""

import contextlib
import gc
import logging
import sys
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated, get_args

import typer
from pydantic import ValidationError

from monitor.cli import flags
from monitor.messages.parsing import read_time
from monitor.service.process import start_logging, stop_on_signals
from monitor.settings import KafkaSettings
from reference.core import InputError, quoted


class RoleName(StrEnum):
    worker = "worker"
    curator = "curator"


def run(
    config: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A TOML file of settings. HARDNESS_* variables override it. Repeat it for several monitors.",
        ),
    ] = None,
    role: Annotated[
        RoleName | None,
        typer.Option("--role", metavar="ROLE", help="Be only a worker, or only a curator. By default, both."),
    ] = None,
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
        # A request gives up the interpreter at each query. While another thread computes, it waits this long to go on.
        sys.setswitchinterval(0.0005)
        while not (stop.is_set() or service.stopping.wait(0.1)):
            pass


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


def replay(
    config: flags.Config = None,
    reason: Annotated[
        list[str] | None,
        typer.Option(
            "--reason",
            metavar="REASON",
            help="Only letters with this reason: unreadable, invalid or expired. Repeatable.",
        ),
    ] = None,
    since: flags.Since = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only letters written before this time.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Judge them, and send nothing.")] = False,
) -> None:
    """Judge the messages of dead letters again, after their cause is fixed. Only the monitor sees them."""
    # Imported here so that the other commands start without the Kafka client.
    from monitor.messages.dead_letter import DeadReason
    from monitor.service.replay import Replay, Selection
    from monitor.settings import load_settings
    from monitor.transport.kafka import KafkaTransport

    if unknown := set(reason or ()) - set(get_args(DeadReason)):
        raise InputError(f"--reason must be one of {', '.join(get_args(DeadReason))}, not {quoted(min(unknown))}.")
    selection = Selection(reason or (), read_time(since, "--since"), read_time(until, "--until"))
    settings = load_settings(config)
    with contextlib.closing(KafkaTransport(settings.kafka)) as transport:
        tally = Replay(settings, transport, selection, lambda line: typer.echo(line, err=True)).run(dry_run=dry_run)
    typer.echo(
        f"{'Would replay' if dry_run else 'Replayed'} {tally.replayed}; repeats {tally.repeated}; "
        f"not selected {tally.not_selected}; failed {tally.failed}."
    )
    if tally.failed:
        raise typer.Exit(1)
