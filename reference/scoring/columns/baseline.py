"""What each column looks like on normal traffic."""

import zlib
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reference.core.arrays import Bools, Floats
from reference.core.schema import Schema
from reference.data.batch import Batch

MISSING = float("inf")  # it sorts last, and equals itself
_LARGEST = 3e38


def cells_of(batch: Batch, schema: Schema) -> Floats:
    """(features, records), as float32. Equal values give equal numbers.

    An embedding becomes its projection on a fixed direction, and so keeps its scale. A category becomes a hash, and a
    free text its length plus a hash.
    """
    cells = np.empty((len(schema.names), len(batch)), np.float32)
    row = start = len(schema.numbers)
    cells[:row] = batch.numbers[:, :row].clip(-_LARGEST, _LARGEST).T
    for feature in schema.embeddings:
        vectors = batch.numbers[:, start : start + feature.width].clip(-_LARGEST, _LARGEST)
        cells[row] = (vectors * np.cos(np.arange(feature.width))).sum(axis=1).clip(-_LARGEST, _LARGEST)
        row, start = row + 1, start + feature.width
    for at, texts in enumerate(batch.texts.T.tolist()):
        is_category = at < len(schema.texts)
        codes = {text: _hash(text) if is_category else len(text) + _hash(text) / 2**24 for text in set(texts) if text}
        cells[row + at] = [codes.get(text, MISSING) for text in texts]
    cells[np.isnan(cells)] = MISSING
    return cells


def _hash(text: str) -> int:
    """24 bits, which a float32 holds exactly."""
    return zlib.crc32(text.encode(errors="replace")) >> 8


_MOST_RECORDS, _MOST_CELLS = 5_000, 4_000_000
_LEAST_FOR_A_RANGE = 50
# The ranges of a column. A value outside the first three is ever further out, and one inside the last three is ever
# closer to zero.
USUAL, FAR, BEYOND, MODEST, SMALL, TINY = range(6)


@dataclass(frozen=True)
class ColumnBaseline:
    """Each column is sorted by itself, so no record can be put together again."""

    values: Floats  # (features, records)
    newer: Floats | None  # the same for newer traffic that counts as normal too
    categories: Bools  # which features are
    gapless: Bools  # which features were never missing
    predictions: dict[str, float]  # the share of each served class
    habits: Floats | None = None  # (features, ways): how far each strayed among dated rows, in their order

    @classmethod
    def fit(cls, records: Batch, weights: Floats, schema: Schema, gapless: Bools) -> "ColumnBaseline":
        rng, most = np.random.default_rng(0), min(_MOST_RECORDS, _MOST_CELLS // max(1, len(schema.names)))
        rows = rng.permutation(len(records))[:most]
        if np.ptp(weights):  # as many draws as the weighted rows are worth
            worth = int(weights.sum() ** 2 / (weights @ weights))
            rows = rng.choice(len(records), min(most, worth), p=weights / weights.sum())
        categories = np.array([name in schema.texts for name in schema.names], dtype=bool)
        return cls(np.sort(cells_of(records[rows], schema)), None, categories, gapless, _mix(records[rows]))

    def with_newer(self, records: Batch, schema: Schema) -> "ColumnBaseline":
        newer, gapless = np.sort(cells_of(records, schema)), self.gapless & ~records.missing(schema).any(axis=0)
        return replace(self, newer=newer, gapless=gapless, predictions=_mix(records))

    @cached_property
    def samples(self) -> list[Floats]:
        """As records whose columns are independent."""
        rng = np.random.default_rng(0)
        return [rng.permuted(values, axis=1) for values in (self.values, self.newer) if values is not None]

    @cached_property
    def ranges(self) -> Floats:
        """(features, ranges, 2). Nothing is out of range for a category, or for a number that hardly varied."""
        ranges = np.zeros((len(self.values), 6, 2), np.float32)
        ranges[:, :MODEST] = -MISSING, MISSING
        for at, values in enumerate(self.values):
            known = values[values < MISSING].astype(float)
            if self.categories[at] or not len(known) or known[0] == known[-1]:
                continue
            if len(rest := known[known != np.median(known)]) < len(known) / 2:  # one value says nothing of the scale
                if len(rest) < _LEAST_FOR_A_RANGE:
                    continue
                known = np.sort(np.append(rest, np.full(len(rest) // 20, np.median(known))))
            low, high = np.quantile(known, [0.01, 0.99])
            width, size = (high - low) or (known[-1] - known[0]), np.quantile(abs(known[known != 0]), 0.95)
            outer = [(low, high), (low - width / 2, high + width / 2), (known[0] - width, known[-1] + width)]
            ranges[at] = np.clip([*outer, *((-size / part, size / part) for part in (3, 8, 50))], -3e38, 3e38)
        return ranges


def _mix(records: Batch) -> dict[str, float]:
    counts = Counter(filter(None, records.predictions.tolist()))
    return {name: count / counts.total() for name, count in sorted(counts.items())}
