"""Rows that are nearly copies, such as one customer's, which a certificate must not take for independent trials.

Some rows are a *clump* if a gap sets them apart that chance would hardly leave, and they lie much closer together than
rows do once each feature is shuffled. The second test keeps the cells of a table of a few categories from being clumps.
"""

from dataclasses import replace

import numpy as np

from reference.core.arrays import Floats, Ints
from reference.core.options import Options
from reference.core.schema import Schema
from reference.data.rows import Rows
from reference.data.splits import own_keys
from reference.measures.encoding.encoder import Encoder

_LARGEST_CLUMP, _SEARCHED_TOGETHER = 64, 4_000
_SURPRISE = np.log(1e4)  # one over the chance of such a gap among evenly spread rows
_CLOSER = 0.5  # of the usual distance to the nearest row, in the shuffled table
_MOST_DIMENSIONS, _MOSTLY_CLUMPS = 10, 0.5


def with_clumps_as_groups(rows: Rows, schema: Schema, options: Options) -> Rows:
    """Unless the user has named the groups. A clump is named for its first row, so it keeps its side as it grows."""
    if options.group or not schema.features or len(rows) < 4:
        return rows
    encoder = Encoder.fit(rows.records, schema, options.distance, np.zeros(len(rows), np.intp), options.seed)
    points, first = encoder.encode(rows.records)[0].standard, np.arange(len(rows))
    for part in _parts(points):
        first[part] = part[_clumps(points[part], encoder.owners)]
    in_clump = np.bincount(first)[first] > 1
    return replace(rows, groups=np.where(in_clump, np.array(own_keys(rows), object)[first], rows.groups))


def _parts(points: Floats) -> list[Ints]:
    """A border between two cells of k-means hardly ever cuts a clump."""
    if len(points) <= 2 * _SEARCHED_TOGETHER:
        return [np.arange(len(points))]
    from sklearn.cluster import MiniBatchKMeans

    cell = MiniBatchKMeans(len(points) // _SEARCHED_TOGETHER, n_init=1, random_state=0).fit_predict(points)
    return [np.flatnonzero(cell == one) for one in np.flatnonzero(np.bincount(cell) >= 4)]


def _clumps(points: Floats, features: Ints) -> Ints:
    """For each row, the first of its clump."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    random, shuffled = np.random.default_rng(0), points.copy()
    for feature in np.unique(features):
        shuffled[:, features == feature] = random.permutation(points[:, features == feature])
    usual = float(np.median(_nearest(shuffled, 1)[0]))
    distances, others = _nearest(points, min(_LARGEST_CLUMP + 1, len(points) - 1))
    # Among rows spread evenly in m dimensions, (the j-th distance / the next) ** (m j) is uniform.
    logs, ranks = np.log(distances + 1e-3 * usual + 1e-30), np.arange(1, distances.shape[1])
    outer = float(np.median(logs[:, -1] - logs[:, len(ranks) // 2]))
    surprise = np.diff(logs) * ranks * np.clip(np.log(2) / max(outer, 1e-9), 1, _MOST_DIMENSIONS)
    is_member = (surprise.max(axis=1) > _SURPRISE) & (distances[:, 0] < _CLOSER * usual)
    rows, places = np.nonzero(is_member[:, None] & (ranks <= 1 + surprise.argmax(axis=1)[:, None]))
    links = coo_array((np.ones(len(rows)), (rows, others[rows, places])), (len(points),) * 2).tocsr()
    if is_member.mean() < _MOSTLY_CLUMPS:  # otherwise one row that sees the gap speaks for those that do not
        links = links.multiply(links.T)
    _, first, clump = np.unique(connected_components(links, directed=False)[1], True, True)
    return np.asarray(first[clump])


def _nearest(points: Floats, count: int) -> tuple[Floats, Ints]:
    from sklearn.neighbors import NearestNeighbors

    distances, others = NearestNeighbors(n_neighbors=count).fit(points.astype(float)).kneighbors()
    return distances.round(6), others
