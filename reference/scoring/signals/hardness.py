"""Signals from the labeled rows around a record: the hardness measures, taken for the predicted class, and two more."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from reference.core.arrays import Floats, lead, of_class, squash
from reference.measures.neighbours import own_distance_share
from reference.scoring.signals.base import Cases, Known, Signal, log_odds_against


class Kdn(Signal):
    name = "kdn"

    def doubt(self, cases: Cases) -> Floats:
        return log_odds_against(of_class(cases.evidence.neighbour_shares, cases.predicted), 0.05)


class N2(Signal):
    name = "n2"

    def doubt(self, cases: Cases) -> Floats:
        return own_distance_share(cases.evidence.nearest.class_distances, cases.predicted)


class Cld(Signal):
    name = "cld"

    def doubt(self, cases: Cases) -> Floats:
        return -squash(lead(cases.evidence.log_likelihoods, cases.predicted).clip(-1e3, 1e3))


class Dcp(Signal):
    name = "dcp"

    def doubt(self, cases: Cases) -> Floats:
        return 1 - of_class(cases.evidence.leaves.shares, cases.predicted)


class SvmMargin(Signal):
    name = "svm_margin"

    def doubt(self, cases: Cases) -> Floats:
        return -lead(cases.evidence.decisions, cases.predicted).clip(-6, 6)


class Rmd(Signal):
    name = "rmd"

    def doubt(self, cases: Cases) -> Floats:
        return -squash(lead(-cases.evidence.relative_distances, cases.predicted).clip(-1e3, 1e3))


# Another class has a nearer row than the predicted class has, and by much.
#
# `n2` is the ratio of the same two distances. Between embeddings their difference says more: it is a gap in cosine.


class DistanceGap(Signal):
    name = "distance_gap"

    @classmethod
    def fit(cls, known: Known) -> Self | None:
        return cls() if len(known.encoder.unit_spans) else None

    def doubt(self, cases: Cases) -> Floats:
        squares = cases.evidence.nearest.class_distances**2
        # A class with no rows is endlessly far. It counts as a few times as far as the farthest neighbour.
        bounded = squares.clip(max=8 * cases.evidence.nearest.distances[:, -1:] ** 2 + 2)
        return -squash(lead(-bounded, cases.predicted))


@dataclass(frozen=True)
class ErrorsNearby(Signal):
    name = "errors_nearby"
    of_the_model = True
    stored: ClassVar[Mapping[str, str]] = {"residuals": "residuals"}

    residuals: Floats

    @classmethod
    def fit(cls, known: Known) -> Self | None:
        return None if known.training else cls(known.residuals)

    def doubt(self, cases: Cases) -> Floats:
        total: Floats = np.einsum("ij->i", self.residuals[cases.evidence.nearest.rows])
        return total
