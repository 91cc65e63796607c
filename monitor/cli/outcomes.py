"""The commands on outcomes: `import`, `list` and `undo`."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.cli.flags import with_options
from monitor.snapshots.owner import own_settings
from monitor.terminal import print_json, print_table, printable, warn
from reference.core import InputError, Reading, as_name, quoted
from reference.offline import TableFile

outcomes = typer.Typer(no_args_is_help=True, help="Import what really happened, as labels for the history's records.")
_NESTED = "It may be a dotted path into a nested column."


@outcomes.command("import")
@with_options({*flags.FILE} - {"decimal", "layout"})
def import_file(
    file: Annotated[list[Path], typer.Argument(metavar="FILE", help=f"Ids and true classes. {flags.TABLE}")],
    reading: Reading,
    config: flags.Config = None,
    id_column: Annotated[str, typer.Option(metavar="COLUMN", help=f"The column of ids. {_NESTED}")] = "id",
    label_column: Annotated[
        str, typer.Option(metavar="COLUMN", help=f"The column of true classes. {_NESTED}")
    ] = "label",
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="When each record was judged. It tells apart those of one id.")
    ] = None,
    listed: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class of every row, if no column says.")
    ] = None,
    others: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The class to presume for records that have no label. Needs --after-days."),
    ] = None,
    after_days: Annotated[
        float | None,
        typer.Option(min=0, metavar="N", help="With --others: the age in days from which a record gets that class."),
    ] = None,
    outcomes_for: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help='With --others: a prediction after which the outcome can happen, or "all".'),
    ] = None,
    trust_ids: Annotated[bool, typer.Option("--trust-ids", help="Import although the ids look wrong.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and count, and write nothing.")] = False,
    json: flags.Json = False,
) -> None:
    """Join true classes to the records of the history. Running it twice does no harm."""
    from monitor.history.outcomes import Outcomes, import_outcomes
    from monitor.history.views import erased_ids, known_classes, open_history

    if (others is None) != (after_days is None) or not 0 <= (after_days or 0) < 1e6:
        raise InputError("--others CLASS and --after-days N go together.")
    if outcomes_for and others is None:
        raise InputError("--outcomes-for says where --others applies, and needs it.")
    settings = own_settings(config)
    archive, table = open_history(settings), TableFile(file, **dict(reading))
    given = Outcomes(
        table,
        table.name if len(file) > 1 else Path(table.name).name,
        *(id_column, label_column, time, as_name(listed), as_name(others)),
        after_days=after_days or 0,
        outcomes_for=tuple(filter(None, map(as_name, outcomes_for or ()))),
        trust_ids=trust_ids,
    )
    done = import_outcomes(archive, given, known_classes(settings), erased_ids(settings), dry_run=dry_run)
    if done.unknown_classes:
        names = ", ".join(f"{quoted(name)} ({count:,})" for name, count in done.unknown_names.items())
        warn([f"These classes are not known, and were left out: {names}. Correct them, or see reference.classes."])
    if done.ambiguous:
        remedy = "Give each record's own time" if time else "Pass --time"
        warn([f"{done.ambiguous:,} ids each fit several records, and label none. {remedy}, or add a column `digest`."])
    if done.unmatched > done.matched:
        warn([f"Most ids are not in the history, such as {', '.join(map(quoted, done.unmatched_ids))}."])
    if json:
        print_json(done)
        return
    rows = {"Matched": done.matched, "  new": done.new, "  changed": done.changed, "  unchanged": done.unchanged}
    rows |= {"Not in the history": done.unmatched, "Of several records": done.ambiguous}
    rows |= {"Of an unknown class": done.unknown_classes, "Without a label": done.unlabeled}
    rows |= {f"Presumed {others}": done.presumed} if others else {}
    print_table(f"Outcomes in {given.name}", None, [(name, f"{count:,}") for name, count in rows.items()])
    print(f"`outcomes undo {done.id}` takes this back." if done.id else "Nothing was written.")


@outcomes.command("list")
def list_imports(config: flags.Config = None, json: flags.Json = False) -> None:
    """List the imports that the history holds."""
    from monitor.history.outcomes import imports
    from monitor.history.views import open_history

    rows = [(one.id, *one[1:]) for one in imports(open_history(own_settings(config)))]
    names = ["id", "file", "outcomes", "presumed"]
    if json:
        print_json([dict(zip(names, row, strict=True)) for row in rows])
    else:
        print_table("Imports", names, rows) if rows else print("Nothing has been imported.")


@outcomes.command()
def undo(
    name: Annotated[str, typer.Argument(metavar="IMPORT", help="As `outcomes list` shows it.")],
    config: flags.Config = None,
) -> None:
    """Take an import back, whole. The labels that it replaced stand again."""
    from monitor.history import outcomes
    from monitor.history.views import open_history

    found = outcomes.undo(open_history(own_settings(config)), name)
    print(f"Took back {found.outcomes:,} outcomes and {found.presumed:,} presumed labels of {printable(found.file)}.")
