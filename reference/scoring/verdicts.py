"""A batch of decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference.core.arrays import Bools, Cells, Floats


@dataclass(frozen=True)
class Verdicts:
    """One entry for each record, in order. An invalid record has an `error`, and NaN for its numbers."""

    decision: Cells  # "accept", "review" or "invalid"; in a stream also "unreviewed"
    reasons: dict[str, Bools]  # for each of decision.REASONS, and with costs for high_stakes
    risk: Floats
    threshold: Floats  # the snapshot's, unless a stream has lowered it
    prediction: Cells
    measures: dict[str, Floats]
    certified: Bools
    error: Cells
    suspect_features: Cells  # for each record, a list of the features whose values may be broken
    expected_cost: Floats | None = None  # with costs; NaN where an amount is missing or negative
    rests_on: Cells | None = None  # for each record, None if that is labels of its own version of the model
    correction: Cells | None = None  # in a stream that has learned from labels: the id of what it has learned
    snapshot_risk: Cells | None = None  # and the risk without that

    def __len__(self) -> int:
        return len(self.decision)

    @property
    def accepted(self) -> Bools:
        accepted: Bools = self.decision == "accept"
        return accepted

    def __add__(self, other: "Verdicts") -> "Verdicts":
        def join(first: Any, second: Any) -> Any:
            if isinstance(first, dict):
                return {name: join(values, second[name]) for name, values in first.items()}
            return None if first is None else np.concatenate([first, second])

        return Verdicts(**join(vars(self), vars(other)))
