"""The commands on a file of traffic: `score` and `backtest`."""

import io
import logging
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import typer

from monitor.cli import flags
from monitor.cli.flags import with_options
from monitor.cli.output import output_file, print_grids
from monitor.messages.verdict import Verdict, verdict_messages
from monitor.terminal import printable, progress, warn
from reference.core import ColumnNames, InputError, Ints, Reading, objects, quoted
from reference.offline import Timeline, change_tables, decimal_advice, group_table, timeline_conclusion
from reference.serving import ARRAYS, MANIFEST, load


@with_options({*flags.FILE, *flags.NAMES} - {"label"})
def score(
    file: Annotated[list[Path], typer.Argument(metavar="FILE", help=f"With the reference's features. {flags.TABLE}")],
    snapshot: Annotated[Path, typer.Option(metavar="DIR", help="The folder that `fit` wrote.")],
    reading: Reading,
    names: ColumnNames,
) -> None:
    """Print a verdict for each row of a table of any length, in order, as JSON Lines."""
    from monitor.history.backtest.traffic import TrafficFile

    loaded = load(snapshot)
    schema, counts, warnings = loaded.manifest.inputs, Counter[str](), list[str]()
    missing, unseen = np.zeros(len(schema.names), int), np.zeros(len(schema.texts), int)
    for part, batch, ids, versions in TrafficFile(file, loaded.manifest, reading, names).parts():
        verdicts, scores = loaded.judge(batch, loaded.is_current(versions))
        own = {"id": objects(ids), "model_version": objects(versions), "audit": np.zeros(len(verdicts), bool)}
        messages = verdict_messages(Verdict, loaded.manifest, verdicts, np.arange(len(verdicts)), **own)
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(messages))
        counts.update(verdicts.decision.tolist())
        missing += batch.missing(schema)[batch.valid].sum(axis=0)
        unseen += scores.unseen[batch.valid].sum(axis=0)
        if counts["invalid"] and not warnings:
            problem = batch.errors[row := int(np.argmin(batch.valid))]
            warnings.append(f"the first invalid row is {part.place(row)}: {problem}.{decimal_advice(problem)}")
    print(", ".join(f"{counts[name]:,} {name}" for name in ("accept", "review", "invalid")), file=sys.stderr)
    _print_counts("missing values", schema.names, missing)
    _print_counts("values that the reference lacks", schema.texts, unseen)
    warn(warnings)


def _print_counts(what: str, features: list[str], counts: Ints) -> None:
    found = +Counter(dict(zip(features, counts.tolist(), strict=True)))
    if found:
        listed = ", ".join(f"{count:,} in {quoted(name)}" for name, count in found.most_common(10))
        print(f"{what}: {listed}{', ...' if len(found) > 10 else ''}", file=sys.stderr)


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
        str | None, typer.Option(metavar="COLUMN", help="Each row's time: ISO 8601, or a count since 1970.")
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

    if html:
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
