"""Labels of an older version and a canary, drawn at random, and the results that someone who keeps looking sees."""

import numpy as np

from reference.core import objects
from reference.stats import ModelVersion, Sample, compare_versions

VERSIONS = [ModelVersion("v1", 0, 1), ModelVersion("v2", 86_400, 1)]


def answers(seed, labels, errors, share=None, a_day=200):
    """`share` is the canary's part of the traffic. Without one it is a shadow, and each label is of both.

    Some days are three times as hard as others. A shadow errs on half of the records that the older one errs on.
    """
    rng = np.random.default_rng(seed)
    times = np.sort(rng.uniform(0, labels / a_day * 86_400, labels))
    hardness = rng.uniform(0.5, 1.5, labels)[(times // 86_400).astype(int)]
    ids, labeled_at = rng.permutation(labels), times + rng.exponential(7_200, labels)
    draws = rng.random((2, labels))
    if share is None:
        draws[1] = np.where(rng.random(labels) < 0.5, draws[0], draws[1])
        wrong = (draws < np.outer(errors, hardness)).ravel()
        versions = np.repeat(objects(["v1", "v2"]), labels)
        return labeled(np.tile(ids, 2), versions, np.tile(times, 2), np.tile(labeled_at, 2), wrong)
    is_new = 1 * (draws[1] < share)
    return labeled(ids, objects(["v1", "v2"])[is_new], times, labeled_at, draws[0] < np.take(errors, is_new) * hardness)


def labeled(records, versions, times, labeled_at, wrong):
    return Sample.of(
        np.ones(len(wrong), bool), wrong, record=records, version=versions, time=times, labeled_at=labeled_at
    )


def looks(found, count):
    """The comparison at `count` moments, as the labels come in."""
    for until in np.quantile(found.labeled_at, np.arange(1, count + 1) / count):
        yield compare_versions(VERSIONS, found.take(found.labeled_at <= until))[0]
