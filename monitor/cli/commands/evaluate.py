import textwrap
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.cli.reporting import check_destination, print_grids
from monitor.terminal import progress, warn
from reference.core.options import Options
from reference.data.rows import labeled_rows


def evaluate(
    reference: flags.Reference,
    html: flags.Html = None,
    json: flags.Json = False,
    review_rate: Annotated[float, typer.Option(help="The review rate of the results per class.")] = 0.10,
    certificate_level: Annotated[float, typer.Option(help="The chance that a certificate is true.")] = 0.95,
    label: flags.Label = "label",
    ignore: flags.Ignore = None,
    categorical: flags.Categorical = None,
    group: flags.Group = None,
    weight: flags.Weight = None,
    model_version: Annotated[str | None, typer.Option(help="The version whose outputs to judge.")] = None,
    distance: flags.Distance = None,
    seed: flags.Seed = 0,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
) -> None:
    """Show, on held-out folds, how many errors the monitor catches and whether it beats the model's confidence."""
    from reference.analysis.evaluation import evaluate_rows
    from reference.analysis.reports import tables

    options = Options.of(
        review_rate=review_rate,
        certificate_level=certificate_level,
        label=label,
        ignore=ignore,
        categorical=categorical,
        group=group,
        weight=weight,
        model_version=model_version,
        distance=distance and distance.value,
        seed=seed,
    )
    if html:  # before the work, so that neither a bad path nor a missing matplotlib wastes it
        check_destination(html, [reference])
        from reference.analysis.reports.evaluation import evaluation_page
    rows, layout = labeled_rows(flags.read(reference, encoding, decimal), options)
    with progress() as report:
        found = evaluate_rows(rows, layout, options, report)
    warn(found.warnings)
    if json:
        print(found.model_dump_json())
    else:
        print(f"The {found.judges} is wrong on {found.errors:,} of {found.rows:,} held-out rows", end="")
        print(f" ({found.error:.1%}{', weighted' if weight else ''}).\n")
        print_grids(
            table(found) for table in (tables.errors_caught, tables.target_costs, tables.calibration, tables.per_class)
        )
        print(textwrap.fill(found.conclusion, 100))
    if html:
        html.write_text(evaluation_page(reference.name, found), encoding="utf-8", errors="replace")
