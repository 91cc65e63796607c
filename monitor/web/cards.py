"""What a reviewer is shown of a record. Each field is picked by name, so nothing says why the record is here."""

import json
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from monitor.labels.database import Database, Transaction
from monitor.labels.erasure import erased_among
from monitor.labels.records import find, first_with_id, review_body
from monitor.messages.batching import batch_of_records
from monitor.messages.record import RecordKey, digest_text, id_of_row, numbered, read_digest, redacted
from monitor.messages.review import Neighbour, Review
from monitor.settings import PrivacySettings, Settings
from monitor.snapshots.follower import Follower
from monitor.web.media import Media
from reference.core import as_category, as_name, as_numbers, objects
from reference.offline import ROW_ID_PREFIX
from reference.serving import Snapshot, Value, features_by_importance

WIDE = 12  # features. With more, they no longer fit on a screen, so their order matters.
LONGEST_LIST = 32  # numbers. More are taken for an embedding.
_CLASSES_SHOWN = 5
_ALIKE = 0.5  # standard deviations

Kind = Literal["value", "text", "vector"]


class Layout(NamedTuple):
    """What a snapshot knows of the features, for showing them."""

    kinds: dict[str, Kind]
    places: dict[str, int]  # by importance; empty if there are few
    vector_parts: frozenset[str] = frozenset()  # numeric columns that together are one embedding


def card(
    review: Review,
    neighbours: Sequence[tuple[Neighbour, dict[str, Value]]],
    privacy: PrivacySettings,
    layout: Layout,
    media: Collection[str] = (),
) -> dict[str, Any]:
    """Without the time of scoring, too: audits may have waited longer, so their age would set them apart."""
    record = review.record()
    features = numbered(record.features)
    spelled = {name.casefold(): name for name in layout.kinds if name not in features}  # as the scorer matches them
    features = {
        name if name in layout.kinds else spelled.get(name.casefold(), name): one for name, one in features.items()
    }
    names, withheld = list(features), {"features", "context"} & set(review.withheld or ())
    if "features" not in withheld:  # what the record lacks is worth seeing
        names += {name: None for _, values in neighbours for name in values if name not in features}
    # Applied again here, since the settings may have become stricter while the record waited.
    allowed = list(redacted(dict.fromkeys(names), privacy))
    context = record.context if privacy.context else None
    entries = context.items() if isinstance(context, dict) else [] if context is None else [("", context)]

    def row(name: str) -> dict[str, Any]:
        own = features.get(name)
        kind = "vector" if _is_vector(own) else layout.kinds.get(name, "value")
        return {
            "name": name,
            "kind": kind,
            "text": _embedding(own) if kind == "vector" else shown(own),
            "suspect": name in review.suspect_features,
            "neighbours": [_beside(own, values.get(name)) for _, values in neighbours],
        }

    apart = {name.casefold() for name in media}
    rows = [row(name) for name in allowed if name not in layout.vector_parts and name.casefold() not in apart]
    if ranked := bool(layout.places):
        rows.sort(key=lambda one: (not one["suspect"], layout.places.get(one["name"], len(layout.places))))
    if parts := layout.vector_parts.intersection(allowed):
        together = {"name": "features", "kind": "vector", "text": _embedding(list(parts))}
        rows.append(together | {"suspect": not parts.isdisjoint(review.suspect_features), "neighbours": []})
    return {
        "id": review.id,
        "digest": digest_text(review.key.digest),
        "context": [{"name": name, "text": shown(value)} for name, value in entries if name.casefold() not in apart],
        "features": rows,
        "ranked": ranked,
        "neighbours": [{"id": one.id, "label": one.label, "distance": one.distance} for one, _ in neighbours],
        "withheld": sorted(withheld | ({"features"} if allowed != names else set())),
    }


def model_view(review: Review, lone_class: str | None) -> dict[str, Any]:
    """`lone_class` is the class whose probability a number without a name is."""
    record = review.record()
    shares = record.probabilities if isinstance(record.probabilities, dict) else {}
    if lone_class and not shares and (number := record.probabilities) is not None:
        shares = {lone_class: number[0] if isinstance(number, list) and number else number}
    if not shares and record.confidence is not None:
        shares = {record.prediction: record.confidence}
    numbers = zip(map(as_name, shares), as_numbers(objects(list(shares.values())))[0].tolist(), strict=True)
    likeliest = sorted((pair for pair in numbers if 0.001 <= pair[1] <= 1), key=lambda pair: -pair[1])
    return {
        "prediction": as_name(review.prediction),
        "probabilities": likeliest[:_CLASSES_SHOWN],
        "risk": review.risk,
        "reasons": review.reasons,
        "signals": [signal.name for signal in review.signals or ()],
    } | {name: own for name in ("rests_on", "error") if (own := getattr(review, name))}


def shown(value: Any) -> str | None:
    """Whole and as text, since a browser would round a long whole number.

    >>> [shown(value) for value in (41.0, 0.1234567891234, 2**70, None, [0.25] * 384)]
    ['41', '0.1234567891234', '1180591620717411303424', None, 'an embedding of 384 numbers']
    """
    if value is None or value != value:
        return None
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if _is_vector(value):
        return _embedding(value)
    indent = 2 if isinstance(value, dict) else None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and len(value) > LONGEST_LIST and all(type(one) in (int, float) for one in value)


def _embedding(value: Any) -> str | None:
    return (
        f"an embedding of {len(value):,} numbers"
        if isinstance(value, list)
        else None
        if value is None
        else "an embedding"
    )


def _beside(own: Any, other: Value | None) -> dict[str, Any] | None:
    """None where the neighbour's value is not known."""
    if other is None:
        return None
    if other.spread is None or other.value is None:
        alike = as_category(own) == other.value
    else:
        alike = bool(abs(as_numbers(objects([own]))[0][0] - other.value) <= _ALIKE * other.spread)
    # Read back from the snapshot, so the further digits of a neighbour's number may be noise.
    rounded = float(f"{other.value:.6g}") if isinstance(other.value, float) and abs(other.value) < 1000 else other.value
    return {"text": shown(rounded), "differs": not alike}


def neighbours_of(review: Review, snapshot: Snapshot | None) -> list[tuple[Neighbour, dict[str, Value]]]:
    """They are searched again if possible, since the snapshot has taken in labels while the record waited."""
    if snapshot is None:
        return [(neighbour, {}) for neighbour in review.neighbours or ()]
    found, same_rows = review.neighbours or [], review.snapshot == snapshot.manifest.id
    if review.complete and (batch := batch_of_records([review.record()], snapshot.manifest.inputs)).valid.all():
        (rows,) = snapshot.nearest_rows(snapshot.judge(batch, batch.valid)[1], np.arange(1))
        found, same_rows = [Neighbour(*row) for row in rows], True
    return [
        # A row number in another snapshot may be another row.
        (one, snapshot.row_values(one.id) if same_rows or not one.id.startswith(ROW_ID_PREFIX) else {})
        for one in found
        if id_of_row(one.id) != review.id
    ]


_KINDS: dict[str, Kind] = {"free_text": "text", "embedding": "vector"}


class CardBuilder:
    def __init__(self, database: Database, follower: Follower, settings: Settings) -> None:
        self.media = Media(settings)
        self._database, self._follower, self._privacy = database, follower, settings.privacy
        self._outputs = settings.input.outputs_among_features | set(settings.reference.signals)
        self._layouts = WeakKeyDictionary[Snapshot, Layout]()

    def card(self, key: RecordKey) -> dict[str, Any] | None:
        """None if the record is not stored."""
        if (review := self._review(key)) is None:
            return None
        snapshot = self._follower.for_version(review.model_version)
        near = neighbours_of(review, snapshot)
        if isinstance(given := review.features, dict):  # or the label would not be blind
            review.digest = digest_text(review.key.digest)
            review.features = {name: value for name, value in given.items() if name not in self._outputs}
        with self._database.read() as db:
            erased = erased_among(db, [id_of_row(one.id) for one, _ in near])
            near = [pair for pair in near if id_of_row(pair[0].id) not in erased]
            media = self._media(db, review, [one.id for one, _ in near])
        if snapshot and snapshot not in self._layouts:
            self._layouts[snapshot] = layout_of(snapshot)
        layout = self._layouts[snapshot] if snapshot else Layout({}, {})
        return card(review, near, self._privacy, layout, self.media.names) | {"media": media}

    def read_media(self) -> None:
        if snapshot := self._follower.current:
            self.media.read_reference(snapshot.manifest.inputs)

    def model_view(self, key: RecordKey) -> dict[str, Any] | None:
        if (review := self._review(key)) is None:
            return None
        snapshot = self._follower.for_version(review.model_version)
        return model_view(review, snapshot.manifest.inputs.lone_class if snapshot else None)

    def _media(self, db: Transaction, review: Review, rows: list[str]) -> list[dict[str, Any]]:
        own = self.media.values_in(review.record())
        others = [self._media_of_row(db, row) for row in rows] if own else []
        return [
            {
                "name": name,
                "own": self.media.item(value),
                "neighbours": [self.media.item(one[name]) if one.get(name) else None for one in others],
            }
            for name, value in own.items()
        ]

    def _media_of_row(self, db: Transaction, row: str) -> dict[str, Any]:
        """A stored label on an id of the reference file replaces that row."""
        name, _, digest = row.rpartition("#")
        record = find(db, RecordKey(name, read_digest(digest))) if name == id_of_row(row) else first_with_id(db, row)
        body = review_body(db, record) if record and record.label else None
        return self.media.values_in(Review.read(body).record()) if body else self.media.values_in_reference(row)

    def _review(self, key: RecordKey) -> Review | None:
        with self._database.read() as db:
            body = review_body(db, record) if (record := find(db, key)) else None
        return Review.read(body) if body else None


def layout_of(snapshot: Snapshot) -> Layout:
    """The order is the same for every record, so it says nothing of the prediction, and the eye can learn it."""
    schema = snapshot.manifest.inputs
    is_embedding = snapshot.manifest.distance == "cosine" and len(schema.numbers) > LONGEST_LIST
    parts = frozenset(schema.numbers if is_embedding else ())
    ranked = features_by_importance(snapshot) if len(schema.names) - len(parts) > WIDE else []
    kinds = {feature.name: _KINDS.get(feature.kind, "value") for feature in schema.features}
    return Layout(kinds, {name: at for at, name in enumerate(ranked)}, parts)
