"""Metrics of what the labels say of each version of the model."""

import logging
from collections.abc import Sequence
from typing import get_args

from monitor.metrics import Registry
from monitor.snapshots.follower import NO_VERSION
from reference.core import quoted
from reference.stats import CanaryVerdict, Comparison

log = logging.getLogger(__name__)


class VersionMetrics:
    def __init__(self, registry: Registry) -> None:
        readings, version, both = registry.readings, ["model_version"], ["model_version", "baseline"]
        self.audit_error = readings(
            "version_audited_error_ratio",
            "A version's error among audits: a 95% interval.",
            [*version, "records", "bound"],
        )
        self.target_broken = readings(
            "version_error_target_broken", "1 while its audits show it above max_error.", version
        )
        self._verdict = readings("canary_verdict", "1 for what the labels say of a version.", [*both, "verdict"])
        self._pairs = readings("canary_pairs", "The labeled pairs behind the verdict.", both)
        self._error = readings("canary_error_difference_ratio", "Its error less the baseline's.", [*both, "bound"])
        self._cost = readings("canary_cost_difference", "With costs: the same for cost, a record.", [*both, "bound"])
        self._worse: set[str | None] = set()

    def show_comparisons(self, comparisons: Sequence[Comparison]) -> None:
        own = {(one.canary or NO_VERSION, one.baseline or NO_VERSION): one for one in comparisons}
        self._verdict.set(
            {
                (*key, word.replace(" ", "_")): word == one.verdict
                for key, one in own.items()
                for word in get_args(CanaryVerdict)
            }
        )
        self._pairs.set({key: one.paired + one.matched for key, one in own.items()})
        for series, name in ((self._error, "error"), (self._cost, "cost")):
            series.set(
                {
                    (*key, bound): value
                    for key, one in own.items()
                    if (found := getattr(one, name)) and found.difference is not None
                    for bound, value in (("observed", found.difference), ("lower", found.lower), ("upper", found.upper))
                }
            )
        worse = {one.canary: one.baseline for one in comparisons if one.verdict == "worse"}
        for canary in worse.keys() - self._worse:
            log.error(
                "The labels show that the model version %s is worse than %s.", quoted(canary), quoted(worse[canary])
            )
        self._worse = set(worse)
