"""The history's outcomes among the rows of a refresh."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from monitor.history.archive import Archive
from monitor.history.realised import Window, labeled_in
from monitor.history.sample import Sampled
from monitor.history.views import known_classes
from monitor.labels.database import Database
from monitor.labels.labeled import Stored, StoredRow
from monitor.labels.marks import id_digest
from monitor.settings import Settings
from monitor.snapshots.refresh.stored_rows import Soundness


def with_outcomes(stored: Stored, settings: Settings, database: Database, soundness: Soundness) -> Stored:
    window = msgspec.json.decode(database.fact("outcome_window") or b"{}", type=Window)
    archive = Archive(settings.history, threads=1, megabytes=600)
    return joined(stored, labeled_in(archive, window, known_classes(settings), settings.reference.max_rows), soundness)


def joined(stored: Stored, sampled: Sequence[Sampled], soundness: Soundness) -> Stored:
    """The database has the later word on labels from the topic, and the history on imported ones."""
    sound = [
        row
        for row in sampled
        if not (row.withheld or id_digest(row.id) in stored.erased)
        and (not row.suspect_features or soundness.allows(row.suspect_features, row.record(), row.time.timestamp()))
    ]
    usable = {row.id: row for row in sound}
    labeled, skipped = ({row.id: row for row in rows} for rows in (stored.labeled, stored.skipped))
    classes = Counter(stored.classes)
    for row in usable.values():
        known = labeled.get(row.id)
        if row.label is None and known is None:
            skipped.setdefault(row.id, _stored(row))
        elif row.label is not None and (known is None or row.label_source == "import"):
            labeled[row.id] = known._replace(label=row.label) if known else _stored(row)
            skipped.pop(row.id, None)
            classes[row.label] += 1
            classes.subtract([str(known.label)] if known else [])
    for row in sound if len({row.model_version for row in sound}) > 1 else ():
        rows = labeled if row.id in labeled else skipped
        rows[row.id] = _with_version(rows[row.id], row)
    return stored._replace(
        labeled=sorted(labeled.values(), key=lambda row: (row.at, row.seq)),
        skipped=list(skipped.values()),
        classes=+classes,
        complete=frozenset(row.id for row in usable.values() if row.is_complete),
    )


def _with_version(known: StoredRow, row: Sampled) -> StoredRow:
    versions = [record.model_version for own in known.each_version() if (record := own.record())]
    return (
        known
        if row.model_version in versions
        else known._replace(others=(*known.others, (_stored(row).label_body, None)))
    )


def _stored(row: Sampled) -> StoredRow:
    raw = {name: msgspec.Raw(text) for name in ("features", "probabilities", "context") if (text := getattr(row, name))}
    carried = {"prediction": row.prediction, "confidence": row.confidence, "model_version": row.model_version}
    body = msgspec.json.encode({"id": row.id, "label": row.label} | carried | raw)
    return StoredRow(row.id, row.label, row.is_complete, row.time.timestamp(), 0, body, None)
