"""Training weights that trust easy rows more than hard ones. The easiest row has weight 1."""

import numpy as np

from reference.core.arrays import Floats, Ints, squash


def margin_weights(margins: Floats) -> Floats:
    """exp(margin / 2) over its maximum, with the margin towards the row's own label.

    >>> margin_weights(np.array([2.0, 0.0, -2.0])).round(3)
    array([1.   , 0.368, 0.135])
    """
    weights: Floats = np.exp(0.5 * (margins - margins.max()))
    return weights


def rmd_weights(rmd: Floats) -> Floats:
    """The same of −rmd, squashed first: it spans hundreds, and exp(−rmd) would give one row all the weight.

    >>> rmd_weights(np.array([-3.0, 0.0, 3.0]))
    array([1.  , 0.5 , 0.25])
    """
    return margin_weights(-squash(rmd))


def without_hardest(weights: Floats, labels: Ints, share: float) -> Floats:
    """Zero for the lightest share of each class. Taken over all rows, the share could be a whole rare class.

    >>> without_hardest(np.array([1.0, 0.8, 0.3, 0.2]), np.array([0, 0, 1, 1]), 0.5)
    array([1. , 0. , 0.3, 0. ])
    """
    kept = weights.copy()
    for code in np.unique(labels):
        members = np.flatnonzero(labels == code)
        kept[members[np.argsort(weights[members], kind="stable")[: int(share * len(members) + 1e-9)]]] = 0
    return kept
