from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.cli.options import with_options
from monitor.snapshots.owner import own_settings
from monitor.terminal import print_json, print_table, warn
from reference.core import InputError, Reading, as_name, quoted
from reference.offline import TableFile

outcomes = typer.Typer(no_args_is_help=True, help="Take the truth when it comes.")


@outcomes.command("import")
@with_options({*flags.FILE} - {"decimal"})
def import_file(
    file: Annotated[list[Path], typer.Argument(metavar="FILE", help=f"Ids and true classes. {flags.TABLE}")],
    reading: Reading,
    config: flags.Config = None,
    id_column: Annotated[str, typer.Option(metavar="COLUMN")] = "id",
    label_column: Annotated[str, typer.Option(metavar="COLUMN")] = "label",
    listed: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class of every row, if no column says.")
    ] = None,
    others: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class of records that have no label...")
    ] = None,
    after_days: Annotated[float | None, typer.Option(min=0, metavar="N", help="...and are this many days old.")] = None,
    json: flags.Json = False,
) -> None:
    """Join true classes to the records of the history. Running it twice does no harm."""
    from monitor.history.archive import Archive
    from monitor.history.outcomes import Outcomes, import_outcomes
    from monitor.history.views import known_classes

    if (others is None) != (after_days is None) or not 0 <= (after_days or 0) < 1e6:
        raise InputError("--others CLASS and --after-days N go together.")
    settings = own_settings(config)
    archive, classes = Archive(settings.history), (as_name(listed), as_name(others))
    table = TableFile(file, **dict(reading))
    given = Outcomes(
        table,
        table.name if len(file) > 1 else Path(table.name).name,
        id_column,
        label_column,
        *classes,
        after_days or 0,
    )
    done = import_outcomes(archive, given, known_classes(settings))
    if done.unknown_classes:
        names = ", ".join(f"{quoted(name)} ({count:,})" for name, count in done.unknown_names.items())
        warn([f"These classes are not known, and were left out: {names}. Correct them, or see reference.classes."])
    if done.unmatched > done.matched:
        warn([f"Most ids are not in the history, such as {', '.join(map(quoted, done.unmatched_ids))}."])
    if json:
        print_json(done)
        return
    rows = {"Matched": done.matched, "  new": done.new, "  changed": done.changed, "  unchanged": done.unchanged}
    rows |= {"Not in the history": done.unmatched, "Of an unknown class": done.unknown_classes}
    rows |= {"Without a label": done.unlabeled} | ({f"Presumed {others}": done.presumed} if others else {})
    print_table(f"Outcomes in {given.name}", None, [(name, f"{count:,}") for name, count in rows.items()])
