"""The live check of the promise: the error among accepted records that the audit picked."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from reference.core.arrays import Bools, Floats, compiled

INTERVAL_AUDITS = 2_000
ALARM_LASTS = 1_000  # labeled audits without another alarm
_ODDS_RATIOS = np.array([1.3, 1.7, 2.5, 4.0, 8.0])  # the sizes of excess that the detector looks for


@dataclass(frozen=True)
class Audits:
    """Accepted and audited records, oldest first. One without a label is not marked wrong."""

    labeled: Bools
    wrong: Bools

    def recent(self) -> "Audits":
        return Audits(self.labeled[-INTERVAL_AUDITS:], self.wrong[-INTERVAL_AUDITS:])

    def interval(self) -> tuple[float, float]:
        """Clopper-Pearson at 95%. The lower end takes every unlabeled audit as right, the upper end as wrong."""
        count, fewest = len(self.wrong), int(self.wrong.sum())
        most = fewest + int((~self.labeled).sum())
        return (
            float(betaincinv(fewest, count - fewest + 1, 0.025)) if fewest else 0.0,
            float(betaincinv(most + 1, count - most, 0.975)) if most < count else 1.0,
        )

    def alarms(self, target: float, audits_per_false_alarm: float) -> Bools:
        """Where a Shiryaev-Roberts e-detector finds the error above the target (Shin, Ramdas and Rinaldo, 2022).

        While the target holds, alarms are on average at least `audits_per_false_alarm` apart. It runs in audit order
        and counts an unlabeled audit as right, so reviewers who label suspicious records first cannot trip it.
        """
        if_right = 1 / (1 - target + target * _ODDS_RATIOS)
        alarms = np.zeros(len(self.wrong), bool)
        _detect(np.ascontiguousarray(self.wrong), if_right, if_right * _ODDS_RATIOS, audits_per_false_alarm, alarms)
        return alarms

    def target_broken(self, target: float, audits_per_false_alarm: float) -> bool:
        return bool(self.alarms(target, audits_per_false_alarm)[self.labeled][-ALARM_LASTS:].any())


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
