"""Keeps the curator's gauges current, and logs what a person should know of them. reference.stats has the sums."""

import logging
from collections.abc import Collection, Mapping
from typing import get_args

import numpy as np
from sqlalchemy import Connection

from monitor.labels import audits, queue
from monitor.labels.audits import Graded
from monitor.labels.database import Database
from monitor.labels.labeled import homeless_labels, reviews_of
from monitor.labels.metrics import CuratorMetrics, VersionMetrics
from monitor.labels.versions import live_versions
from monitor.messages.batching import batch_of_records
from monitor.settings import PolicySettings, Settings
from monitor.snapshots.follower import NO_VERSION
from monitor.snapshots.store import Bulletin
from reference.core import Bools
from reference.serving import Snapshot
from reference.stats import (
    DETECTOR_AUDITS,
    MOST_COMPARED,
    AuditState,
    Headline,
    LiveCheck,
    Mistakes,
    Sample,
    best_headline,
    compare_versions,
    live_check,
    look_random,
    observed_errors,
    target_broken,
    window_of,
)

log = logging.getLogger(__name__)
_SCRAMBLE = 2_654_435_761


def check_audits(db: Connection, asked: Graded, policy: PolicySettings, classes: Collection[str]) -> LiveCheck:
    served = asked.of_served
    first = int(window_of(served).block[:1].sum())
    # Beside a shadow, some of a block's reviews are its own, so they cannot be counted off against the traffic's.
    has_shadow = not asked.served[asked.sample.block >= first].all()
    reviews = served.take(slice(0)) if has_shadow else audits.graded_reviews(db, first, classes)
    traffic = audits.all_blocks(db), audits.served_totals(db, first, asked), audits.waiting_accepted(db)
    return live_check(served, reviews, *traffic, policy.max_error, policy.audits_per_false_alarm)


class Figures:
    def __init__(
        self, settings: Settings, database: Database, metrics: CuratorMetrics, versions: VersionMetrics
    ) -> None:
        self._settings, self._policy, self._database = settings, settings.policy, database
        self._metrics, self._versions = metrics, versions
        self.waiting: tuple[int, float | None] = 0, None  # how many, and since when
        self._state: AuditState | None = None
        self._broken_versions: tuple[str, ...] = ()
        self._headline: Headline | None = None
        self._mistakes: Mistakes | None = None
        self._homeless = {"unmatched": 0, "ambiguous": 0}  # as last logged
        if self._policy.max_error:
            metrics.target.set({(): self._policy.max_error})

    def show(self, snapshot: Snapshot | None, classes: Collection[str], unused: Mapping[str, int]) -> None:
        with self._database.read() as db:
            asked = audits.asked_audits(db, DETECTOR_AUDITS, classes)
            self._show_audit(check_audits(db, asked, self._policy, classes))
            self._show_versions(db, asked, snapshot)
            homeless, kinds, found = homeless_labels(db), ("review", "audit"), queue.sizes(db)
        self._show_unused(homeless, unused)
        self.waiting = queue.total(found)
        self._metrics.queue.set({(kind,): 0 for kind in kinds} | {(kinds[audit],): count for audit, count, _ in found})
        self._metrics.queue_since.set({(kinds[audit],): since for audit, _, since in found})

    def bulletin(self) -> Bulletin:
        return Bulletin(
            target_broken=self._state == "above_target",
            broken_versions=self._broken_versions,
            headline=self._headline,
            mistakes=self._mistakes,
        )

    def _show_audit(self, check: LiveCheck) -> None:
        metrics = self._metrics
        metrics.audit_error.set({(bound,): value for bound, value in check.audited.items()})
        realised = self._database.fact("realised")
        self._show_headline(best_headline(check.headline, realised and Headline.model_validate(realised)))
        self._mistakes = check.mistakes
        metrics.target_broken.set(check.state == "above_target")
        if not self._policy.shadow:  # which asks for no labels
            metrics.audit_state.set({(state,): state == check.state for state in get_args(AuditState)})
        metrics.audited.set({("labeled",): check.labeled, ("unlabeled",): check.unlabeled})
        if check.state == "above_target" != self._state:
            log.error(
                "The audit shows that the error among accepted records is above max_error = %g.", self._policy.max_error
            )
        elif check.state == "too_few_labels" and self._state not in (None, check.state):
            log.warning("Too few recent audits are labeled to say what the error is.")
        self._state = check.state

    def _show_headline(self, headline: Headline | None) -> None:
        self._headline, metrics = headline, self._metrics
        both = {"all": headline.error, "accepted": headline.accepted_error} if headline else {}
        metrics.corrected.set(
            {(kind, end): value for kind, ends in both.items() if ends for end, value in ends._asdict().items()}
        )
        metrics.rests_on.set({(headline.rests_on,): 1} if headline else {})
        metrics.until.set({(): headline.until.timestamp()} if headline else {})

    def _show_unused(self, homeless: dict[str, int], unused: Mapping[str, int]) -> None:
        if self._settings.history.keep_days:  # where a label finds its record, whatever the decision was
            homeless = {"ambiguous": max(homeless["ambiguous"], self._database.fact("ambiguous_in_history") or 0)}
        said = {
            "unmatched": "%d labels match no stored record, and bring no features. They are used if it arrives.",
            "ambiguous": "%d labels are not used, since several records have their id. Send each with its digest.",
        }
        for reason, count in homeless.items():
            if count > 1.1 * self._homeless[reason]:
                log.warning(said[reason], count)
                self._homeless[reason] = count
            self._homeless[reason] = min(self._homeless[reason], count)
        self._metrics.unused.set({(reason,): count for reason, count in {**homeless, **unused}.items()})

    def _show_versions(self, db: Connection, asked: Graded, snapshot: Snapshot | None) -> None:
        live = live_versions(db, self._settings.reference.retire_after_seconds)[:MOST_COMPARED]
        errors, broken, policy = dict[tuple[str, ...], float](), dict[tuple[str, ...], float](), self._policy
        for name in (one.name for one in live if any(one.name for one in live)):
            own = asked.sample.take(asked.sample.version == np.array(name, object))
            own = own._replace(asked=np.bincount(own.block)[own.block] + asked.forgotten[own.block])
            errors |= {(name or NO_VERSION, *rest): value for rest, value in observed_errors(window_of(own)).items()}
            if policy.max_error and own.size:
                broken[name or NO_VERSION,] = target_broken(own, policy.max_error, policy.audits_per_false_alarm)
        self._versions.audit_error.set(errors)
        self._versions.target_broken.set(broken)
        self._broken_versions = tuple(name for (name,), is_broken in broken.items() if is_broken)
        if self._settings.history.keep_days:  # the comparison then comes from there, since it has all the outcomes
            return
        priced = snapshot if snapshot and snapshot.manifest.policy.costed else None
        sample = _compared(db, asked, priced) if len(live) > 1 else asked.sample.take(slice(0))
        self._versions.show_comparisons(compare_versions(live, sample, priced=bool(priced), mistakes=self._mistakes))


def _compared(db: Connection, asked: Graded, priced: Snapshot | None) -> Sample:
    served = asked.of_served
    used: Bools = np.isin(asked.sample.record, served.record[look_random(served)])
    used &= asked.sample.labeled & asked.sample.prediction.astype(bool)
    sample = asked.sample.take(used)
    sample = sample._replace(record=sample.record * _SCRAMBLE % 2**32)  # so that their order says nothing of them
    if priced is None or not sample.size:
        return sample
    schema, reviews = priced.manifest.inputs, reviews_of(db, asked.numbers[used].tolist())
    batch = batch_of_records([review.record() for review in reviews], schema)
    prices = np.column_stack([priced.costs_if_missed(batch), np.ones(sample.size)])
    groups = [schema.costed.index(label) if label in schema.costed else -1 for label in asked.labels[used]]
    return sample._replace(cost=prices[np.arange(sample.size), groups], stake=prices.max(axis=1))
