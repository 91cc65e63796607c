"""The commands on a labeled table: `fit`, `evaluate`, `measure` and `study`."""

import csv
import sys
import textwrap
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from monitor.cli import flags
from monitor.cli.flags import with_options
from monitor.cli.output import check_destination, print_grids, print_summary
from monitor.terminal import as_text, print_json, print_table, printable, progress, warn
from reference.core import InputError, Options, Reading, own_file, quoted
from reference.offline import (
    Grid,
    MeasureOptions,
    Subject,
    TableFile,
    blobs,
    copy_warnings,
    evaluate_rows,
    evaluation_tables,
    fit_table,
    fit_training,
    labeled_rows,
    measure_rows,
    part_of,
    run_study,
    segment_results,
    segment_table,
    segment_values,
    study_tables,
)


@with_options([*Options.model_fields, *flags.FILE])
def fit(
    reference: flags.Reference,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the snapshot to.")],
    options: Options,
    reading: Reading,
    training: flags.Training = None,
) -> None:
    """Fit a snapshot on a labeled reference set."""
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file, and a snapshot is a folder.")
    table = flags.read(reference, reading)
    training_table = TableFile(training, bounded="rows", **reading.model_dump(exclude={"layout"})) if training else None
    segments, grids = segment_values(table, options), list[Grid]()
    warn(
        f"{table.name} has no column {quoted(name)} to report by." for name in options.segments if name not in segments
    )
    with progress() as report:
        snapshot, roles = fit_table(
            table,
            options,
            report,
            training_table,
            observe=lambda *held_out: grids.extend(map(segment_table, segment_results(segments, *held_out))),
        )
    snapshot.save(out)
    warn(snapshot.manifest.warnings)
    by_role: dict[str, list[str]] = {}
    for column, role in roles.columns.items():
        by_role.setdefault({"text": "category", "free_text": "free text"}.get(role, role), []).append(column)
    print_table("Columns", None, [(role, ", ".join(columns)) for role, columns in by_role.items()])
    print_summary(snapshot.manifest)
    print_grids(grids)


# It tries many targets itself, and judges the risk as it is by default.
_NOT_TAKEN = {"max_error", "max_miss", "when_uncertified", "support_vector_rule", "drop_noise", "meta_models"}


@with_options({*Options.model_fields, *flags.FILE} - _NOT_TAKEN)
def evaluate(
    reference: flags.Reference,
    options: Options,
    reading: Reading,
    training: flags.Training = None,
    html: flags.Html = None,
    json: flags.Json = False,
) -> None:
    """Show, on held-out folds, how many errors the monitor catches and whether it beats the model's confidence."""

    if html:  # before the work, so that a bad path does not waste it
        check_destination(html, flags.files_in(*reference, training))
        from reference.pages import evaluation_page
    table = flags.read(reference, reading)
    (rows, roles), segments = labeled_rows(table, options), segment_values(table, options)
    for name in options.segments:
        if name not in segments:
            table.require(name, "Check --segment.")
    del table
    with progress() as report:
        fitted = None
        if training:
            file = TableFile(training, bounded="rows", **reading.model_dump(exclude={"layout"}))
            fitted = fit_training(file, rows, roles.schema, options, part_of(report, 0, 0.6))
            report = part_of(report, 0.6, 1)
        found = evaluate_rows(rows, roles, options, report, fitted, segments)
    warn(found.warnings)
    if json:
        print_json(found.model_dump(mode="json"))
    else:
        print(f"The {found.judges} is wrong on {found.errors:,} of {found.rows:,} held-out rows", end="")
        print(f" ({found.error:.1%}{', weighted' if options.weight else ''}).\n")
        print_grids(evaluation_tables(found))
        print("\n\n".join(textwrap.fill(paragraph, 100) for paragraph in found.conclusion.split("\n\n")))
    if html:
        own_file(html).write_text(evaluation_page(reference[0].name, found), encoding="utf-8", errors="replace")


@with_options([*flags.READING, "calibrate", "kernel", "covariance", "weight_by", "drop"])
def measure(
    reference: flags.Reference,
    options: MeasureOptions,
    reading: Reading,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the N rows most likely mislabeled.")] = None,
) -> None:
    """Print each labeled row's hardness measures and a training weight, as CSV."""
    rows, roles = labeled_rows(flags.read(reference, reading), options)
    with progress() as report:
        columns = measure_rows(rows, roles.schema, options, report)
    warn([*roles.warnings, *copy_warnings(rows)])
    order = np.argsort(-columns["suspicion"], kind="stable")[:top] if top else np.arange(len(rows))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["id", "label", *columns])
    for row in order:
        numbers = (f"{values[row]:.10g}" for values in columns.values())
        writer.writerow([*(as_text(printable(own[row])) for own in (rows.names, rows.labels)), *numbers])


@with_options(flags.READING, distance="gower")  # the paper's
def study(
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE...", help='Labeled tables. "blobs" is built in.')],
    options: Options,
    reading: Reading,
    html: flags.Html = None,
    json: flags.Json = False,
    folds: Annotated[int | None, typer.Option(min=2, metavar="K", help="K folds in place of leave-one-out.")] = None,
    meta_models: Annotated[bool, typer.Option(help="Study the meta-models too, which takes most of the time.")] = True,
    jobs: Annotated[int | None, typer.Option(min=1, help="Folds at a time. Default: one for each core.")] = None,
) -> None:
    """Compare the label-free measures and meta-models with the labeled measures, leaving each row out in turn."""
    options = options.model_copy(update={"meta_models": meta_models})
    if html:  # before the work, so that a bad path does not waste it
        check_destination(html, tables)
        from reference.pages import study_page
    names = [Path(path.name.removesuffix(".gz")).stem for path in tables]
    subjects = [
        Subject.of("blobs", blobs(), Options(seed=options.seed), folds)
        if path == Path("blobs") and not path.is_file()
        else Subject.of(name if names.count(name) == 1 else str(path), flags.read(path, reading), options, folds)
        for name, path in zip(names, tables, strict=True)
    ]
    warn(f"{subject.name}: {warning}" for subject in subjects for warning in subject.warnings)
    with progress() as report:
        studies = [run_study(subject, options, jobs or -1, report) for subject in subjects]
    summaries = [own.summary() for own in studies]
    if json:
        print_json({"tables": summaries})
    else:
        print_grids(study_tables(summaries))
    if html:
        own_file(html).write_text(study_page(studies), encoding="utf-8", errors="replace")
