"""kdn and n2: how mixed a record's nearest rows are, and how near another class is."""

import numpy as np

from reference.core.arrays import Floats, Ints, best_other, of_class

K = 10


def class_shares(neighbour_labels: Ints, classes: int, weights: Floats | None = None) -> Floats:
    """The share of each class among each record's neighbours. `weights`, if given, sum to 1 for each record.

    >>> class_shares(np.array([[0, 0, 0, 2]]), 3)
    array([[0.75, 0.  , 0.25]])
    """
    count, k = neighbour_labels.shape
    cells = (neighbour_labels + classes * np.arange(count)[:, None]).ravel()
    sums = np.bincount(cells, None if weights is None else weights.ravel(), minlength=count * classes)
    return sums.reshape(count, classes) / (k if weights is None else 1)


def nearest_enemy_ratio(class_distances: Floats) -> Floats:
    """Distance to the nearest class over distance to the second nearest; 1 on the border, and at 0/0.

    >>> nearest_enemy_ratio(np.array([[1.0, 4.0], [2.0, 2.0], [0.0, 0.0]]))
    array([0.25, 1.  , 1.  ])
    """
    nearest = class_distances.argmin(axis=1)
    return _ratio(of_class(class_distances, nearest), -best_other(-class_distances, nearest))


def own_distance_share(class_distances: Floats, classes: Ints) -> Floats:
    """a / (a + b), with a the distance to the record's own class and b to any other; 1 at 0/0.

    >>> own_distance_share(np.array([[1.0, 4.0], [1.0, 4.0]]), np.array([0, 1]))
    array([0.2, 0.8])
    """
    own = of_class(class_distances, classes)
    return _ratio(own, own - best_other(-class_distances, classes))


def _ratio(part: Floats, whole: Floats) -> Floats:
    ratio: Floats = np.divide(part, whole, out=np.ones(len(part)), where=whole > 0)
    return ratio
