"""Labeled records from the history and from the curator's database, each as one flat row."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeVar

import msgspec
import pyarrow as pa

from monitor.history.archive import Query
from monitor.history.views import Views, erased_ids, known_classes, open_history
from monitor.labels.database import Transaction, existing, is_at_hand
from monitor.labels.labeled import all_labeled, keys_of_unasked_audits, keys_with_brought_features, stored_keys
from monitor.messages.record import NO_DIGEST, Record, digest_text, id_digest, numbered
from monitor.messages.verdict import rfc3339
from monitor.settings import Settings
from reference.core import InputError

Row = dict[str, Any]
_Key = tuple[str, int]
_T = TypeVar("_T")
_OWN = (
    "id",
    "label",
    "prediction",
    "model_version",
    "label_source",
    "reviewer",
    "labeled_at",
    "suspect_features",
)
_LAST = "label_note", "digest", "audit"


class _Label(NamedTuple):
    label: str | None
    source: str
    reviewer: str | None
    labeled_at: datetime
    note: str | None


def with_labeled(settings: Settings, since: datetime | None, use: Callable[[Iterator[Row]], _T]) -> _T:
    """A row for each version of the model that judged a record. `since` is of the label."""
    has_database = is_at_hand(settings.state.place)
    if not (has_database or settings.history.keep_days):
        raise InputError(
            f"There is no curator's database in {settings.state.path}, and no history. Run this where the curator runs."
        )

    erased = erased_ids(settings)

    def work(query: Query | None) -> _T:
        with ExitStack() as stack:
            db = (
                stack.enter_context(stack.enter_context(existing(settings.state.place)).read())
                if has_database
                else None
            )
            return use(_rows(db, Views(query, known_classes(settings)) if query else None, since, erased))

    return open_history(settings).query(work) if settings.history.keep_days else work(None)


def _rows(db: Transaction | None, views: Views | None, since: datetime | None, erased: set[bytes]) -> Iterator[Row]:
    """The history has the last word on the label of a record that it holds, since an import reaches it first.

    The features come from the database if a label brought them, or if the history has none.
    """
    brought, unasked = (keys_with_brought_features(db), keys_of_unasked_audits(db)) if db else (set(), set())

    def is_random(key: _Key, is_audit: bool, standing: _Label) -> bool:
        """An audit that was answered out of its turn, for being doubtful, is no part of the sample yet."""
        return is_audit and (key not in unasked or standing.source != "topic")

    stored, later = stored_keys(db) if db else set(), dict[_Key, _Label | None]()
    for found in _from_history(views, stored) if views else ():
        key, standing = (found["id"], found["digest"]), _Label(*(found[name] for name in _Label._fields))
        if erased and id_digest(found["id"]) in erased:
            continue
        # A label that brought features by an id alone means this record, if no other has the id.
        own_key = (key[0], NO_DIGEST) if key not in stored and found["is_alone"] else key
        is_whole = not (found["withheld"] or own_key in brought)
        if own_key in stored:
            later[own_key] = None if is_whole or standing.label is None else standing
        if is_whole and standing.label is not None and (since is None or standing.labeled_at >= since):
            features, shares = (
                found[name] and msgspec.json.decode(found[name]) for name in ("features", "probabilities")
            )
            record = Record(key[0], features, found["prediction"], shares, found["confidence"], found["model_version"])
            yield _flat(record, key[1], standing, found["suspect_features"], is_random(key, found["audit"], standing))
    for row, word in all_labeled(db) if db else ():
        own = _Label(word.label, word.source, word.reviewer or None, datetime.fromtimestamp(word.at, UTC), word.note)
        for one in () if id_digest(row.id) in erased else row.predictions:
            left = later.get((row.id, one.digest), own)
            if left and (since is None or left.labeled_at >= since) and (carried := one.record()):
                yield _flat(
                    carried, one.digest, left, one.suspect_features, is_random((row.id, one.digest), row.audit, left)
                )


def _from_history(views: Views, stored: set[_Key]) -> Iterator[dict[str, Any]]:
    """The valid verdicts that have a label, or whose record is `stored`."""
    views.query.register("stored", stored, id=pa.string(), digest=pa.int64())
    views.query.rows(
        f"""CREATE TEMP TABLE picked AS SELECT filename, file_row_number, is_alone, {", ".join(_Label._fields)}
            FROM (SELECT filename, file_row_number, id, stamp, rival IS NULL AS is_alone FROM {views.labeled}
                  WHERE record IS NOT NULL
                        AND (stamp IS NOT NULL OR hash(id, digest) IN (SELECT hash(id, digest) FROM stored)))
            LEFT JOIN (SELECT DISTINCT ON (id, stamp) * EXCLUDE (filename, file_row_number) FROM said)
            USING (id, stamp)"""
    )
    return views.query.stream(
        f"""SELECT id, digest, is_alone, features, withheld, prediction, probabilities, confidence, model_version,
                   suspect_features, audit, {", ".join(_Label._fields)}
            FROM {views.rows} JOIN picked USING (filename, file_row_number)"""
    )


def _flat(record: Record, digest: int, standing: _Label, suspects: list[str], is_random: bool) -> Row:
    """A feature that is named like one of the other columns gets a prefix."""
    given = record.probabilities if isinstance(record.probabilities, dict) else {}
    outputs = {f"proba_{name}": share for name, share in given.items()} or {"confidence": record.confidence}
    if not given and (alone := record.probabilities) not in (None, {}):  # of the positive class
        outputs["probabilities"] = alone[0] if isinstance(alone, list) and len(alone) == 1 else alone
    features = {  # where an output was logged among the features, the two are one column
        f"features.{name}" if name in (*_OWN, *_LAST) or outputs.get(name, value) != value else name: value
        for name, value in numbered(record.features).items()
    }
    last = standing.note, digest_text(digest) if digest else None, is_random
    labeled = standing.source, standing.reviewer, rfc3339(standing.labeled_at), " ".join(suspects)
    own = record.id, standing.label, record.prediction, record.model_version, *labeled
    return dict(zip(_OWN, own, strict=True)) | outputs | features | dict(zip(_LAST, last, strict=True))
