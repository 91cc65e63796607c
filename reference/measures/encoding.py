"""Records to points: standardised numbers, one-hot text, and a marker for each kind of gap."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reference.core import limits
from reference.core.arrays import Bools, Floats, Ints
from reference.core.errors import InputError
from reference.core.options import Distance
from reference.core.schema import Schema
from reference.data.batch import Batch

_OWN_COLUMNS = 64  # for a text feature's most frequent values; its other values share one
_LARGEST = 1e100  # its square is still a float64
_FARTHEST = 1e6  # in standard deviations; its square is still a float32


class Points(NamedTuple):
    standard: Floats
    native: Floats  # what distances and trees see: the same array, but for Gower distance the user's own units

    def take(self, rows: Ints | Bools | slice) -> "Points":
        standard = self.standard[rows]
        return Points(standard, standard if self.native is self.standard else self.native[rows])


class Value(NamedTuple):
    value: Any  # None if the row lacked it
    spread: float | None = None  # of a number: its standard deviation in the reference


@dataclass(frozen=True)
class Encoder:
    """Columns: the numbers; a flag for each number that was ever missing; the categories; unseen categories."""

    distance: Distance
    centre: Floats  # also stands in for a missing number
    scale: Floats
    unit_spans: Ints  # (spans, 2): stretches of the numbers that are scaled to length 1, for cosine distance
    flagged: Ints
    categories: list[list[str | None]]  # of each text feature, most frequent first
    owners: Ints  # for each column, its place in `Schema.names`; -1 for the unseen column
    gower_weights: Floats | None

    @classmethod
    def fit(cls, batch: Batch, schema: Schema, distance: Distance | None) -> "Encoder":
        distance = distance or ("cosine" if schema.embeddings else "euclidean")
        widths = [1] * len(schema.numbers) + [feature.width for feature in schema.embeddings]
        edges = np.cumsum([0, *widths])
        spans = np.empty((0, 2), np.intp)
        if distance == "cosine":
            if not widths:
                raise InputError("Cosine distance needs numeric features or an embedding.")
            bounds = edges[len(schema.numbers) :] if schema.embeddings else edges[[0, -1]]
            spans = np.column_stack([bounds[:-1], bounds[1:]])
        numbers = np.ma.masked_invalid(_bounded(batch.numbers, spans))
        extent = np.ma.filled(numbers.max(axis=0) - numbers.min(axis=0), 0)
        scale = np.where(extent > 1e-100, np.ma.filled(numbers.std(axis=0), 1), 1)
        for start, stop in spans:
            scale[start:stop] = 1
        flagged = edges[:-1][np.isnan(batch.numbers[:, edges[:-1]]).any(axis=0)]
        counts = (Counter(column) for column in batch.texts.T.tolist())
        categories = [sorted(count, key=lambda name: (-count[name], name or "")) for count in counts]
        text_widths = [min(len(names), _OWN_COLUMNS + 1) for names in categories]
        number_owners = np.repeat(np.arange(len(widths)), widths)
        text_owners = np.repeat(np.arange(len(categories)) + len(widths), text_widths)
        owners = np.concatenate([number_owners, number_owners[flagged], text_owners, [-1] * bool(categories)])
        if len(owners) > 2 * limits.MAX_FEATURES or len(owners) * len(batch) > limits.MAX_CELLS:
            raise InputError(
                f"The reference encodes to {len(batch):,} rows of {len(owners):,} columns; the limits are "
                f"{2 * limits.MAX_FEATURES:,} columns and {limits.MAX_CELLS:,} cells. Sample it, or --ignore columns."
            )
        weights = None
        if distance == "gower":  # two categories differ in two one-hot columns
            by_range = 1 / np.where(extent > 1e-100, extent, 1) / np.repeat(widths, widths)
            weights = np.concatenate([by_range, np.full(len(owners) - len(by_range), 0.5)]) / len(schema.names)
        centre = np.ma.filled(numbers.mean(axis=0), 0)
        return cls(distance, centre, scale, spans, flagged, categories, owners.astype(np.intp), weights)

    def encode(self, batch: Batch) -> tuple[Points, Bools]:
        """The points, and which of each record's text features have a value never seen."""
        count, width = batch.numbers.shape
        numbers = _bounded(batch.numbers, self.unit_spans)
        gaps = np.isnan(numbers)
        if gaps.any():
            numbers = np.where(gaps, self.centre, numbers)
        standard = np.zeros((count, len(self.owners)))
        np.clip((numbers - self.centre) / self.scale, -_FARTHEST, _FARTHEST, out=standard[:, :width])
        standard[:, width : width + len(self.flagged)] = gaps[:, self.flagged]
        unseen = np.zeros(batch.texts.shape, bool)
        for at, columns in enumerate(self._columns):
            hot = np.array([columns.get(name, -1) for name in batch.texts[:, at].tolist()], dtype=np.intp)
            standard[np.arange(count), hot] = 1
            unseen[:, at] = hot < 0
        if self.categories:  # puts an unseen value as far from every known one as they are from each other
            standard[:, -1] = unseen.sum(axis=1) ** (1 if self.distance == "gower" else 0.5)
        native = standard
        if self.distance == "gower":
            reach = _FARTHEST * self.scale
            native = np.column_stack([numbers.clip(self.centre - reach, self.centre + reach), standard[:, width:]])
        return Points(standard, native), unseen & batch.texts.astype(bool)

    def decode(self, point: Floats, schema: Schema) -> dict[str, Value]:
        """A row's features again. Embeddings, numbers scaled to unit length and rare categories are left out."""
        width, features = len(self.centre), {}
        missing = set(self.flagged[point[width : width + len(self.flagged)] > 0].tolist())
        for at, feature in enumerate(schema.numbers if 0 not in self.unit_spans[:, 0] else ()):
            scale, value = float(self.scale[at]), float(point[at])
            if self.distance != "gower":  # stored in 32 bits, so the digits beyond those are noise
                noise = 2e-7 * scale * max(1, abs(value))
                value = round(value * scale + float(self.centre[at]), -math.ceil(math.log10(noise))) + 0.0
            features[feature] = Value(None if at in missing else value, scale)
        for feature, categories in zip(schema.texts, self.categories, strict=True):
            columns = point[self.owners == schema.names.index(feature)]
            rank = int(columns.argmax())
            if columns.any() and (rank < len(columns) - 1 or len(columns) == len(categories)):
                features[feature] = Value(categories[rank])
        return features

    def reported(self, distances: Floats) -> Floats:
        """Between unit vectors, half the squared Euclidean distance is 1 − cosine."""
        return distances**2 / 2 if self.distance == "cosine" else distances

    @cached_property
    def _columns(self) -> list[dict[str | None, int]]:
        first, tables = len(self.centre) + len(self.flagged), []
        for names in self.categories:
            tables.append({name: first + min(rank, _OWN_COLUMNS) for rank, name in enumerate(names)})
            first += min(len(names), _OWN_COLUMNS + 1)
        return tables


def _bounded(numbers: Floats, unit_spans: Ints) -> Floats:
    numbers = numbers.clip(-_LARGEST, _LARGEST)
    for start, stop in unit_spans:
        span = numbers[:, start:stop]
        span /= np.maximum(np.sqrt(np.nansum(span**2, axis=1, keepdims=True)), 1e-100)
    return numbers
