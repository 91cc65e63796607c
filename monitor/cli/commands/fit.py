from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import flags
from monitor.cli.summary import print_summary
from monitor.terminal import print_table, progress, warn
from reference.core.errors import InputError
from reference.core.options import Options
from reference.fitting.fit import fit_table


def fit(
    reference: flags.Reference,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the snapshot to.")],
    review_rate: Annotated[float, typer.Option(help="The share of records to review, unless certified.")] = 0.10,
    max_error: Annotated[float | None, typer.Option(help="Certify this error among accepted records.")] = None,
    max_miss: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=RATE", help="Certify this share of a class wrong and accepted. Repeatable."),
    ] = None,
    certificate_level: Annotated[float, typer.Option(help="The chance that a certificate is true.")] = 0.95,
    when_uncertified: Annotated[str, typer.Option(help="review_rate or review_all.")] = "review_rate",
    support_vector_rule: Annotated[
        bool, typer.Option("--support-vector-rule", help="Accept only beyond every support vector of a linear SVM.")
    ] = False,
    label: flags.Label = "label",
    ignore: flags.Ignore = None,
    categorical: flags.Categorical = None,
    group: flags.Group = None,
    weight: flags.Weight = None,
    model_version: Annotated[str | None, typer.Option(help="The version whose outputs to judge.")] = None,
    distance: flags.Distance = None,
    drop_noise: Annotated[bool, typer.Option("--drop-noise", help="Leave suspected label noise out.")] = False,
    meta_models: Annotated[bool, typer.Option("--meta-models", help="Also estimate the labeled measures.")] = False,
    seed: flags.Seed = 0,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
) -> None:
    """Fit a snapshot on a labeled reference set."""
    options = Options.of(
        review_rate=review_rate,
        max_error=max_error,
        max_miss=flags.class_targets(max_miss),
        certificate_level=certificate_level,
        when_uncertified=when_uncertified,
        support_vector_rule=support_vector_rule,
        label=label,
        ignore=ignore,
        categorical=categorical,
        group=group,
        weight=weight,
        model_version=model_version,
        distance=distance and distance.value,
        drop_noise=drop_noise,
        meta_models=meta_models,
        seed=seed,
    )
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file, and a snapshot is a folder.")
    table = flags.read(reference, encoding, decimal)
    with progress() as report:
        snapshot, layout = fit_table(table, options, report)
    snapshot.save(out)
    warn(snapshot.manifest.warnings)
    by_role: dict[str, list[str]] = {}
    for column, role in layout.roles.items():
        by_role.setdefault(role, []).append(column)
    print_table("Columns", None, [(role, ", ".join(columns)) for role, columns in by_role.items()])
    print_summary(snapshot.manifest)
