"""The `replay` command."""

import contextlib
from datetime import datetime
from pathlib import Path
from typing import Annotated, get_args

import typer

from reference.core import InputError, quoted


def replay(
    config: Annotated[Path | None, typer.Option(help="The monitor's settings, as for `run`.")] = None,
    reason: Annotated[
        list[str] | None,
        typer.Option(help="Only letters with this reason: unreadable, invalid or expired. Repeatable."),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only letters written from this time on (ISO 8601).")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only letters written before this time.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count and check the letters, and send nothing.")] = False,
) -> None:
    """Send dead letters back to their source topic, after their cause is fixed."""
    # Imported here so that the other commands start without the Kafka client.
    from monitor.messages.dead_letter import DeadReason
    from monitor.service.replay import Replay, Selection
    from monitor.settings import load_settings
    from monitor.transport.kafka import KafkaTransport

    if unknown := set(reason or ()) - set(get_args(DeadReason)):
        raise InputError(f"--reason must be one of {', '.join(get_args(DeadReason))}, not {quoted(min(unknown))}.")
    selection = Selection(reason or (), _time(since, "--since"), _time(until, "--until"))
    settings = load_settings(config)
    with contextlib.closing(KafkaTransport(settings.kafka)) as transport:
        tally = Replay(settings, transport, selection, lambda line: typer.echo(line, err=True)).run(dry_run=dry_run)
    typer.echo(
        f"{'Would replay' if dry_run else 'Replayed'} {tally.replayed}; repeats {tally.repeated}; "
        f"not selected {tally.not_selected}; failed {tally.failed}."
    )
    if tally.failed:
        raise typer.Exit(1)


def _time(text: str | None, option: str) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise InputError(f"{option} must be a time such as 2030-01-31T14:00Z, not {quoted(text)}.") from None
