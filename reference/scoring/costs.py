"""What errors cost. Each class with a cost of its own is a *group*. The others cost 1, and are the last group."""

from dataclasses import dataclass

import numpy as np

from reference.core.arrays import Bools, Floats, Ints
from reference.core.options import Policy
from reference.core.schema import Schema
from reference.data.batch import Batch

MOST_COST = 1e300


@dataclass(frozen=True)
class Prices:
    groups: Ints  # of each class
    costs: Floats  # of each group
    scaled_by: Ints  # for each group, its place in `Schema.amounts`, or -1

    @classmethod
    def of(cls, classes: list[str], schema: Schema, policy: Policy) -> "Prices":
        place = {name: at for at, name in enumerate(schema.costed)}
        columns = [policy.cost_scale.get(name) for name in place]
        return cls(
            np.array([place.get(name, len(place)) for name in classes]),
            np.array([*(policy.costs.get(name, 1.0) for name in place), 1.0]),
            np.array([*(schema.amounts.index(column) if column else -1 for column in columns), -1]),
        )

    def missed(self, predicted: Ints, labels: Ints) -> Bools:
        """For each record and group, whether the prediction is wrong and the truth is in the group."""
        missed: Bools = (self.groups[labels, None] == np.arange(len(self.costs))) & (predicted != labels)[:, None]
        return missed

    def each(self, records: Batch) -> Floats:
        """For each record and group, the cost of missing it. NaN without a usable amount."""
        amounts = np.column_stack([records.amounts, np.ones(len(records))])[:, self.scaled_by]
        with np.errstate(over="ignore"):
            costs: Floats = np.minimum(self.costs * amounts, MOST_COST)
        return costs

    def total(self, records: Batch, missed: Floats | Bools) -> Floats:
        """Each record's cost, given what was `missed` or the chance of that. NaN without a usable amount."""
        costs: Floats = np.minimum((missed * self.each(records)).sum(axis=1), MOST_COST)
        return costs
