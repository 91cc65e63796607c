import numpy as np
import pytest

from reference.measures.forest import MOST_PLAIN_CLASSES, as_float32, grow

CLASSES = 2 * MOST_PLAIN_CLASSES


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    labels = rng.integers(CLASSES, size=4_000)
    return as_float32(2.5 * rng.normal(size=(CLASSES, 8))[labels] + rng.normal(size=(4_000, 8))), labels


def test_with_many_classes_the_quick_tree_is_about_as_accurate_as_the_exact_one(rows):
    points, labels = rows
    trees = (grow(points[:3_000], labels[:3_000], exact=exact, random_state=0) for exact in (True, False))
    exact, quick = ((votes[tree.apply(points[3_000:])] == labels[3_000:]).mean() for tree, votes in trees)
    assert quick > 0.9 * exact > 0.3


def test_a_leaf_votes_for_its_most_frequent_class(rows):
    points, labels = rows
    tree, votes = grow(points, labels, exact=False, max_depth=5, random_state=0)
    leaves = tree.apply(points)
    for leaf in np.unique(leaves):
        assert votes[leaf] == np.bincount(labels[leaves == leaf]).argmax()
