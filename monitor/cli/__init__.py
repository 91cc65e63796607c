"""The `hardness-monitor` command. Each command imports what it needs when it runs, so a worker stays small."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from monitor.cli.fitting import evaluate, fit, measure, study
from monitor.cli.history import explain, labels, report
from monitor.cli.init import init
from monitor.cli.outcomes import outcomes
from monitor.cli.running import demo, replay, run
from monitor.cli.store import incidents, snapshots
from monitor.cli.traffic import backtest, score
from monitor.cli.upkeep import database, erase
from monitor.transport.base import TransportError
from reference.core import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (demo, init, fit, score, evaluate, backtest, measure, study, run, report, explain, replay, erase):
    app.command()(command)
groups = {"snapshots": snapshots, "incidents": incidents, "outcomes": outcomes, "labels": labels, "database": database}
for name, group in groups.items():
    app.add_typer(group, name=name)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("hardness-monitor"))
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Tell a production classifier when not to trust itself."""


def main() -> None:
    try:
        app(prog_name="hardness-monitor")
    except (InputError, TransportError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
