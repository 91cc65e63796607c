"""The commands on the history and the labels: `report`, `explain` and `labels`."""

import textwrap
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.cli.output import output_file, print_grids
from monitor.messages.parsing import read_time
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.owner import own_settings
from monitor.snapshots.store import Store
from monitor.terminal import print_json, print_table, printable, warn
from reference.core import InputError
from reference.offline import report_tables, timeline_conclusion


def report(
    config: flags.Config = None,
    since: flags.Since = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="The first moment that is left out.")] = None,
    by: Annotated[
        str | None, typer.Option(metavar="WHAT", help="day, week, model_version, a feature, or a key of context.")
    ] = None,
    html: flags.Html = None,
    json: flags.Json = False,
) -> None:
    """Show from the history how the model has done: its errors over time, by class, and where it does worst."""
    from monitor.history.report import report as from_history
    from monitor.history.views import Span, known_classes, open_history

    settings, span = own_settings(config), Span(read_time(since, "--since"), read_time(until, "--until"))
    if span.since and span.until and span.since >= span.until:
        raise InputError("--since must come before --until.")
    with ExitStack() as outputs:
        if html:  # before the work, so that a bad path does not waste it
            from reference.pages import report_page

            page = outputs.enter_context(output_file("--html", html, [config] if config else []))
        meant = ChangeLog(settings.snapshots).expectations()
        found = from_history(
            open_history(settings), known_classes(settings), span, by, meant, Store(settings.snapshots).bulletin()
        )
        if html:
            page.write(report_page(f"Report on {settings.name}", found).encode(errors="replace"))
    warn(found.warnings)
    if json:
        print_json(found.model_dump(mode="json"))
        return
    for paragraph in timeline_conclusion(found).paragraphs:
        print(textwrap.fill(printable(paragraph), 100), end="\n\n")
    print_grids(report_tables(found))


def explain(
    record_id: Annotated[str, typer.Argument(metavar="ID", help="The record's id.")],
    config: flags.Config = None,
    json: flags.Json = False,
) -> None:
    """Show from the history why a record got its verdict, and every label that it was given."""
    from monitor.history.explain import explain as from_history
    from monitor.history.explain import explanation_tables
    from monitor.history.views import open_history

    found = from_history(open_history(own_settings(config)), record_id)
    if json:
        print_json(found)
        return
    for table in explanation_tables(found):
        print_table(*table) if table.rows else print(f"{printable(table.title)}\n")


labels = typer.Typer(no_args_is_help=True, help="Export the labels.")


@labels.command()
def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .csv, .jsonl or .parquet.")],
    config: flags.Config = None,
    since: flags.Since = None,
) -> None:
    """Write the labeled records with their features, and who gave each label when, for retraining."""
    from monitor.history.export import with_labeled
    from monitor.history.export_files import format_of, write_rows

    settings, suffix, start = own_settings(config), format_of(out), read_time(since, "--since")
    with output_file("--out", out, list(filter(None, (settings.reference.path, settings.reference.training)))) as file:
        count = with_labeled(settings, start, lambda rows: write_rows(rows, suffix, file))
    print(f"Wrote {count:,} rows to {printable(out)}: one for each labeled record and model version.")
