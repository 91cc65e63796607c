"""Keeps each snapshot's correction up to date with the labels that stand."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from monitor.labels.database import Database
from monitor.labels.labeled import labeled_reviews
from monitor.loops import Periodic
from monitor.messages.batching import batch_of_records
from monitor.messages.review import Review
from monitor.settings import MOST_VERSIONS
from monitor.snapshots.follower import Follower, InUse
from monitor.snapshots.store import Store
from reference.core import InputError, as_name, objects
from reference.serving import LEAST_LABELS, MOST_LABELS, Correction, Labeled, Seen, Snapshot, learn
from reference.stats import graded

_LEAST_SECONDS, _MOST_SECONDS, _IDLE_FOR = 0.2, 5.0, 4  # between passes: this many times as long as the last one took


class Learner:
    def __init__(self, database: Database, store: Store, follower: Follower) -> None:
        self._database, self._store, self._follower = database, store, follower
        self._learned_from: object = None
        name = "Learning from the latest labels"
        self.step = Periodic(name, self._step, _LEAST_SECONDS, multiple=_IDLE_FOR, longest=_MOST_SECONDS)
        self._rescored: dict[
            tuple[str, str | None], dict[str, float]
        ] = {}  # by snapshot and version: risks by a row's name

    def _step(self) -> None:
        if in_use := self._follower.in_use:
            state = self._database.fact("revision"), [one.manifest.id for one in in_use.by_version.values()]
            if state != self._learned_from:
                self._learn(in_use)
                self._learned_from = state

    def _learn(self, in_use: InUse) -> None:
        by_version: dict[str | None, list[tuple[Review, str]]] = {}
        with self._database.read() as db:
            labeled = labeled_reviews(db, MOST_LABELS)
        for review, label in labeled:
            by_version.setdefault(as_name(review.model_version), []).append((review, label))
        found: dict[str, dict[str | None, Correction]] = {one.manifest.id: {} for one in in_use.by_version.values()}
        before, self._rescored = self._rescored, {}
        for version in sorted(by_version, key=lambda name: -len(by_version[name]))[:MOST_VERSIONS]:
            snapshot = in_use.for_version(version)
            key = snapshot.manifest.id, version
            risks = self._rescored[key] = before.get(key, {})
            if correction := _correction(snapshot, by_version[version], risks):
                found[snapshot.manifest.id][version] = correction
        changed = False
        for snapshot_id, corrections in found.items():
            with suppress(InputError):  # a damaged file is written afresh
                if corrections == self._store.corrections(snapshot_id):
                    continue
            self._store.correct(snapshot_id, corrections)
            changed = True
        if changed:
            self._follower.check()


def _correction(
    snapshot: Snapshot, labeled: Sequence[tuple[Review, str]], risks: dict[str, float]
) -> Correction | None:
    """`risks` keeps what this snapshot makes of the records that another one judged."""
    manifest = snapshot.manifest
    predictions = objects([as_name(review.prediction) for review, _ in labeled])
    used, wrong = graded(predictions, objects([label for _, label in labeled]), manifest.classes)
    used &= np.array([review.complete or review.snapshot == manifest.id for review, _ in labeled], bool)
    if used.sum() < LEAST_LABELS:
        return None
    reviews = [review for (review, _), is_used in zip(labeled, used, strict=True) if is_used]
    batch = batch_of_records([review.record() for review in reviews], manifest.inputs)
    if rows := [at for at, one in enumerate(reviews) if one.snapshot != manifest.id and one.id not in risks]:
        ids = [reviews[at].id for at in rows]
        risks.update(zip(ids, snapshot.held_out_risk(batch[np.array(rows)], ids).tolist(), strict=True))
    risk = np.array([one.uncorrected_risk if one.snapshot == manifest.id else risks[one.id] for one in reviews])
    has_features = np.array([review.complete for review in reviews], bool) & batch.valid
    seen = Seen.of(batch, risk, np.where(has_features[:, None], snapshot.points(batch), np.nan), predictions[used])
    by_chance = np.array([review.decision != "review" for review in reviews], bool)
    return learn(snapshot, Labeled(*seen, wrong[used], by_chance, np.array([review.times[0] for review in reviews])))
