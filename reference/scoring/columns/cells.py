"""Every feature as one number for each record, so that one watch serves numbers, categories, text and embeddings."""

import zlib

import numpy as np

from reference.core.arrays import Floats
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
