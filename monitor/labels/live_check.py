"""What the labels say of the model today, or that they are too few to say."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from monitor.labels.audits import STRETCH, Asked, asked_audits, stretches, waiting_accepted
from monitor.labels.classes import is_misspelt
from monitor.labels.corrected import corrected_errors
from monitor.labels.database import Database
from monitor.settings import PolicySettings
from reference.core import Cells, objects
from reference.stats import Audits, Interval

DETECTOR_AUDITS, WINDOW_AUDITS = 20_000, 2_000
LEAST_LABELS = 30  # in the newer half of the traffic that the window spans
STALE_SECONDS, STALE_AUDITS = 3 * 86_400, 20

State = Literal["too_few_labels", "above_target", "unproven", "within_target", "measured"]


@dataclass(frozen=True)
class LiveCheck:
    """The counts and `audited` are of accepted records."""

    state: State
    labeled: int
    unlabeled: int
    audited: dict[str, float]
    corrected: dict[str, Interval]  # for "all" and for "accepted" records


def live_check(database: Database, policy: PolicySettings, classes: Collection[str]) -> LiveCheck:
    with database.transaction():
        asked = asked_audits(database, DETECTOR_AUDITS)
        audits = asked.audits(usable_labels(asked, classes))
        window = slice(int(np.searchsorted(asked.stretch, asked.stretch[-WINDOW_AUDITS:][:1]).sum()), None)
        current = _is_current(database, asked, audits[window])
        corrected = corrected_errors(database, audits[window], asked.decisions[window], classes) if current else {}
        waiting = waiting_accepted(database)

    accepted, target = asked.decisions == "accept", policy.max_error
    labeled, (lower, upper) = audits[window].labeled & accepted[window], audits[window].interval(accepted[window])
    audited = {"lower": lower, "upper": upper if current or not waiting else 1.0}
    if labeled.any():
        audited["observed"] = float(audits[window].wrong[labeled].mean())
    state: State = "measured" if target is None else "within_target" if upper <= target else "unproven"
    if target is not None and audits.target_broken(accepted, target, policy.audits_per_false_alarm):
        state = "above_target"
    elif not current:
        state = "too_few_labels"
    return LiveCheck(
        state, int(labeled.sum()), int(accepted[window].sum() - labeled.sum()) + waiting, audited, corrected
    )


def usable_labels(asked: Asked, classes: Collection[str]) -> Cells:
    """A label that only misspells one of `classes` says nothing, so its audit counts as skipped."""
    misspelt = {label for label in set(asked.labels) - {None, *asked.predictions} if is_misspelt(label, classes)}
    return objects([None if label in misspelt else label for label in asked.labels])


def _is_current(database: Database, asked: Asked, window: Audits) -> bool:
    """Old labels, however many, say nothing of the traffic that came after them."""
    if window.labeled.sum() < LEAST_LABELS:
        return False
    since = stretches(database, int(window.stretch[0]))
    middle = since[0].number + sum(stretch.audits for stretch in since) // (2 * STRETCH)
    last_answered = asked.times[-len(window) :][window.labeled].max()
    late = [stretch for stretch in since if stretch.last_audit_at > last_answered + STALE_SECONDS]
    unanswered = sum(stretch.audits for stretch in late) - np.isin(window.stretch, [one.number for one in late]).sum()
    return bool(window.labeled[window.stretch >= middle].sum() >= LEAST_LABELS and unanswered < STALE_AUDITS)
