import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import typer

from monitor.cli import flags
from monitor.messages.verdict import Verdict, verdict_messages
from monitor.terminal import warn
from reference.core import Ints, as_id, as_name, as_names, chunks, quoted
from reference.offline import batch_of, decimal_advice, refuse_thousands_points, row_names
from reference.serving import CHUNK, load


def score(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table with the reference's columns.")],
    snapshot: Annotated[Path, typer.Option(metavar="DIR", help="The folder that `fit` wrote.")],
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
) -> None:
    """Print a verdict for each row of a table, in order, as JSON Lines."""
    loaded, table = load(snapshot), flags.read(file, encoding, decimal)
    schema = loaded.manifest.inputs
    batch = batch_of(table, schema)
    for name in schema.numbers:
        refuse_thousands_points(table, table.require(name))
    ids, versions = (
        as_names(table.columns[column], convert) if (column := table.find(name)) else np.full(len(table), None)
        for name, convert in (("id", as_id), ("model_version", as_name))
    )
    ids = row_names(ids)
    counts: Counter[str] = Counter()
    unseen = np.zeros(len(schema.texts), int)
    for part in chunks(len(table), CHUNK):
        verdicts, scores = loaded.judge(batch[part], loaded.is_current(versions[part].tolist()))
        own = {"id": ids[part], "model_version": versions[part], "audit": np.zeros(len(verdicts), bool)}
        messages = verdict_messages(Verdict, loaded.manifest, verdicts, np.arange(len(verdicts)), **own)
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(messages))
        counts.update(verdicts.decision.tolist())
        unseen += scores.unseen[batch[part].valid].sum(axis=0)
    print(", ".join(f"{counts[name]:,} {name}" for name in ("accept", "review", "invalid")), file=sys.stderr)
    _print_counts("missing values", schema.names, batch.missing(schema)[batch.valid].sum(axis=0))
    _print_counts("values that the reference lacks", schema.texts, unseen)
    if counts["invalid"]:
        row = int(np.argmin(batch.valid))
        warn([f"the first invalid row is {table.place(row)}: {batch.errors[row]}.{decimal_advice(batch.errors[row])}"])


def _print_counts(what: str, features: list[str], counts: Ints) -> None:
    found = +Counter(dict(zip(features, counts.tolist(), strict=True)))
    if found:
        listed = ", ".join(f"{count:,} in {quoted(name)}" for name, count in found.most_common(10))
        print(f"{what}: {listed}{', ...' if len(found) > 10 else ''}", file=sys.stderr)
