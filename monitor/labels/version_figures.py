"""What the audits say of each live version of the model."""

import zlib
from collections.abc import Collection

import numpy as np

from monitor.labels.audits import Asked, asked_audits
from monitor.labels.database import Database
from monitor.labels.live_check import DETECTOR_AUDITS, WINDOW_AUDITS, usable_labels
from monitor.labels.version_metrics import VersionMetrics
from monitor.labels.versions import AuditPrediction, audit_predictions, live_versions
from monitor.messages.batching import batch_of_records
from monitor.messages.review import Review
from monitor.settings import Settings
from monitor.snapshots.follower import NO_VERSION
from reference.core import Bools, Floats, objects
from reference.serving import Snapshot
from reference.stats import MOST_COMPARED, Answers, Audits, ModelVersion, compare_versions

_LEAST_LABELS = 30


def show_versions(
    database: Database, settings: Settings, snapshot: Snapshot | None, classes: Collection[str], metrics: VersionMetrics
) -> None:
    """With a history, the verdict comes from there, since it has the outcomes too."""
    live = live_versions(database, settings.reference.retire_after_seconds)[:MOST_COMPARED]
    errors, broken, compared = dict[tuple[str, ...], float](), dict[tuple[str, ...], float](), []
    if any(one.name for one in live):
        priced = snapshot if snapshot and snapshot.manifest.policy.costed and len(live) > 1 else None
        with database.transaction():
            asked = asked_audits(database, DETECTOR_AUDITS)
            found = audit_predictions(database, asked.ids, with_bodies=priced is not None)
        labels, places = usable_labels(asked, classes), np.array([one.place for one in found], np.intp)
        each = Asked._make(column[places] for column in asked._replace(labels=labels))._replace(
            predictions=objects([one.prediction for one in found]),
            decisions=objects([one.decision for one in found]),
            risk=np.array([one.risk for one in found], float),
        )
        versions, random = objects([one.version for one in found]), asked.audits(labels).look_random()[places]
        for one in live:
            own, key = (
                Asked._make(column[versions == np.array(one.name, object)] for column in each),
                one.name or NO_VERSION,
            )
            audits, accepted = own.audits(), own.decisions == "accept"
            errors |= {(key, *rest): value for rest, value in _errors(audits, accepted).items()}
            if (target := settings.policy.max_error) and len(audits):
                broken[key,] = audits.target_broken(accepted, target, settings.policy.audits_per_false_alarm)
        if not settings.history.keep_days:
            answers = _answers(each, found, random & each.labels.astype(bool) & each.predictions.astype(bool), priced)
            compared = compare_versions([ModelVersion(one.name, one.first_seen, one.messages) for one in live], answers)
    metrics.audit_error.set(errors)
    metrics.target_broken.set(broken)
    if not settings.history.keep_days:
        metrics.show_comparisons(compared)


def _errors(audits: Audits, accepted: Bools) -> dict[tuple[str, str], float]:
    window, errors = audits[-WINDOW_AUDITS:], {}
    for kind, among in (("all", np.ones(len(window), bool)), ("accepted", accepted[-WINDOW_AUDITS:])):
        if (labeled := window.labeled & among).sum() >= _LEAST_LABELS:
            errors[kind, "observed"] = float(window.wrong[labeled].mean())
            errors[kind, "lower"], errors[kind, "upper"] = window.interval(among)
    return errors


def _answers(each: Asked, found: list[AuditPrediction], used: Bools, priced: Snapshot | None) -> Answers:
    found, labels = [one for one, is_used in zip(found, used, strict=True) if is_used], each.labels[used]
    answers = Answers(
        np.array(
            [zlib.crc32(name.encode()) << 31 | one.place for name, one in zip(each.ids[used], found, strict=True)],
            np.int64,
        ),
        objects([one.version for one in found]),
        each.times[used],
        np.array([one.labeled_at for one in found], float),
        labels != each.predictions[used],
    )
    if priced is None or not found:
        return answers
    schema = priced.manifest.inputs
    batch = batch_of_records([Review.read(one.body or b"").record() for one in found], schema)
    prices: Floats = np.column_stack([priced.costs_if_missed(batch), np.ones(len(found))])
    groups = [schema.costed.index(label) if label in schema.costed else -1 for label in labels]
    return answers._replace(costs=prices[np.arange(len(found)), groups], stakes=prices.max(axis=1))
