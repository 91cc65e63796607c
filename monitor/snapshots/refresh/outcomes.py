"""The history's outcomes among the rows of a refresh."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from monitor.history.realised import Window, labeled_in
from monitor.history.sample import Sampled
from monitor.history.views import Views, known_classes, open_history
from monitor.labels.database import Database
from monitor.labels.labeled import LabeledRecord, Stored
from monitor.messages.record import NO_DIGEST, RecordKey, id_digest
from monitor.settings import Settings
from monitor.snapshots.refresh.stored_rows import Soundness


def with_outcomes(stored: Stored, settings: Settings, database: Database, soundness: Soundness) -> Stored:
    window = msgspec.convert(database.fact("outcome_window") or {}, Window)
    if not window.labeled:
        return stored
    known, most = known_classes(settings), settings.reference.max_rows
    archive = open_history(settings, in_curator=True)
    sampled = archive.query(lambda query: labeled_in(Views(query, known, window.span), window, most))
    return joined(stored, sampled, soundness)


def joined(stored: Stored, sampled: Sequence[Sampled], soundness: Soundness) -> Stored:
    """The history has the last word on a label, since an import reaches it first."""
    verdicts, classes, complete = defaultdict[int, dict[str | None, Sampled]](dict), Counter(stored.classes), set[str]()
    for one in sampled:
        if not (one.withheld or id_digest(one.id) in stored.erased):
            verdicts[one.key].setdefault(one.model_version, one)
    rows = {row.name: row for row in (*stored.labeled, *stored.skipped)}
    names = {(row.id, own.digest): row.name for row in rows.values() for own in row.predictions}
    for by_version in verdicts.values():
        first = (each := tuple(by_version.values()))[0]
        key = RecordKey(first.id, first.digest)
        name = key.row_name(is_first=first.is_first and first.id not in rows)
        row = LabeledRecord(name, first.id, first.label, first.is_complete, first.time.timestamp(), 0, each)
        if not soundness.allows(row):
            continue
        digests = [one.digest for one in each] + [NO_DIGEST] * first.is_first
        if known := next((rows[own] for digest in digests if (own := names.get((first.id, digest)))), None):
            judged = {record.model_version for record in known.records()}
            further = tuple(one for one in each if one.model_version not in judged)
            row = known._replace(label=row.label or known.label, predictions=known.predictions + further)
            classes.subtract(filter(None, [known.label]))
        rows[row.name] = row
        classes.update(filter(None, [row.label]))
        complete.update([row.name] * first.is_complete)
    ordered = sorted(rows.values(), key=lambda row: (row.time, row.seq))
    return stored._replace(
        labeled=[row for row in ordered if row.label],
        skipped=[row for row in ordered if not row.label],
        classes=+classes,
        complete=frozenset(complete),
    )
