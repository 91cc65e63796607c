"""The commands on the history and the labels: `report`, `explain` and `labels`."""

import textwrap
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import msgspec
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


_LONGEST = 200


def explain(
    record_id: Annotated[str, typer.Argument(metavar="ID")], config: flags.Config = None, json: flags.Json = False
) -> None:
    """Show from the history why a record got its verdict, and every label that it was given."""
    from monitor.history.explain import explain as from_history
    from monitor.history.views import open_history

    found = from_history(open_history(own_settings(config)), record_id)
    if json:
        print_json(found)
        return
    for verdict in found["verdicts"]:
        _print_verdict(verdict)
    if not found["verdicts"]:
        print(f"The history has no verdict on {printable(record_id)}, only labels.\n")
    if not found["labels"]:
        print("It has no label.")
        return
    rows = [
        (_time(one["labeled_at"]), one["label"] or "(withdrawn)", one["source"], one["reviewer"] or one["file"] or "")
        for one in found["labels"]
    ]
    stands = found["label"] or ("see each record" if any(one["label"] for one in found["verdicts"]) else "none")
    print_table(f"Labels. The one that stands: {stands}", ["when (UTC)", "label", "source", "by"], rows)


def _print_verdict(verdict: dict[str, Any]) -> None:
    source, risk = verdict["source"], verdict["risk"]
    facts = {
        "Time (UTC)": _time(verdict["time"]),
        "Source": "{topic}:{partition}:{offset}".format(**source) if source else "/v1/score",
        "Digest": verdict["digest"],
        "Prediction": verdict["prediction"],
        "Label": verdict["label"],
        "Probabilities": verdict["probabilities"] and _cell(verdict["probabilities"]),
        "Model version": verdict["model_version"],
        "Risk": risk is not None and f"{risk:.4f}, against a threshold of {verdict['threshold']:.4f}",
        "Expected cost": verdict["expected_cost"] is not None and f"{verdict['expected_cost']:.4g}",
        "Reasons": ", ".join(verdict["reasons"]),
        "Raised by": ", ".join(f"{one['name']} (+{one['effect']:.2f})" for one in verdict["signals"]),
        "Suspect features": ", ".join(verdict["suspect_features"]),
        "Audit": verdict["audit"] and "yes",
        "During drift": verdict["drifting"] and "yes",
        "Snapshot": verdict["snapshot"] + ", certified" * verdict["certified"],
        "Error": verdict["error"],
    }
    print_table(f"{verdict['id']}: {verdict['decision']}", None, [pair for pair in facts.items() if pair[1]])
    for title, given in (("Features", verdict["features"]), ("Context", verdict["context"])):
        if given:
            pairs = given.items() if isinstance(given, dict) else [("", given)]
            withheld = title == "Features" and verdict["withheld"]
            print_table(
                title + ", as far as privacy allows" * withheld, None, [(key, _cell(one)) for key, one in pairs]
            )
    if near := verdict["neighbours"]:
        print_table("Nearest labeled rows", ["id", "label", "distance"], [list(one.values()) for one in near])


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def _time(moment: Any) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


labels = typer.Typer(no_args_is_help=True, help="Get labels out.")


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
    print(f"Wrote {count:,} labeled records to {printable(out)}.")
