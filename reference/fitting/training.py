"""Fit on the training rows, or take over an earlier fit; and check that the reference is apart from them."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from reference.core import limits
from reference.core.errors import quoted
from reference.core.options import Options
from reference.core.schema import Schema
from reference.data.rows import Rows
from reference.data.tables.files import TableFile
from reference.data.tables.sources import files_of
from reference.data.tables.table import Table
from reference.data.training_rows import TRAINING_ID_PREFIX, content_digests, training_rows
from reference.fitting.normal import dated_habits
from reference.fitting.out_of_fold import EncodedRows, Progress, silent
from reference.measures.encoding.encoder import Encoder, widest_encoding
from reference.scoring.excerpts import Excerpts
from reference.scoring.training import Training
from reference.snapshot.snapshot import Snapshot

_SHAPING = {"label", "distance", "seed", "drop_noise", "id_column", "time"}  # with the features, these shape this fit
_BY_CHANCE = 1e-3  # more shared rows than repeats explain at this level mean that the two tables overlap


def fit_training(
    table: Table | TableFile,
    rows: Rows,
    schema: Schema,
    options: Options,
    progress: Progress = silent,
    is_erased: Callable[[str], bool] | None = None,
) -> Training:
    """The reference's `rows` lend only the names of their classes and the width of their encoding."""
    progress("Reading the training rows", 0.0)
    most = min(limits.FITTED_TRAINING_ROWS, limits.FITTED_TRAINING_CELLS // widest_encoding(rows.records, schema))
    sample = training_rows(table, schema, options, set(rows.labels), most, is_erased)
    progress(f"Fitting on {len(sample.labels):,} training rows", 0.1)
    classes, labels = np.unique(sample.labels.astype(str), return_inverse=True)
    encoder = Encoder.fit(sample.records, schema, options.distance, labels, options.seed, whiten=True)
    encoded = EncodedRows.of(sample.records, encoder, labels, classes.tolist(), options, training=True)
    kept, points = encoded.without_noise(np.arange(len(labels))), encoded.points.native
    names = np.array([name.encode(errors="replace") for name in sample.names[kept]])
    means, spreads = points.mean(axis=0), points.std(axis=0)
    assessor, excerpts = encoded.assessor(kept), Excerpts.of(sample.records[kept], schema)
    habits = dated_habits(sample.records, sample.times, schema)
    return Training(encoder, assessor, names, means, spreads, sample.digests, "", sample.warnings, excerpts, habits)


def training_from_file(
    path: Path,
    rows: Rows,
    schema: Schema,
    options: Options,
    *,
    earlier: Snapshot | None = None,
    is_erased: Callable[[str], bool] | None = None,
    progress: Progress = silent,
    **reading: Any,
) -> Training:
    """The `earlier` snapshot's, if it came from the same bytes, features and options. The file is then not parsed.

    `is_erased` says of an id whether its row must be left out. A fit that holds such a row is made again.
    """
    reading.pop("layout", None)  # training rows are a table, whatever the reference is
    digest = hashlib.sha256(repr((options.model_dump(include=_SHAPING), sorted(reading.items()))).encode())
    digest.update(schema.model_dump_json(include={"features"}).encode())
    for part in files_of(path):
        with part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    if earlier and (fitted := earlier.scorer.training) and fitted.source == digest.hexdigest():
        ids = (name.decode().removeprefix(TRAINING_ID_PREFIX) for name in fitted.row_names.tolist())
        if not (is_erased and any(map(is_erased, ids))):
            return fitted
    table = TableFile(path, bounded="rows", **reading)
    return replace(fit_training(table, rows, schema, options, progress, is_erased), source=digest.hexdigest())


def apart_from(training: Training | None, rows: Rows) -> tuple[Training | None, Rows, list[str]]:
    """The training to use, and the reference without the rows that it shares with the training rows.

    On such a row, the model and the auxiliary models have seen the answer. It would make the risk too sure of itself
    and a certificate false. But where training rows repeat each other, traffic repeats them too, and so may
    the reference.
    """
    from scipy.stats import binom

    if training is None:
        return None, rows, []
    warnings = list(training.warnings)
    if lacking := sorted(set(rows.labels) - set(training.assessor.classes)):
        warnings.append(f"No training row has these classes: {', '.join(map(quoted, lacking[:20]))}.")
    shared = np.isin(content_digests(rows.records), training.digests)
    if not shared.any():
        return training, rows, warnings
    counts = np.unique(training.digests, return_counts=True)[1]
    found = f"{shared.sum():,} of {len(rows):,} reference rows are also training rows"
    if binom.sf(shared.sum() - 1, len(rows), counts[counts > 1].sum() / counts.sum()) > _BY_CHANCE:
        return training, rows, [*warnings, f"{found}. They are kept, since training rows repeat each other as often."]
    advice = "A reference must be held out from training, or the model looks better than it is."
    rest = rows[~shared]
    # Too little of the reference would be left, so it stays whole and the training rows go.
    if len(rest) < len(rows) / 4 or len(set(rest.labels)) < 2 or not rest.sampled.any():
        return None, rows, [f"{found}, so the training rows are not used. {advice}"]
    return training, rest, [*warnings, f"{found}, and are left out. {advice}"]
