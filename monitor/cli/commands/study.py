from pathlib import Path
from typing import Annotated

import msgspec
import typer

from monitor.cli import flags
from monitor.cli.reporting import check_destination, print_grids
from monitor.terminal import progress, warn
from reference.core.options import Options


def study(
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE...", help='Labeled tables. "blobs" is built in.')],
    html: flags.Html = None,
    json: flags.Json = False,
    folds: Annotated[int | None, typer.Option(min=2, metavar="K", help="K folds in place of leave-one-out.")] = None,
    meta_models: Annotated[bool, typer.Option(help="The forests take most of the time.")] = True,
    jobs: Annotated[int | None, typer.Option(min=1, help="Folds at a time. Default: one for each core.")] = None,
    label: flags.Label = "label",
    ignore: flags.Ignore = None,
    categorical: flags.Categorical = None,
    distance: Annotated[flags.DistanceName, typer.Option(help="The paper's is gower.")] = flags.DistanceName.gower,
    seed: flags.Seed = 0,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
) -> None:
    """Compare the label-free measures and meta-models with the labeled measures, leaving each row out in turn."""
    from reference.analysis.reports.tables import study_tables
    from reference.analysis.study import Subject, blobs, run_study

    options = Options.of(
        label=label, ignore=ignore, categorical=categorical, distance=distance.value, seed=seed, meta_models=meta_models
    )
    if html:  # before the work, so that neither a bad path nor a missing matplotlib wastes it
        check_destination(html, tables)
        from reference.analysis.reports.study import study_page
    names = [Path(path.name.removesuffix(".gz")).stem for path in tables]
    subjects = [
        Subject.of("blobs", blobs(), Options.of(seed=seed), folds)
        if path == Path("blobs") and not path.is_file()
        else Subject.of(
            name if names.count(name) == 1 else str(path), flags.read(path, encoding, decimal), options, folds
        )
        for name, path in zip(names, tables, strict=True)
    ]
    warn(f"{subject.name}: {warning}" for subject in subjects for warning in subject.warnings)
    with progress() as report:
        studies = [run_study(subject, options, jobs or -1, report) for subject in subjects]
    summaries = [own.summary() for own in studies]
    if json:
        print(msgspec.json.encode({"tables": summaries}).decode())
    else:
        print_grids(study_tables(summaries))
    if html:
        html.write_text(study_page(studies), encoding="utf-8", errors="replace")
