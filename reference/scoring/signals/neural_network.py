"""A second opinion: a neural network gives the predicted class little probability."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from reference.core.arrays import Floats, of_class
from reference.measures.network import Network
from reference.scoring.signals.base import Cases, Known, Signal, log_odds_against

_VECTOR_LENGTH = 6.0  # that an embedding is stretched to, since a network learns slowly from small inputs


@dataclass(frozen=True)
class NeuralNetworkVote(Signal):
    name = "neural_network"
    stored: ClassVar[Mapping[str, str]] = {"network": "network"}

    network: Network

    @classmethod
    def fit(cls, known: Known) -> Self | None:
        """Only on training rows: a reference is too small for it, and would fit it again for each fold."""
        if not known.training:
            return None
        encoder = known.encoder
        gains, plain = np.ones(known.points.shape[1]), np.ones(len(encoder.centre), bool)
        for start, stop in encoder.unit_spans:
            gains[start:stop], plain[start:stop] = _VECTOR_LENGTH * encoder.scale[start], False
        network = Network.fit(*known.sample(), known.classes, np.flatnonzero(plain), gains, known.seed)
        return cls(network) if network else None

    def doubt(self, cases: Cases) -> Floats:
        return log_odds_against(of_class(self.network.probabilities(cases.points), cases.predicted), 1e-3)

    def opinion(self, points: Floats, classes: int) -> Floats:
        return self.network.probabilities(points)
