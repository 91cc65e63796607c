"""Keeps the curator's gauges current, and logs what a person should know of them."""

import logging
from collections.abc import Collection, Mapping
from typing import get_args

from monitor.labels.database import Database
from monitor.labels.labeled import unmatched_labels
from monitor.labels.live_check import State, live_check
from monitor.labels.metrics import CuratorMetrics
from monitor.labels.queue import Queue
from monitor.settings import Settings

log = logging.getLogger(__name__)


class Figures:
    def __init__(self, settings: Settings, database: Database, metrics: CuratorMetrics) -> None:
        policy, self._has_history = settings.policy, bool(settings.history.keep_days)
        self._policy, self._database, self._metrics = policy, database, metrics
        self._state: State | None = None
        self._unmatched = 0
        if policy.max_error:
            metrics.target.set({(): policy.max_error})

    def show(self, classes: Collection[str], unused: Mapping[str, int]) -> None:
        kinds, found = ("review", "audit"), Queue(self._database).sizes()
        self._show_audit(classes)
        self._show_unused(unused)
        self._metrics.queue.set({(kind,): 0 for kind in kinds} | {(kinds[audit],): count for audit, count, _ in found})
        self._metrics.queue_since.set({(kinds[audit],): since for audit, _, since in found})

    def _show_audit(self, classes: Collection[str]) -> None:
        check, metrics = live_check(self._database, self._policy, classes), self._metrics
        metrics.audit_error.set({(bound,): value for bound, value in check.audited.items()})
        metrics.corrected.set(
            {(kind, bound): value for kind, ends in check.corrected.items() for bound, value in ends._asdict().items()}
        )
        metrics.target_broken.set(check.state == "above_target")
        if not self._policy.shadow:  # which asks for no labels
            metrics.audit_state.set({(state,): state == check.state for state in get_args(State)})
        metrics.audited.set({("labeled",): check.labeled, ("unlabeled",): check.unlabeled})
        if check.state == "above_target" != self._state:
            log.error(
                "The audit shows that the error among accepted records is above max_error = %g.", self._policy.max_error
            )
        elif check.state == "too_few_labels" and self._state not in (None, check.state):
            log.warning("Too few recent audits are labeled to say what the error is.")
        self._state = check.state

    def _show_unused(self, unused: Mapping[str, int]) -> None:
        if self._has_history:  # where a label finds its record, whatever the decision was
            self._metrics.unused.set({(reason,): count for reason, count in unused.items()})
            return
        unmatched = unmatched_labels(self._database)
        if unmatched > 1.1 * self._unmatched:
            log.warning(
                "%d labels match no stored record, and bring no features. They are used if it arrives.", unmatched
            )
            self._unmatched = unmatched
        self._unmatched = min(self._unmatched, unmatched)
        self._metrics.unused.set({(reason,): count for reason, count in {"unmatched": unmatched, **unused}.items()})
