"""Keeps each snapshot's correction up to date with the labels that stand."""

import logging
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from monitor.labels.classes import is_misspelt
from monitor.labels.database import Database
from monitor.labels.labeled import newest_labeled
from monitor.messages.batching import batch_of_records
from monitor.messages.review import Review
from monitor.settings import MOST_VERSIONS
from monitor.snapshots.follower import Follower, InUse
from monitor.snapshots.store import Store
from reference.core import InputError, as_name, objects
from reference.serving import LEAST_LABELS, MOST_LABELS, Correction, Labeled, Seen, Snapshot, learn

log = logging.getLogger(__name__)

_LEAST_SECONDS, _MOST_SECONDS, _IDLE_FOR = 0.2, 5.0, 4  # between passes: this many times as long as the last one took


class Learner:
    def __init__(self, database: Database, store: Store, follower: Follower) -> None:
        self._database, self._store, self._follower = database, store, follower
        self._learned_from: object = None
        self._due, self._failing = 0.0, False
        self._rescored: dict[tuple[str, str | None], dict[str, float]] = {}  # by snapshot and version: risks by id

    def step(self) -> None:
        if (in_use := self._follower.in_use) is None or (started := time.monotonic()) < self._due:
            return
        try:
            state = self._database.fact("revision"), [one.manifest.id for one in in_use.by_version.values()]
            if state == self._learned_from:
                return
            self._learn(in_use)
            self._learned_from, self._failing, rest = state, False, _IDLE_FOR * (time.monotonic() - started)
        except (InputError, OSError, sqlite3.Error) as error:
            if not self._failing:
                log.error("What the latest labels teach cannot be stored, and is tried again: %s", error)
            self._failing, rest = True, _MOST_SECONDS
        self._due = time.monotonic() + min(max(rest, _LEAST_SECONDS), _MOST_SECONDS)

    def _learn(self, in_use: InUse) -> None:
        by_version: dict[str | None, list[tuple[Review, str]]] = {}
        for row in newest_labeled(self._database, MOST_LABELS):
            for own in row.each_version():
                review = Review.read(own.review_body or b"")
                by_version.setdefault(as_name(review.model_version), []).append((review, str(row.label)))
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
    misspelt = {label for label in {label for _, label in labeled} if is_misspelt(label, manifest.classes)}
    labeled = [
        (review, label)
        for review, label in labeled
        if label not in misspelt and (review.complete or review.snapshot == manifest.id)
    ]
    if len(labeled) < LEAST_LABELS:
        return None
    reviews = [review for review, _ in labeled]
    batch = batch_of_records([review.record() for review in reviews], manifest.inputs)
    if rows := [at for at, one in enumerate(reviews) if one.snapshot != manifest.id and one.id not in risks]:
        ids = [reviews[at].id for at in rows]
        risks.update(zip(ids, snapshot.held_out_risk(batch[np.array(rows)], ids).tolist(), strict=True))
    risk = np.array([one.uncorrected_risk if one.snapshot == manifest.id else risks[one.id] for one in reviews])
    has_features = np.array([review.complete for review in reviews], bool) & batch.valid
    predictions = objects([as_name(review.prediction) for review in reviews])
    seen = Seen.of(batch, risk, np.where(has_features[:, None], snapshot.points(batch), np.nan), predictions)
    wrong = predictions != objects([label for _, label in labeled])
    by_chance = np.array([review.decision != "review" for review in reviews], bool)
    return learn(snapshot, Labeled(*seen, wrong, by_chance, np.array([review.own_time for review in reviews])))
