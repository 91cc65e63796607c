"""What labeled audits say of the error among accepted records, when reviewers answer only some of them.

Audits are counted off in stretches. Within a stretch, reviewers are asked for a random part, and may skip some of that.
"""

from dataclasses import dataclass, fields

import numpy as np

from reference.core.arrays import Bools, Floats, Ints, compiled
from reference.stats.estimate import share_interval

ALARM_LASTS = 1_000  # labeled audits without another alarm
_ODDS_RATIOS = np.array([1.3, 1.7, 2.5, 4.0, 8.0])  # the sizes of excess that the detector looks for
_BLOCK = 100  # asked audits, over which the reviewers' way of answering is judged
_LEAST_RANDOM, _LEAST_COMPLETE = 0.2, 0.5  # shares answered


@dataclass(frozen=True)
class Audits:
    """Those that reviewers were asked for, oldest first. One without a label is not marked wrong."""

    labeled: Bools
    wrong: Bools
    risk: Floats
    stretch: Ints
    asked: Floats  # of its stretch, with skipped audits that are no longer stored
    drawn: Floats  # all audits of its stretch

    def __len__(self) -> int:
        return len(self.labeled)

    def __getitem__(self, rows: Bools | slice) -> "Audits":
        return Audits(*(getattr(self, field.name)[rows] for field in fields(self)))

    def complete(self) -> Bools:
        """Where most were answered. There, counting the rest as errors still leaves something to certify."""
        block = blocks(self.stretch, _BLOCK)
        return (self._answered_share(block) >= _LEAST_COMPLETE)[block]

    def look_random(self) -> Bools:
        """Where the answered ones can pass for a random sample: not a few picked out, nor the riskiest."""
        block = blocks(self.stretch, _BLOCK)
        count, answered = np.bincount(block), np.bincount(block, self.labeled)
        centred = self.risk - (np.bincount(block, self.risk) / count)[block]
        variance = np.bincount(block, centred**2) / count * answered * (count - answered) / np.maximum(count - 1, 1)
        riskier = np.bincount(block, centred * self.labeled) > 2 * np.sqrt(variance) + 1e-9
        share = self._answered_share(block)
        random: Bools = (share >= _LEAST_RANDOM) & (~riskier | (share >= 0.9))
        return random[block]

    def forgotten(self) -> Floats:
        """Each audit's share of its stretch's skipped audits that are no longer stored."""
        return self._spread(self.asked) - 1

    def interval(self, among: Bools) -> tuple[float, float]:
        """Clopper-Pearson at 95%. The lower end takes every skipped audit as right, the upper end as wrong."""
        count, fewest = round((1 + self.forgotten())[among].sum()), int(self.wrong[among].sum())
        most = fewest + count - int(self.labeled[among].sum())
        return share_interval(fewest, most, count)

    def target_broken(self, accepted: Bools, target: float, audits_per_false_alarm: float) -> bool:
        """Where the answers look random, they alone are judged. Elsewhere every other audit counts as right.

        So reviewers who answer only the suspicious records cannot raise the alarm.
        """
        random = self.look_random()
        stands_for = np.where(random, self.labeled, self._spread(self.drawn))[accepted]
        places = np.cumsum(stands_for).round().astype(np.intp) - 1
        wrong = np.zeros(places[-1] + 1 if len(places) else 0, bool)
        wrong[places[self.wrong[accepted]]] = True
        raised = alarms(wrong, target, audits_per_false_alarm)
        return bool(raised[places[self.labeled[accepted]]][-ALARM_LASTS:].any())

    def _answered_share(self, block: Ints) -> Floats:
        share: Floats = np.bincount(block, self.labeled) / np.bincount(block, self._spread(self.asked))
        return share

    def _spread(self, totals: Floats) -> Floats:
        """A figure of each stretch, divided evenly among its audits here."""
        _, place, count = np.unique(self.stretch, return_inverse=True, return_counts=True)
        shares: Floats = totals / count[place]
        return shares


def blocks(stretch: Ints, least: int) -> Ints:
    """Joins neighbouring stretches until each block has `least` entries. A short last one joins the one before.

    >>> blocks(np.array([0, 1, 1, 4, 4, 4, 7]), 3)
    array([0, 0, 0, 1, 1, 1, 1])
    """
    _, place, counts = np.unique(stretch, return_inverse=True, return_counts=True)
    numbers, block, held = np.empty(len(counts), np.intp), 0, 0
    for at, count in enumerate(counts.tolist()):
        numbers[at], held = block, held + count
        if held >= least:
            block, held = block + 1, 0
    joined: Ints = np.minimum(numbers, max(0, block - 1))[place]
    return joined


def alarms(wrong: Bools, target: float, audits_per_false_alarm: float) -> Bools:
    """Where a Shiryaev-Roberts e-detector finds the error above the target (Shin, Ramdas and Rinaldo, 2022).

    While the target holds, alarms are on average at least `audits_per_false_alarm` apart.
    """
    if_right = 1 / (1 - target + target * _ODDS_RATIOS)
    raised = np.zeros(len(wrong), bool)
    _detect(np.ascontiguousarray(wrong), if_right, if_right * _ODDS_RATIOS, audits_per_false_alarm, raised)
    return raised


@compiled
def _detect(wrong: Bools, if_right: Floats, if_wrong: Floats, limit: float, alarms: Bools) -> None:
    evidence = np.zeros(len(if_right))
    for at in range(len(wrong)):
        total = 0.0
        for size in range(len(evidence)):
            evidence[size] = (evidence[size] + 1) * (if_wrong[size] if wrong[at] else if_right[size])
            total += evidence[size]
        if wrong[at] and total >= limit * len(evidence):
            alarms[at] = True
            for size in range(len(evidence)):
                evidence[size] = 0
