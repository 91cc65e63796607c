"""The rows of a refresh: the reference file and the stored labels, within the size limit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record
from monitor.state.database import Database
from monitor.state.labeled import StoredRow, read_stored
from monitor.state.ledger import id_digest
from reference.core import MAX_CLASSES, Bools, Schema, as_name, chunks, objects
from reference.offline import Rows, Traffic, has_outputs, unit_hashes
from reference.serving import CHUNK

RECENT_AUDITS, LEAST_RECENT_AUDITS = 600, 300
LEAST_VERSION_ROWS = 200  # random labels before a new model version can calibrate itself
_HELD_OUT, _LEAST_HELD_OUT = 300, 50
_ROWS_PER_CLASS = 20


@dataclass(frozen=True)
class Selection:
    rows: Rows
    held_out: list[tuple[Record, str]]  # the newest audit labels, for the gate
    recent: Traffic | None
    model_version: str | None
    unusable: int  # labels whose records are withheld, or do not suit the reference's columns


def select(file: Rows, schema: Schema, database: Database, most: int, group: str | None) -> Selection:
    labeled, audits, erased = read_stored(database, most, _ROWS_PER_CLASS, RECENT_AUDITS)
    stored, latest = _rows(labeled, schema, group), _rows(audits, schema, group)
    version = next((version for version in file.versions[::-1] if version), None)
    gone = erased | set(map(id_digest, stored.ids))  # a reviewer's word on an id corrects the file's
    # An export may have written the id 12 as 12.0.
    file = file[
        np.array([not name or gone.isdisjoint(map(id_digest, {name, as_name(name) or name})) for name in file.ids])
    ]

    if len(latest):
        serving = Counter(latest.versions[-100:]).most_common(1)[0][0]
        if sum((_judged(rows, schema, serving) & rows.sampled).sum() for rows in (file, stored)) >= LEAST_VERSION_ROWS:
            version = serving
    # Whichever version of the model sent it, this is the traffic that the threshold will meet.
    latest = latest[_judged(latest.with_version(None), schema, None)]
    audited = np.flatnonzero(stored.sampled & _judged(stored, schema, version))
    count = min(_HELD_OUT, len(audited) // 3)
    held = np.isin(np.arange(len(stored)), audited[len(audited) - count :] if count >= _LEAST_HELD_OUT else [])
    held_ids = set(stored.ids[held])
    # The file may be sorted by class, so where it must shrink, a hash decides.
    file = file[np.argsort(unit_hashes(file.names, b"size limit"))] if len(file) + len(stored) > most else file
    return Selection(
        _of_version(_within(file + stored[~held], most), version),
        [(row.message().record(), row.label) for row in labeled if row.id in held_ids],
        Traffic(latest, "labeled audits") if len(latest) >= LEAST_RECENT_AUDITS else None,
        version,
        len(labeled) - len(stored),
    )


def _rows(found: Sequence[StoredRow], schema: Schema, group: str | None) -> Rows:
    """Stored records as rows of the reference. Those that cannot be used are left out."""
    lenient, parts = schema.model_copy(update={"outputs": "none"}), []
    for part in chunks(max(1, len(found)), CHUNK):
        ids, labels, random, times, *_ = zip(*found[part], strict=True) if found else [()] * 4
        inputs = [row.message() for row in found[part]]
        records = [one.record() for one in inputs]
        rows = Rows(
            records=batch_of_records(records, lenient),
            labels=objects(list(labels)),
            ids=objects(list(ids)),
            names=objects(list(ids)),
            groups=objects([_group(record, group) for record in records]),
            versions=objects([record.model_version for record in records]),
            weights=np.ones(len(records)),
            sampled=np.array(random, dtype=bool),
            times=np.array(times, dtype=float),
            certifies=np.array(random, dtype=bool),
        )
        complete = np.array([one.complete for one in inputs], dtype=bool)
        # One absurd value would set its column's scale for everyone.
        parts.append(rows[complete & rows.records.valid & ~(abs(rows.records.numbers) > 1e30).any(axis=1)])
    return sum(parts[1:], parts[0])


def _group(record: Record, column: str | None) -> str | None:
    places = [place for place in (record.features, record.context) if isinstance(place, dict) and column in place]
    return as_name(places[0][column]) if places and column else None


def _judged(rows: Rows, schema: Schema, version: str | None) -> Bools:
    return np.ones(len(rows), bool) if schema.outputs == "none" else has_outputs(rows, schema.outputs, version)


def _of_version(rows: Rows, version: str | None) -> Rows:
    """Rows of other versions stay as neighbours, without their outputs."""
    predictions = np.where([own == version for own in rows.versions], rows.records.predictions, np.array(None))
    return replace(rows, records=replace(rows.records, predictions=predictions)).with_version(version)


def _within(rows: Rows, most: int) -> Rows:
    """The newest rows, of which half may be random ones however old, and a few of every class. Oldest come first."""
    classes = [label for label, _ in Counter(rows.labels.tolist()).most_common(MAX_CLASSES)]
    rows = rows[np.isin(rows.labels, classes)] if len(classes) == MAX_CLASSES else rows
    if len(rows) <= most:
        return rows
    guarded = np.zeros(len(rows), bool)
    for label in classes:
        guarded[np.flatnonzero(rows.labels == label)[-max(1, min(_ROWS_PER_CLASS, most // 4 // len(classes))) :]] = True
    precedence = np.arange(len(rows), dtype=float)
    precedence[np.flatnonzero(rows.sampled)[-(most // 2) :]] += len(rows)
    order = np.argsort(-precedence)
    # The cut by age looks at no label. Rows kept beyond it for their class's sake are not a random sample.
    beyond = guarded.sum() - np.cumsum(guarded[order])
    taken = int(np.searchsorted(np.arange(1, len(rows) + 1) + beyond, most, "right"))
    by_age = np.isin(np.arange(len(rows)), order[:taken])
    return replace(rows, sampled=rows.sampled & by_age)[by_age | guarded]
