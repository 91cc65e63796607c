import numpy as np
from sklearn.datasets import make_blobs

import reference
from reference.measures.noise import suspected_noise


def noisy_blobs():
    X, y = make_blobs(600, centers=[[0, 0], [10, 0]], random_state=0)
    y[:24] = 1 - y[:24]
    return X, y


def test_flipped_labels_are_suspected_and_the_others_are_not():
    suspected = suspected_noise(*noisy_blobs(), 2, None)
    assert suspected[:24].mean() > 0.8
    assert suspected[24:].mean() < 0.01


def test_a_scattered_rare_class_is_not_taken_for_noise():
    X, y = noisy_blobs()
    y[100:104] = 2
    assert not suspected_noise(X, y, 3, None)[100:104].any()


def test_dropping_noise_thins_the_fitted_rows_and_leaves_the_calibration_rows():
    whole, cleaned = (reference.fit(*noisy_blobs(), max_error=0.15, drop_noise=drop) for drop in (False, True))
    dropped = set(whole.scorer.row_names) - set(cleaned.scorer.row_names)
    assert np.mean([int(name.removeprefix(b"row:")) <= 24 for name in dropped]) > 0.8
    assert cleaned.manifest.certificate.calibration_rows == whole.manifest.certificate.calibration_rows
    assert cleaned.manifest.certificate.accepted.errors > 0, "mislabeled calibration rows must still count as errors"
