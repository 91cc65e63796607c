import numpy as np
import pytest
from scipy.stats import entropy

from reference import InputError
from reference.core.options import Options
from reference.data.tables.files import read_table
from reference.data.tables.table import as_table
from reference.reports.study import Subject, blobs, run_study

GOWER = Options(distance="gower")


def noise(rows):
    random = np.random.default_rng(0)
    return as_table({"a": random.normal(size=rows), "b": random.normal(size=rows), "label": np.arange(rows) % 2})


def test_leave_one_out_refits_even_the_scaling_without_the_row():
    table = noise(20)
    study = run_study(Subject.of("noise", table, GOWER, None), GOWER)
    X, y = np.column_stack([table.columns["a"], table.columns["b"]]), table.columns["label"]
    for row in range(20):
        rest, labels = np.delete(X, row, 0), np.delete(y, row)
        distances = (abs(rest - X[row]) / np.ptp(rest, axis=0)).mean(axis=1)
        nearer, farther = sorted(distances[labels == code].min() for code in (0, 1))
        assert study.adjusted["n2"][row] == pytest.approx(nearer / farther)
        assert study.adjusted["kdn"][row] == pytest.approx(entropy(np.bincount(labels[distances.argsort()[:10]])))


def test_leave_one_out_agrees_with_an_independent_implementation(test_data):
    subject = Subject.of("hospital2", read_table(test_data / "data" / "hospital2.csv"), GOWER, None)
    found = list(run_study(subject, GOWER).summary()["adjusted_spearman"].values())
    assert found[:3] == pytest.approx([0.56, 0.48, 0.54], abs=0.05)
    assert found[3:] == pytest.approx([0.25, 0.51, 0.79], abs=0.1)


def test_meta_models_do_not_see_the_rows_that_they_estimate():
    options = Options(meta_models=True)
    summary = run_study(Subject.of("noise", noise(200), options, 2), options).summary()
    assert abs(summary["meta_spearman"]["n2"]) < 0.4, "a forest that saw the rows would reach 0.9"


def test_parallel_folds_give_the_same_results():
    subject = Subject.of("blobs", blobs(), GOWER, 4)
    assert run_study(subject, GOWER, jobs=2).summary() == run_study(subject, GOWER).summary()


def test_a_constant_measure_has_no_correlation():
    table = as_table({"a": np.r_[0:15, 100:115], "label": np.repeat([0, 1], 15)})
    assert run_study(Subject.of("apart", table, GOWER, 3), GOWER).summary()["adjusted_spearman"]["dcp"] is None


def test_leave_one_out_on_a_large_table_is_refused_with_the_way_out():
    with pytest.raises(InputError, match="--folds"):
        Subject.of("large", noise(2_001), GOWER, None)
