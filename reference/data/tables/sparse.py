"""A sparse matrix as a dense one, or as one embedding if it is too wide for that."""

from typing import Any

import numpy as np

from reference.core import limits
from reference.core.arrays import Cells

HASHED_WIDTH = 512


def densified(matrix: Any, name: str) -> Cells | dict[str, Cells]:
    """Past the limit on features, each column is added to one of 512, with a sign, both chosen by its place.

    That keeps distances about as they were (Weinberger et al., 2009), and has nothing to fit or to store.

    >>> from scipy.sparse import eye
    >>> {name: vectors.shape for name, vectors in densified(eye(3, 50_000), "X").items()}
    {'50000 columns, hashed': (3, 512)}
    """
    from scipy.sparse import csr_array

    rows, width = matrix.shape
    limits.check_rows(name, rows, width if width <= limits.MAX_FEATURES else HASHED_WIDTH)
    if width <= limits.MAX_FEATURES:
        return np.asarray(matrix.toarray())
    entries = matrix.tocoo()
    hashes = entries.col.astype(np.uint64) + np.uint64(1)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):  # snapshots depend on these
        hashes *= np.uint64(factor)
        hashes ^= hashes >> np.uint64(32)
    signed = np.where(hashes & np.uint64(HASHED_WIDTH), -1.0, 1.0) * entries.data
    places = (hashes % np.uint64(HASHED_WIDTH)).astype(np.intp)
    # The width is in the name, so that a matrix from another vocabulary is refused.
    return {f"{width} columns, hashed": csr_array((signed, (entries.row, places)), (rows, HASHED_WIDTH)).toarray()}
