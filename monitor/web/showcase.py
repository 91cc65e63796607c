"""A stored record as a card, with what its snapshot can add."""

from typing import Any
from weakref import WeakKeyDictionary

from monitor.labels.queue import Queue
from monitor.messages.review import Review
from monitor.settings import PrivacySettings
from monitor.snapshots.follower import Follower
from monitor.web.cards import LONGEST_LIST, WIDE, Kind, Layout, card, model_view
from monitor.web.neighbours import neighbours_of
from reference.offline import TRAINING_ID_PREFIX
from reference.serving import Snapshot, features_by_importance

_KINDS: dict[str, Kind] = {"free_text": "text", "embedding": "vector"}


class Showcase:
    def __init__(self, queue: Queue, follower: Follower, privacy: PrivacySettings) -> None:
        self._queue, self._follower, self._privacy = queue, follower, privacy
        self._layouts = WeakKeyDictionary[Snapshot, Layout]()

    def card(self, record_id: str | None) -> dict[str, Any] | None:
        """None if the record is not stored."""
        if not (record_id and (body := self._queue.body(record_id))):
            return None
        review = Review.read(body)
        snapshot = self._follower.for_version(review.model_version)
        near = [
            pair
            for pair in neighbours_of(review, snapshot)
            if not self._queue.is_erased(pair[0].id.removeprefix(TRAINING_ID_PREFIX))
        ]
        if snapshot and snapshot not in self._layouts:
            self._layouts[snapshot] = layout_of(snapshot)
        return card(review, near, self._privacy, self._layouts[snapshot] if snapshot else Layout({}, {}))

    def model_view(self, record_id: str) -> dict[str, Any] | None:
        if not (body := self._queue.body(record_id)):
            return None
        review = Review.read(body)
        snapshot = self._follower.for_version(review.model_version)
        return model_view(review, snapshot.manifest.inputs.lone_class if snapshot else None)


def layout_of(snapshot: Snapshot) -> Layout:
    """The order is the same for every record, so it says nothing of the prediction, and the eye can learn it."""
    schema = snapshot.manifest.inputs
    is_embedding = snapshot.manifest.distance == "cosine" and len(schema.numbers) > LONGEST_LIST
    parts = frozenset(schema.numbers if is_embedding else ())
    ranked = features_by_importance(snapshot) if len(schema.names) - len(parts) > WIDE else []
    kinds = {feature.name: _KINDS.get(feature.kind, "value") for feature in schema.features}
    return Layout(kinds, {name: at for at, name in enumerate(ranked)}, parts)
