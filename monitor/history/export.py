"""Labeled records from the history and from the curator's database, each as one flat row."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec

from monitor.history.archive import Archive, Query
from monitor.history.labeled import labeled_records
from monitor.history.views import known_classes
from monitor.labels.answers import notes
from monitor.labels.database import FILE, Database
from monitor.labels.labeled import all_labeled
from monitor.labels.marks import id_digest
from monitor.labels.outbox import erased_digests
from monitor.messages.record import Record
from monitor.messages.verdict import rfc3339
from monitor.settings import Settings
from reference.core import InputError

Row = dict[str, Any]
_T = TypeVar("_T")
_NOTE = "label_note"
_OWN = ("id", "label", "prediction", "model_version", "label_source", "reviewer", "labeled_at", "suspect_features")


def with_labeled(settings: Settings, since: datetime | None, use: Callable[[Iterator[Row]], _T]) -> _T:
    """`since` is of the label. A record that both hold comes from the history, which also has imported outcomes."""
    has_database = (settings.state.path / FILE).exists()
    if not (has_database or settings.history.keep_days):
        raise InputError(
            f"There is no curator's database in {settings.state.path}, and no history. Run this where the curator runs."
        )

    def rows(query: Query | None) -> Iterator[Row]:
        history = _from_history(query, settings, since) if query else None
        return _from_both(settings, since, history) if has_database else history or iter(())

    return (
        Archive(settings.history).query(lambda query: use(rows(query)))
        if settings.history.keep_days
        else use(rows(None))
    )


def _from_both(settings: Settings, since: datetime | None, history: Iterator[Row] | None) -> Iterator[Row]:
    """Only ids and times are held in memory, since the export button runs this inside the curator."""
    with closing(Database(settings.state.path)) as database:
        with database.transaction() as db:
            noted, erased = notes(db), erased_digests(database)
        times = {row["id"]: row["labeled_at"] for row in _from_database(database, since)} if history else {}
        for row in history or ():
            # The history learns of a label a few seconds later.
            is_stale = row["label_source"] == "topic" and times.get(row["id"], "") > row["labeled_at"]
            if not (is_stale or (erased and id_digest(row["id"]) in erased)):
                times.pop(row["id"], None)
                yield row | {_NOTE: noted.get((row["id"], row["label"]))}
        for row in _from_database(database, since):
            if history is None or row["id"] in times:
                yield row | {_NOTE: noted.get((row["id"], row["label"]))}


def _from_database(database: Database, since: datetime | None) -> Iterator[Row]:
    for row, reviewer, at in all_labeled(database, since.timestamp() if since else 0):
        if record := row.record():
            when = datetime.fromtimestamp(round(at, 3), UTC)
            yield _flat(record, str(row.label), "topic", reviewer, when, row.suspect_features())


def _from_history(query: Query, settings: Settings, since: datetime | None) -> Iterator[Row]:
    for row in labeled_records(query, known_classes(settings), since):
        features, shares = (row[name] and msgspec.json.decode(row[name]) for name in ("features", "probabilities"))
        record = Record(row["id"], features, row["prediction"], shares, row["confidence"], row["model_version"])
        yield _flat(
            record, *(row[name] for name in ("label", "label_source", "reviewer", "labeled_at", "suspect_features"))
        )


def _flat(record: Record, label: str, source: str, reviewer: str | None, at: datetime, suspects: list[str]) -> Row:
    """A feature that is named like one of the other columns gets a prefix."""
    named = (
        record.features
        if isinstance(record.features, dict)
        else {f"x{at}": one for at, one in enumerate(record.features)}
    )
    features = {f"features.{name}" if name in (*_OWN, _NOTE) else name: value for name, value in named.items()}
    given = record.probabilities if isinstance(record.probabilities, dict) else {}
    outputs = {f"proba_{name}": share for name, share in given.items()} or {"confidence": record.confidence}
    if not given and (alone := record.probabilities) not in (None, {}):  # of the positive class
        outputs["probabilities"] = alone[0] if isinstance(alone, list) and len(alone) == 1 else alone
    own = record.id, label, record.prediction, record.model_version, source, reviewer, rfc3339(at), " ".join(suspects)
    return dict(zip(_OWN, own, strict=True)) | outputs | features
