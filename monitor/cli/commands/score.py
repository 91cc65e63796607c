import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import typer

from monitor.cli import flags
from monitor.cli.options import with_options
from monitor.messages.verdict import Verdict, verdict_messages
from monitor.terminal import warn
from reference.core import ColumnNames, Ints, Reading, objects, quoted
from reference.offline import decimal_advice
from reference.serving import load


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
