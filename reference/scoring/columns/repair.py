"""The risk of a record some of whose values may be broken.

The model's answer stands, so the question is how likely it is right whatever those values really were. Each is filled
in from the labeled rows that are nearest in the other columns, and the auxiliary models are averaged over the fillings.
Where they hardly differ between fillings, the value did not matter, and the usual risk stands. So reviews go to the
records whose answer the fault may have changed, and not to all that it touched.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from reference.core.arrays import Bools, Floats, Ints, chunks
from reference.core.schema import Schema
from reference.core.values import objects
from reference.data.batch import Batch
from reference.measures.encoding.encoder import Encoder, Points
from reference.scoring.assessor import Assessor, class_codes
from reference.scoring.decision import Doubts
from reference.scoring.risk import HIGHEST_THRESHOLD
from reference.scoring.scorer import Scorer, Scores

_FILLINGS = 12
_MOST_DONORS, _MOST_DONOR_CELLS = 4_000, 1_000_000
_MATTERS = 1.5  # the range of log-odds between fillings at which the usual risk has lost most of its say
_UNPLACED = 1e30  # the distance of a record that has lost most of its features
_AT_A_TIME = 256
_MOST_USUAL_REGRET = 0.02  # errors for each record, where no sound records show it


@dataclass(frozen=True)
class Repair:
    scorer: Scorer
    schema: Schema

    def discount(self, batch: Batch, scores: Scores, chances: Floats) -> Doubts:
        """`chances` is (features, records): that each value is broken."""
        doubts = Doubts._make(column.copy() for column in scores.doubts)
        suspect = np.flatnonzero(chances.any(axis=0))
        for rows in (suspect[part] for part in chunks(len(suspect), _AT_A_TIME)):
            records, usual = replace(batch[rows], predictions=scores.predictions[rows]), scores.doubts.take(rows)
            found = self._discount(records, usual, chances[:, rows].T)
            for column, values in zip(doubts, found, strict=True):
                column[rows] = values
        return doubts

    def regret(self, records: Batch, columns: Sequence[int]) -> Floats:
        """The errors and the cost by which the auxiliary models take themselves to be better, for each sound record.

        A record counts by how much these features matter to it.
        """
        hidden = np.zeros((len(records), len(self.schema.names)), bool)
        hidden[:, list(columns)] = True
        shares, served = self._opinions(self._variants(records, hidden)[3]), self._served(records)
        regrets = _regrets(shares, served, self._prices(records, hidden))
        mean: Floats = np.average(regrets[:, -1], axis=0, weights=1 + 1e-9 - _say(_of_served(shares, served)))
        return mean

    def harm(self, records: Batch, own: Bools, others: Bools, usual: Floats | None) -> Floats:
        """(records, 4): the errors and the cost that their `own` broken values add, and the variance of each.

        `others` are broken too. The masks are (records, features). With the true values, the model would have answered
        about as well as it agrees with the auxiliary models: its `usual` regret, if sound records have shown that.
        The cost is NaN without costs or a sound amount.
        """
        hidden, variants = self._variants(records, own | others)[2:]
        shares, served = self._opinions(variants), self._served(records)
        right = _of_served(shares, served)
        say, blame = _say(right), np.ones(len(records))
        if others.any():  # the blame goes by how far each part alone moves the opinions
            first = self._masked(own)[:, self._columns]
            moves = [
                abs(
                    _of_served(self._opinions(np.where(part[:, None], variants, variants[:, -1:])), served)
                    - right[:, -1:]
                ).mean(axis=1)
                + 1e-9
                for part in (first, hidden & ~first)
            ]
            blame = moves[0] ** 2 / (moves[0] ** 2 + moves[1] ** 2)
        prices = self._prices(records, own | others)
        regrets = _regrets(shares, served, prices)
        # Where the value does not matter, the record itself shows how far the model and the opinions differ anyway.
        if usual is None:
            usual = regrets[:, -1].mean(axis=0)
            usual *= min(1, _MOST_USUAL_REGRET / max(usual[0], 1e-9))
        added = regrets[:, :-1].mean(axis=1) - say[:, None] * regrets[:, -1] - (1 - say[:, None]) * usual
        # An answer that changed is an error more or an error less, by chance.
        changed = (shares.argmax(axis=2) != served[:, None])[:, :-1].mean(axis=1)
        variances = changed[:, None] * (shares[..., None] * prices[:, None] ** 2).sum(axis=2)[:, :-1].mean(axis=1)
        harm: Floats = blame[:, None] * np.column_stack([added, variances])
        return harm

    def _served(self, records: Batch) -> Ints:
        return class_codes(records.predictions, self._teacher[1].classes)

    def _prices(self, records: Batch, broken: Bools) -> Floats:
        """(records, the teacher's classes, 2): of missing each, in errors and in cost."""
        costs = self._costs(records, broken)
        return np.stack([np.ones_like(costs), costs], axis=2)

    def _costs(self, records: Batch, broken: Bools) -> Floats:
        """(records, the teacher's classes): of missing each."""
        classes, costs = self._teacher[1].classes, self.scorer.costs
        if costs is None or broken[:, [name in self.schema.amounts for name in self.schema.names]].any():
            return np.full((len(records), len(classes)), np.nan)
        groups = costs.prices.groups[class_codes(objects(classes), self.scorer.assessor.classes)]
        return np.nan_to_num(costs.prices.each(records))[:, groups]

    def _masked(self, broken: Bools) -> Bools:
        """From features to encoded columns."""
        return np.append(broken, np.zeros((len(broken), 1), bool), axis=1)[:, self.scorer.encoder.owners]

    def _variants(self, records: Batch, broken: Bools) -> tuple[Points, Bools, Bools, Floats]:
        """The points, their broken columns, those among the teacher's, and each record's fillings and then itself."""
        (points, unseen), masked = self.scorer.encoder.encode(records), self._masked(broken)
        own, hidden = points.native[:, self._columns], masked[:, self._columns]
        if self.scorer.encoder.categories:  # the last column counts the unseen categories
            own[:, -1] = np.sqrt((unseen & ~broken[:, self._categories]).sum(axis=1))
        fillings = np.where(hidden[:, None], self._donors[self._nearest_donors(own, ~hidden)], own[:, None])
        as_served = np.where(hidden, own.clip(self._donors.min(axis=0), self._donors.max(axis=0)), own)
        return points, masked, hidden, np.concatenate([fillings, as_served[:, None]], axis=1)

    def _discount(self, records: Batch, usual: Doubts, chances: Floats) -> Doubts:
        scorer, broken = self.scorer, chances > 0
        points, masked, _, variants = self._variants(records, broken)
        right = _of_served(self._opinions(variants), self._served(records))
        blind, say = 1 - right[:, :-1].mean(axis=1), _say(right)

        native = np.where(masked, 0.0, points.native)
        native[:, self._columns] = variants[:, 0]
        repaired = Points(_standard(scorer.encoder, native), native, points.terms)
        found = scorer.assess(records, repaired)[0]._replace(
            predicted=class_codes(records.predictions, scorer.assessor.classes)
        )
        sound = scorer.doubts(records, found, repaired)[0].risk
        if_broken = expit(
            say * logit(sound.clip(1e-9, HIGHEST_THRESHOLD)) + (1 - say) * logit(blind.clip(1e-4, 1 - 1e-4))
        )
        chance = 1 - np.prod(1 - chances, axis=1)
        risk = np.minimum((chance * if_broken + (1 - chance) * usual.risk).round(9), HIGHEST_THRESHOLD)
        doubts = scorer.doubts(records, found, repaired, np.where(usual.risk < 1, risk, 1.0))[0]

        distance = np.where(chance > 0.5, doubts.distance, usual.distance)
        priced = [name in self.schema.amounts for name in self.schema.names]
        return usual._replace(
            risk=doubts.risk,
            distance=np.where(broken.mean(axis=1) > 0.5, _UNPLACED, distance),
            expected_cost=np.where((chances[:, priced] > 0.5).any(axis=1), np.nan, doubts.expected_cost),
        )

    def _nearest_donors(self, points: Floats, kept: Bools) -> Ints:
        """By the columns that are kept. Rounding and the donor's place settle ties, whatever else is in the batch."""
        own, donors = _standard(self._teacher[0], points) * kept, self._standard_donors
        squares = kept @ (donors**2).T - 2 * own.clip(-1e3, 1e3) @ donors.T
        keys = squares.round(4) + np.arange(len(donors)) * (5e-5 / len(donors))
        count = min(_FILLINGS, len(donors))
        nearest = np.argpartition(keys, count - 1, axis=1)[:, :count]
        ordered: Ints = np.take_along_axis(nearest, np.take_along_axis(keys, nearest, 1).argsort(axis=1), 1)
        return ordered

    def _opinions(self, variants: Floats) -> Floats:
        """(records, variants, the teacher's classes)"""
        encoder, assessor = self._teacher
        points = _standard(encoder, variants.reshape(-1, variants.shape[2])).astype(np.float32)
        opinions = [
            own for signal in assessor.signals if (own := signal.opinion(points, len(assessor.classes))) is not None
        ]
        shares: Floats = np.mean(opinions, axis=0).reshape(*variants.shape[:2], -1)
        return shares

    @cached_property
    def _teacher(self) -> tuple[Encoder, Assessor]:
        """The training rows if there are any, since they know more."""
        part = self.scorer.training or self.scorer
        return part.encoder, part.assessor

    @cached_property
    def _columns(self) -> Ints:
        return self.scorer.encoder.columns_of(self._teacher[0])

    @cached_property
    def _categories(self) -> list[int]:
        return [self.schema.names.index(name) for name in self.schema.texts]

    @cached_property
    def _donors(self) -> Floats:
        measures = self._teacher[1].measures
        assert measures, "a snapshot with no feature has no suspect one"
        most = min(_MOST_DONORS, max(500, _MOST_DONOR_CELLS // len(self._columns)))
        rows = np.random.default_rng(0).permutation(len(measures.labels))[:most]
        return np.array([measures.index.point(row) for row in rows.tolist()], dtype=float)

    @cached_property
    def _standard_donors(self) -> Floats:
        return _standard(self._teacher[0], self._donors)


def _of_served(values: Floats, served: Ints) -> Floats:
    """From (records, variants, classes, ...). 0 for a class that the teacher lacks."""
    own = values[np.arange(len(served)), :, served]
    own[served < 0] = 0
    return own


def _regrets(shares: Floats, served: Ints, prices: Floats) -> Floats:
    """(records, variants, 2): what the served class loses against the opinions' own answer."""
    missed = shares[..., None] * prices[:, None]
    best = np.take_along_axis(missed, shares.argmax(axis=2)[..., None, None], 2)[:, :, 0]
    regrets: Floats = best - _of_served(missed, served)
    return regrets


def _say(right: Floats) -> Floats:
    """From 1 where the variants agree, and so the value did not matter, to 0."""
    say: Floats = np.exp(-np.ptp(logit(right.clip(0.02, 0.98)), axis=1) / _MATTERS)
    return say


def _standard(encoder: Encoder, native: Floats) -> Floats:
    """Only under Gower distance do the two differ."""
    if encoder.distance != "gower":
        return native
    width = len(encoder.centre)
    return np.column_stack([(native[:, :width] - encoder.centre) / encoder.scale, native[:, width:]])
