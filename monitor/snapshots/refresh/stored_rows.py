"""Stored records as rows of the reference."""

from collections.abc import Sequence

import numpy as np

from monitor.labels.labeled import LabeledRecord
from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record
from monitor.snapshots.changes import SILENT_SECONDS, Known
from reference.core import Bools, Schema, as_name, chunks, objects
from reference.offline import Rows, has_outputs
from reference.serving import CHUNK


class Soundness:
    """Which labeled records may be fitted. A broken value would teach the snapshot that it is sound."""

    def __init__(self, known: Sequence[Known] = ()) -> None:
        self._harmful = [one for one in known if one.is_incident or one.expected]

    def allows(self, row: LabeledRecord) -> bool:
        suspect = ((names, own.record()) for own in row.predictions if (names := own.suspect_features))
        return all(self._allows(names, record, row.time) for names, record in suspect)

    def _allows(self, suspects: Sequence[str], record: Record | None, time: float) -> bool:
        """Only an incident keeps a record out, and not once it is said to be meant."""
        features = record.features if record and isinstance(record.features, dict) else {}
        return not any(self._is_broken(name, features.get(name) in (None, ""), time) for name in suspects)

    def _is_broken(self, feature: str, is_gap: bool, time: float) -> bool:
        """A gap is suspect by itself. Any other value is so only in an incident, whether or not that was noted."""
        begun = (one for one in reversed(self._harmful) if one.start.timestamp() <= time + SILENT_SECONDS)
        if (latest := next((one for one in begun if feature in one.last.columns), None)) is None:
            return not is_gap
        return latest.is_incident and (not is_gap or latest.is_open or time <= latest.last.last_seen.timestamp())


def rows_of(found: Sequence[LabeledRecord], schema: Schema, group: str | None = None) -> Rows:
    """One for each version that predicted. Those that cannot be used are left out. Every audit is marked as random."""
    lenient, parts = schema.model_copy(update={"outputs": "none"}), []
    for part in chunks(max(1, len(found)), CHUNK):
        pairs = [(row, record) for row in found[part] for record in row.records()]
        ids, audit = objects([row.name for row, _ in pairs]), np.array([row.audit for row, _ in pairs], dtype=bool)
        rows = Rows(
            records=batch_of_records([record for _, record in pairs], lenient),
            labels=objects([row.label for row, _ in pairs]),
            ids=ids,
            names=ids,
            groups=objects([_group(record, group) for _, record in pairs]),
            versions=objects([record.model_version for _, record in pairs]),
            weights=np.ones(len(pairs)),
            sampled=audit,
            times=np.array([row.time for row, _ in pairs], dtype=float),
            certifies=audit,
        )
        # One absurd value would set its column's scale for everyone.
        parts.append(rows[rows.records.valid & ~(abs(rows.records.numbers) > 1e30).any(axis=1)])
    return sum(parts[1:], parts[0])


def judged(rows: Rows, schema: Schema, version: str | None) -> Bools:
    """The rows that hold the outputs that the schema needs, from this version of the model."""
    return np.ones(len(rows), bool) if schema.outputs == "none" else has_outputs(rows, schema.outputs, version)


def scorable(rows: Rows, schema: Schema) -> Rows:
    """Those that a snapshot can judge, whichever version of the model sent them."""
    return rows[judged(rows.with_version(None), schema, None)]


def among(rows: Rows, ids: set[str]) -> Bools:
    return np.array([name in ids for name in rows.ids.tolist()], dtype=bool)


def _group(record: Record, column: str | None) -> str | None:
    places = [place for place in (record.features, record.context) if isinstance(place, dict) and column in place]
    return as_name(places[0][column]) if places and column else None
