"""Records to points: standardised numbers, vectors, one-hot categories, and a marker for each kind of gap."""

import math
from collections import Counter
from collections.abc import Sized
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat, zip_longest
from typing import Any, NamedTuple

import numpy as np

from reference.core import limits
from reference.core.arrays import Bools, Floats, Ints
from reference.core.errors import InputError
from reference.core.options import Distance
from reference.core.schema import Schema
from reference.data.batch import Batch
from reference.measures.encoding.embeddings import Whitening, span_weights
from reference.measures.encoding.vocabulary import DIRECTIONS, Terms, Vocabulary

_LARGEST = 1e100  # its square is still a float64


def spans_of(distance: Distance, widths: Ints, vectors: int, free_texts: int) -> Ints:
    """The stretches of columns that are scaled to length 1, given the width of each feature.

    Under cosine distance they are the vectors, or with no vector all numbers together. A free text always is one.
    """
    edges = np.cumsum([0, *widths])
    if distance == "cosine" and not vectors:
        if not len(widths):
            raise InputError("Cosine distance needs numeric features or an embedding.")
        return edges[None, [0, -1]]
    edges = edges[len(widths) - (vectors if distance == "cosine" else free_texts) :]
    return np.column_stack([edges[:-1], edges[1:]])


def numbers_of(
    batch: Batch, vocabularies: list[Vocabulary], unit_spans: Ints, whitenings: list[Whitening | None]
) -> tuple[Floats, Terms | None]:
    """All numbers before they are standardised, NaN where missing, and the terms of the free texts."""
    numbers, terms = batch.numbers.clip(-_LARGEST, _LARGEST), None
    if vocabularies:
        from scipy.sparse import hstack

        texts = batch.texts.T[-len(vocabularies) :]
        vectors, parts = zip(*map(Vocabulary.encode, vocabularies, texts), strict=True)
        numbers, terms = np.column_stack([numbers, *vectors]), hstack(parts, format="csr")
    for (start, stop), whitening in zip_longest(unit_spans.tolist(), whitenings):
        span = numbers[:, start:stop]
        span /= np.maximum(np.sqrt(np.nansum(span**2, axis=1, keepdims=True)), 1e-100)
        if whitening:
            span[:] = whitening.apply(span)
    return numbers, terms


_OWN_COLUMNS = 64  # for a text feature's most frequent values; its other values share one
_FARTHEST = 1e6  # in standard deviations; its square is still a float32


class Points(NamedTuple):
    standard: Floats
    native: Floats  # what distances and trees see: the same array, but for Gower distance the user's own units
    terms: Terms | None = None  # of the free texts

    def take(self, rows: Ints | Bools | slice) -> "Points":
        standard, terms = self.standard[rows], None if self.terms is None else self.terms[rows]
        return Points(standard, standard if self.native is self.standard else self.native[rows], terms)

    def only(self, columns: Ints) -> "Points":
        if len(columns) == self.standard.shape[1]:
            return self
        standard = self.standard.take(columns, axis=1)
        native = standard if self.native is self.standard else self.native.take(columns, axis=1)
        return Points(standard, native, self.terms)


class Value(NamedTuple):
    value: Any  # None if the row lacked it
    spread: float | None = None  # of a number: its standard deviation in the reference


@dataclass(frozen=True)
class Encoder:
    """Columns: the numbers; a flag for each number that was ever missing; the categories; unseen categories.

    The numbers are the numeric features, the embeddings, and a vector for each free text.
    """

    distance: Distance
    centre: Floats  # also stands in for a missing number
    scale: Floats
    unit_spans: Ints  # (spans, 2): stretches of the numbers that are scaled to length 1, for cosine distance
    flagged: Ints
    categories: list[list[str | None]]  # of each text feature, most frequent first
    owners: Ints  # for each column, its place in `Schema.names`; -1 for the unseen column
    gower_weights: Floats | None
    vocabularies: list[Vocabulary] = field(default_factory=list)  # of each free text
    whitenings: list[Whitening | None] = field(default_factory=list)  # of the first unit spans

    @classmethod
    def fit(
        cls, batch: Batch, schema: Schema, distance: Distance | None, labels: Ints, seed: int, *, whiten: bool = False
    ) -> "Encoder":
        """`whiten` is for training rows. Otherwise the labels only choose a weight for each vector."""
        distance = distance or ("cosine" if schema.embeddings or schema.free_texts else "euclidean")
        vocabularies = [Vocabulary.fit(texts, seed) for texts in batch.texts.T[len(schema.texts) :]]
        vectors = [feature.width for feature in schema.embeddings] + [words.width for words in vocabularies]
        widths = np.array([1] * len(schema.numbers) + vectors, np.intp)
        spans = spans_of(distance, widths, len(vectors), len(vocabularies))
        numbers, whitenings = numbers_of(batch, vocabularies, spans, [])[0], []
        if whiten and distance == "cosine":
            whitenings = [Whitening.fit(numbers[:, a:b], labels) for a, b in spans[: len(schema.embeddings)]]
            numbers = numbers_of(batch, vocabularies, spans, whitenings)[0] if whitenings else numbers
        masked = np.ma.masked_invalid(numbers)
        extent = np.ma.filled(masked.max(axis=0) - masked.min(axis=0), 0)
        scale = np.where(extent > 1e-100, np.ma.filled(masked.std(axis=0), 1), 1)
        for start, stop in spans:
            scale[start:stop] = 1
        by_range = 1 / np.where(extent > 1e-100, extent, 1) / np.repeat(widths, widths) / max(1, len(schema.names))
        places = [at for at, name in enumerate(schema.names) if name not in schema.texts]
        encoder = cls(
            distance=distance,
            centre=np.ma.filled(masked.mean(axis=0), 0),
            scale=scale,
            unit_spans=spans,
            flagged=np.empty(0, np.intp),
            categories=[[] for _ in schema.texts],
            owners=np.repeat(np.array(places, np.intp), widths),
            gower_weights=by_range if distance == "gower" else None,
            vocabularies=vocabularies,
            whitenings=whitenings,
        ).extended(batch, schema)
        return encoder._weighted(batch, labels, seed) if len(spans) and len(schema.names) > 1 and vectors else encoder

    def extended(self, batch: Batch, schema: Schema) -> "Encoder":
        """With columns for the gaps and the categories of these records too. Numbers are encoded as before."""
        number_owners = self.owners[: len(self.centre)]
        features, firsts = np.unique(number_owners, return_index=True)
        flagged = np.union1d(self.flagged, firsts[batch.missing(schema)[:, features].any(axis=0)])
        categories = []
        for known, column in zip(self.categories, batch.texts.T.tolist(), strict=False):
            count = Counter(column)
            categories.append(known + sorted(count.keys() - set(known), key=lambda name: (-count[name], name or "")))
        text_places = np.arange(len(categories)) + len(schema.numbers) + len(schema.embeddings)
        text_owners = np.repeat(text_places, [_width(names) for names in categories])
        owners = np.concatenate([number_owners, number_owners[flagged], text_owners, [-1] * bool(categories)])
        if len(owners) > 2 * limits.MAX_FEATURES or len(owners) * len(batch) > limits.MAX_CELLS:
            raise InputError(
                f"The reference encodes to {len(batch):,} rows of {len(owners):,} columns; the limits are "
                f"{2 * limits.MAX_FEATURES:,} columns and {limits.MAX_CELLS:,} cells. Sample it, or --ignore columns."
            )
        weights = self.gower_weights
        if weights is not None:  # two categories differ in two one-hot columns
            halves = np.full(len(owners) - len(self.centre), 0.5 / max(1, len(schema.names)))
            weights = np.concatenate([weights[: len(self.centre)], halves])
        return replace(
            self, flagged=flagged, categories=categories, owners=owners.astype(np.intp), gower_weights=weights
        )

    def columns_of(self, base: "Encoder") -> Ints:
        """Where the columns are of the encoder that this one extends."""
        first = len(self.centre) + len(self.flagged)
        parts = [np.arange(len(self.centre)), len(self.centre) + np.searchsorted(self.flagged, base.flagged)]
        for names, fewer in zip(self.categories, base.categories, strict=True):
            parts.append(first + np.arange(_width(fewer)))
            first += _width(names)
        return np.concatenate([*parts, np.arange(first, len(self.owners))])

    def encode(self, batch: Batch) -> tuple[Points, Bools]:
        """The points, and which of each record's text features have a value never seen."""
        numbers, terms = numbers_of(batch, self.vocabularies, self.unit_spans, self.whitenings)
        count, width = numbers.shape
        gaps = np.isnan(numbers)
        if gaps.any():
            numbers = np.where(gaps, self.centre, numbers)
        standard = np.zeros((count, len(self.owners)))
        np.clip((numbers - self.centre) / self.scale, -_FARTHEST, _FARTHEST, out=standard[:, :width])
        standard[:, width : width + len(self.flagged)] = gaps[:, self.flagged]
        unseen = np.zeros((count, len(self.categories)), bool)
        for at, columns in enumerate(self._columns):
            hot = np.fromiter(map(columns.get, batch.texts[:, at].tolist(), repeat(-1)), np.intp, count)
            standard[np.arange(count), hot] = 1
            unseen[:, at] = hot < 0
        if self.categories:  # puts an unseen value as far from every known one as they are from each other
            standard[:, -1] = unseen.sum(axis=1) ** (1 if self.distance == "gower" else 0.5)
        native = standard
        if self.distance == "gower":
            reach = _FARTHEST * self.scale
            native = np.column_stack([numbers.clip(self.centre - reach, self.centre + reach), standard[:, width:]])
        return Points(standard, native, terms), unseen & batch.texts[:, : len(self.categories)].astype(bool)

    def decode(self, point: Floats, schema: Schema) -> dict[str, Value]:
        """A row's features again. Vectors, free text, numbers scaled to length 1 and rare categories are left out."""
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

    def _weighted(self, batch: Batch, labels: Ints, seed: int) -> "Encoder":
        """With each vector counting for as much as it knows of the labels."""
        scale = self.scale.copy()
        weights = span_weights(self.encode(batch)[0].standard, self.unit_spans, labels, seed)
        for (start, stop), weight in zip(self.unit_spans, weights, strict=True):
            scale[start:stop] /= weight
        return replace(self, scale=scale)

    @cached_property
    def _columns(self) -> list[dict[str | None, int]]:
        first, tables = len(self.centre) + len(self.flagged), []
        for names in self.categories:
            tables.append({name: first + min(rank, _OWN_COLUMNS) for rank, name in enumerate(names)})
            first += _width(names)
        return tables


def widest_encoding(batch: Batch, schema: Schema) -> int:
    """About how many columns records like these take."""
    categories = sum(_width(set(column)) for column in batch.texts.T[: len(schema.texts)].tolist())
    return int(batch.numbers.shape[1]) + categories + (DIRECTIONS + 1) * len(schema.free_texts) + 1


def _width(categories: Sized) -> int:
    return min(len(categories), _OWN_COLUMNS + 1)
