import textwrap
from contextlib import ExitStack
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.cli.reporting import output_file, print_grids
from monitor.messages.times import read_time
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.owner import own_settings
from monitor.terminal import print_json, printable, warn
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
    from monitor.history.archive import Archive
    from monitor.history.report import report as from_history
    from monitor.history.views import Span, known_classes

    settings, span = own_settings(config), Span(read_time(since, "--since"), read_time(until, "--until"))
    if span.since and span.until and span.since >= span.until:
        raise InputError("--since must come before --until.")
    with ExitStack() as outputs:
        if html:  # before the work, so that neither a bad path nor a missing matplotlib wastes it
            from reference.pages import report_page

            page = outputs.enter_context(output_file("--html", html, [config] if config else []))
        meant = ChangeLog(settings.snapshots).expectations()
        found = from_history(Archive(settings.history), known_classes(settings), span, by, meant)
        if html:
            page.write(report_page(f"Report on {settings.name}", found).encode(errors="replace"))
    warn(found.warnings)
    if json:
        print_json(found.model_dump(mode="json"))
        return
    for paragraph in timeline_conclusion(found).paragraphs:
        print(textwrap.fill(printable(paragraph), 100), end="\n\n")
    print_grids(report_tables(found))
