"""The `hardness-monitor` command. Each command imports what it needs when it runs, so a worker stays small."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from monitor.cli.commands.backtest import backtest
from monitor.cli.commands.demo import demo
from monitor.cli.commands.evaluate import evaluate
from monitor.cli.commands.explain import explain
from monitor.cli.commands.fit import fit
from monitor.cli.commands.incidents import incidents
from monitor.cli.commands.init import init
from monitor.cli.commands.labels import labels
from monitor.cli.commands.measure import measure
from monitor.cli.commands.outcomes import outcomes
from monitor.cli.commands.replay import replay
from monitor.cli.commands.report import report
from monitor.cli.commands.run import run
from monitor.cli.commands.score import score
from monitor.cli.commands.study import study
from monitor.cli.commands.upkeep.database import database
from monitor.cli.commands.upkeep.erase import erase
from monitor.cli.commands.upkeep.snapshots import snapshots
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
