"""The numeric part of a record: its numbers, its embeddings, and a vector for each free text, side by side."""

from itertools import zip_longest

import numpy as np

from reference.core.arrays import Floats, Ints
from reference.core.errors import InputError
from reference.core.options import Distance
from reference.data.batch import Batch
from reference.measures.encoding.embeddings import Whitening
from reference.measures.encoding.vocabulary import Terms, Vocabulary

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
