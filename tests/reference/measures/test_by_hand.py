"""The eight measures on a line, where each value can be worked out on paper."""

from math import exp, log

import numpy as np
import pytest

from reference.measures.encoding.encoder import Points
from reference.measures.evidence import Measures
from reference.measures.margin import Svm, squared_hinge


def evidence(positions, labels, queries, *, pruning=0.001, own_rows=None):
    points, asked = (np.array(values, float)[:, None] for values in (positions, queries))
    fitted = Measures.fit(
        Points(points, points), np.array(labels), max(labels) + 1, gower_weights=None, pruning=pruning, seed=0
    )
    return fitted.evidence(Points(asked, asked), own_rows)


def entropy(*shares):
    return -sum(share * log(share) for share in shares)


def test_kdn_counts_the_ten_nearest_rows():
    found = evidence(range(20), [0] * 7 + [1] * 13, [0, 19])
    assert found.adjusted()["kdn"] == pytest.approx([entropy(0.7, 0.3), 0])
    assert found.labeled(np.array([0, 0]))["kdn"] == pytest.approx([0.3, 1])


def test_a_row_is_not_its_own_neighbour():
    found = evidence(range(20), [0] * 7 + [1] * 13, [0], own_rows=np.array([0])).labeled(np.array([0]))
    assert found["kdn"] == pytest.approx([0.4])
    assert found["n2"] == pytest.approx([1 / (1 + 7)])


def test_n2_compares_the_nearest_row_with_the_nearest_of_another_class():
    found = evidence([0, 1, 6, 20], [0, 0, 1, 2], [2, 3.5, 20])
    assert found.adjusted()["n2"] == pytest.approx([1 / 4, 1, 0])
    assert found.labeled(np.array([2, 0, 2]))["n2"] == pytest.approx([18 / 19, 0.5, 0])


def test_a_record_on_rows_of_two_classes_is_the_hardest():
    found = evidence([0] * 20 + [5], [0] * 19 + [1, 1], [0])
    assert found.adjusted()["n2"] == [1]
    assert found.labeled(np.array([0]))["n2"] == [1]


def test_cld_is_half_of_what_the_likeliest_class_lacks_in_its_lead():
    # Means 0 and 4, each with variance 1, and a floor of a thousandth of the overall variance, 5.
    found = evidence([-1, 1, 3, 5], [0, 0, 1, 1], [2, 1.5])
    second = 1 / (1 + exp((2.5**2 - 1.5**2) / (2 * 1.005)))
    assert found.adjusted()["cld"] == pytest.approx([0.5, second])
    assert found.labeled(np.array([1, 1]))["cld"] == pytest.approx([0.5, 1 - second])


def test_tree_measures_follow_the_pruned_and_the_full_tree():
    # Cuts at 7.5, then 13.5, then 14.5. The last two gain (8/16) · (14/64) / 2 = 0.055 a leaf.
    labels, queries = [0] * 8 + [1] * 6 + [0, 1], [3, 9, 14]
    pruned = evidence(range(16), labels, queries, pruning=0.06)
    assert pruned.adjusted()["dcp"] == pytest.approx([0, entropy(1 / 8, 7 / 8), entropy(1 / 8, 7 / 8)])
    assert pruned.labeled(np.array([1, 1, 0]))["dcp"] == pytest.approx([1, 1 / 8, 7 / 8])
    assert pruned.adjusted()["td_pruned"] == pytest.approx([1, 1, 1])
    assert pruned.adjusted()["td_unpruned"] == pytest.approx([1 / 3, 2 / 3, 1])
    whole = evidence(range(16), labels, queries, pruning=0.05).adjusted()
    assert whole["dcp"] == pytest.approx([0, 0, 0])
    assert whole["td_pruned"] == pytest.approx([1 / 3, 2 / 3, 1])


def test_a_tree_with_only_a_root_has_depth_zero():
    found = evidence([1, 1, 1, 1], [0, 1, 0, 1], [1]).adjusted()
    assert (found["td_pruned"], found["td_unpruned"], found["dcp"]) == (0, 0, pytest.approx(log(2)))


def test_the_linear_svm_of_two_points():
    # w²/2 + 2c(1 − w)² is least at w = 4c / (1 + 4c).
    weights, intercepts = squared_hinge(np.array([[-1.0], [1.0]]), np.array([0, 1]), 2, c=1)
    assert weights[0] == pytest.approx([-0.8, 0.8], abs=1e-3)
    assert intercepts == pytest.approx([0, 0], abs=1e-3)


def test_svm_margin_is_absolute_and_zero_on_the_border():
    # With γ = 1, each point lies d from the border in the kernel's space, and its margin is 4cd² / (1 + 4cd²).
    found, squared = evidence([-1, 1], [0, 1], [-1, 0, 1]), (1 - exp(-4)) / 2
    margin = 40 * squared / (1 + 40 * squared)
    assert found.adjusted()["svm_margin"] == pytest.approx([margin, 0, margin], abs=1e-3)
    assert found.labeled(np.array([1, 1, 1]))["svm_margin"] == pytest.approx([-margin, 0, margin], abs=1e-3)


def test_a_class_without_rows_never_wins_the_svm():
    svm = Svm.fit(np.array([[-1.0], [-0.9], [0.9], [1.0]]), np.array([0, 0, 2, 2]), 3, 0)
    assert 1 not in svm.decisions(np.linspace(-9, 9, 50)[:, None]).argmax(axis=1)


def test_rmd_is_the_distance_to_the_nearest_class_less_that_to_all_rows():
    # Each class has variance 1 and all rows have 5; a hundredth of 5 is added to both.
    found = evidence([-1, 1, 3, 5], [0, 0, 1, 1], [0, 2, 7]).adjusted()
    assert found["rmd"] == pytest.approx([0 - 4 / 5.05, 4 / 1.05 - 0, 9 / 1.05 - 25 / 5.05])
