import io
import logging
import sys
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import typer

from monitor.cli import flags
from monitor.cli.options import with_options
from monitor.cli.reporting import output_file, print_grids
from monitor.messages.verdict import Verdict
from monitor.terminal import printable, progress, warn
from reference.core import ColumnNames, InputError, Reading
from reference.offline import Timeline, change_tables, group_table, timeline_conclusion
from reference.serving import ARRAYS, MANIFEST, load

_LISTED = 10  # incidents, and values of --by


@with_options([*flags.FILE, *flags.NAMES], label=None)
def backtest(
    traffic: Annotated[
        list[Path], typer.Argument(metavar="TRAFFIC", help=f"Logged traffic, oldest first. {flags.TABLE}")
    ],
    snapshot: Annotated[Path, typer.Option(metavar="DIR", help="The folder that `fit` wrote.")],
    reading: Reading,
    names: ColumnNames,
    verdicts: Annotated[Path | None, typer.Option(metavar="FILE", help="Write each verdict, as JSON Lines.")] = None,
    html: flags.Html = None,
    json: flags.Json = False,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Each row's time: ISO 8601, or epoch seconds or milliseconds.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Give the figures for each of its values.")] = None,
    learn: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, help="Learn from the labels of reviewed and audited records, N records later."
        ),
    ] = None,
) -> None:
    """Run logged traffic through the monitor, and show its reviews, errors and broken columns over time."""
    from monitor.history.backtest.run import Backtest
    from monitor.history.backtest.traffic import TrafficFile

    if html:  # before the work, so that a missing matplotlib does not waste it
        from reference.pages import timeline_page
    inputs = [*flags.files_in(*traffic), snapshot / MANIFEST, snapshot / ARRAYS]
    if html and verdicts and html.resolve() == verdicts.resolve():
        raise InputError(f"--html and --verdicts both name {html}.")
    with ExitStack() as outputs:
        page = outputs.enter_context(output_file("--html", html, inputs)) if html else None
        lines = outputs.enter_context(output_file("--verdicts", verdicts, inputs)) if verdicts else None
        loaded = load(snapshot)
        with progress() as report, _without_the_workers_log():
            report("Checking the file", 0)
            file = TrafficFile(traffic, loaded.manifest, reading, names)
            run, done, shown = Backtest(file, loaded, time, by, learn), 0, 0
            for judged in run.batches():
                if lines:
                    messages = judged.messages(Verdict, np.arange(len(judged.ids)))
                    lines.write(msgspec.json.Encoder().encode_lines(messages))
                done += len(judged.ids)
                if sys.stderr.isatty() or 10 * done // file.rows > shown:  # a log gets a line for each tenth
                    report(f"{done:,} of {file.rows:,} records", done / file.rows)
                    shown = 10 * done // file.rows
        found = run.timeline()
        if page:
            page.write(timeline_page(f"Backtest of {Path(file.name).name}", found).encode(errors="replace"))
    warn(found.warnings)
    if json:
        sys.stdout.buffer.write(found.model_dump_json().encode() + b"\n")  # UTF-8, whatever the locale
    else:
        _print_summary(found)


def _print_summary(found: Timeline) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the locale cannot write must not waste a long run
        sys.stdout.reconfigure(errors="backslashreplace")
    for paragraph in timeline_conclusion(found).paragraphs:
        print(textwrap.fill(printable(paragraph), 100), end="\n\n")
    print_grids([grid._replace(remarks=()) for grid in change_tables(found.incidents or [], found.changes, _LISTED)])
    if found.by:
        print_grids([group_table(found.by, _LISTED)])


@contextmanager
def _without_the_workers_log() -> Iterator[None]:
    """It announces faults and drift as they come, without their dates. The summary has them."""
    log = logging.getLogger("monitor.worker")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
