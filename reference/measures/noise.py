"""Which labels are probably wrong."""

import numpy as np

from reference.core.arrays import Bools, Floats, Ints, of_class
from reference.measures.neighbours import K, class_shares, own_distance_share
from reference.measures.search.exact import ExactSearch

_NOISE_ABOVE = 0.75  # for example no neighbour agrees, and another class is nearer than the row's own


def suspicion(kdn: Floats, n2: Floats) -> Floats:
    """From the labeled measures. Higher is more likely mislabeled."""
    return (kdn + n2) / 2


def suspected_noise(points: Floats, labels: Ints, classes: int, gower_weights: Floats | None) -> Bools:
    """Rows to drop. A class that would lose half of its rows is rare rather than mislabeled, and keeps them all."""
    nearest = ExactSearch.fit(points, labels, classes, gower_weights).search(points, K, np.arange(len(labels)))
    kdn = 1 - of_class(class_shares(labels[nearest.rows], classes), labels)
    noisy = suspicion(kdn, own_distance_share(nearest.class_distances, labels)) > _NOISE_ABOVE
    spared = 2 * np.bincount(labels, noisy, classes) >= np.bincount(labels, minlength=classes)
    dropped: Bools = noisy & ~spared[labels]
    return dropped
