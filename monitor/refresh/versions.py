"""Which version of the model a refresh judges."""

from collections import Counter
from dataclasses import replace

import numpy as np

from monitor.refresh.stored_rows import judged
from reference.core import Schema, quoted
from reference.offline import Rows

LEAST_VERSION_ROWS = 200  # random labels before a new model version can calibrate itself
VOTING_AUDITS = 100


def choose_version(
    file: Rows, stored: Rows, newest: Rows, first_seen: str | None, schema: Schema
) -> tuple[str | None, set[str | None], list[str]]:
    """The snapshot's version, the versions whose outputs count as that one's, and warnings."""
    version = next((version for version in file.versions[::-1] if version), None)
    if not len(newest):
        return version, {version}, []
    serving = Counter(newest.versions).most_common(1)[0][0]
    own = sum(int((judged(rows, schema, serving) & rows.sampled).sum()) for rows in (file, stored))
    # A file that names no version most likely comes from the first one seen. That proves nothing, so the snapshot
    # does not take the name; but neither are the file's outputs given up for fewer.
    if (
        version is None
        and serving
        and serving == first_seen
        and own < max(LEAST_VERSION_ROWS, judged(file, schema, None).sum())
    ):
        warning = (
            f"Records name the model version {quoted(serving)} and the reference names none, so none is certified. "
            "If it is the same model, set reference.model_version."
        )
        return None, {None, serving}, [warning]
    version = serving if own >= LEAST_VERSION_ROWS else version
    return version, {version}, []


def of_version(rows: Rows, version: str | None, alike: set[str | None]) -> Rows:
    """Rows of other versions stay as neighbours, without their outputs."""
    current = np.array([own in alike for own in rows.versions], dtype=bool)
    predictions = np.where(current, rows.records.predictions, np.array(None))
    return replace(rows, records=replace(rows.records, predictions=predictions)).with_version(version)
