"""The compiled loops of the neighbour search.

A float32 product gives squared distances only roughly, because |q|² + |r|² − 2 q·r cancels. So it serves to
shortlist. While a tile of scores is still in cache, each run of rows is folded into `LANES` lanes (row i goes to lane
i mod LANES), and a lane keeps its two least scores. That has no branches, so it vectorises. Then every row within
rounding error of mattering is measured directly, in float64.

Scores are handled as int32: non-negative floats sort like their bits, and the low bits can carry the row's step.
"""

import numpy as np

from reference.arrays import Floats, Ints, compiled

LANES = 64
RUN_ROWS = 4096
_STEP_BITS = RUN_ROWS // LANES - 1
_EMPTY = 0x7E000000  # as a float, larger than any score


@compiled
def _key(bits: int, step: int) -> np.int32:
    return np.int32((bits & ~_STEP_BITS) | step)


@compiled
def fold_scores(scores: Ints, first_row: int, edges: Ints, own: Ints, minima: Ints) -> None:
    width = scores.shape[1]
    for q in range(len(scores)):
        if 0 <= own[q] - first_row < width:
            scores[q, own[q] - first_row] = _EMPTY
        for run in range(len(edges) - 1):
            start, stop = edges[run] - first_row, edges[run + 1] - first_row
            if not 0 <= start < width:
                continue
            lanes = minima[q, run].reshape(2 * LANES)
            for lane in range(2 * LANES):
                lanes[lane] = _EMPTY
            step = 0
            while start + 4 * LANES <= stop:
                at = np.uint64(start)
                for lane in range(LANES):
                    first, second = lanes[lane], lanes[lane + LANES]
                    for ahead in range(4):
                        key = _key(scores[q, at + np.uint64(ahead * LANES + lane)], step + ahead)
                        first, second = min(first, key), min(second, max(first, key))
                    lanes[lane], lanes[lane + LANES] = first, second
                start, step = start + 4 * LANES, step + 4
            while start < stop:
                for lane in range(min(LANES, stop - start)):
                    first, key = lanes[lane], _key(scores[q, np.uint64(start + lane)], step)
                    lanes[lane], lanes[lane + LANES] = min(first, key), min(lanes[lane + LANES], max(first, key))
                start, step = start + LANES, step + 1


@compiled
def _kth_least(keys: Ints, k: int) -> int:
    """By counting, which has no branches to mispredict."""
    kth = 0
    for i in range(len(keys)):
        below = np.int32(0)
        for j in range(len(keys)):
            below = np.int32(below + np.int32(keys[j] < keys[i]))
        kth = max(kth, keys[i] if below < k else 0)
    return kth


@compiled
def _offer(row: int, distance: float, query: int, rows: Ints, distances: Floats) -> None:
    """Insert into the query's sorted list, if it belongs there."""
    at = rows.shape[1]
    while at > 0 and (
        distance < distances[query, at - 1] or (distance == distances[query, at - 1] and row < rows[query, at - 1])
    ):
        if at < rows.shape[1]:
            rows[query, at], distances[query, at] = rows[query, at - 1], distances[query, at - 1]
        at -= 1
    if at < rows.shape[1]:
        rows[query, at], distances[query, at] = row, distance


@compiled
def measure_shortlist(
    minima: Ints,
    edges: Ints,
    run_classes: Ints,
    queries: Floats,
    norms: Floats,
    own: Ints,
    points: Floats,
    origin: Ints,
    rows: Ints,
    distances: Floats,
    class_rows: Ints,
    class_distances: Floats,
) -> None:
    width = points.shape[1]
    # A score is off by at most γ(2|q|² + 2|r|²) ≤ γ(6|q|² + 4|q − r|²), for γ = (width + 3) · 2⁻²⁴.
    # Twice that covers both the row that sets a bound and the row that is held against it.
    rounding = 13 * (width + 3) * 2.0**-24
    overall = np.empty(LANES, np.int32)
    run_least = np.empty(len(run_classes), np.int32)
    class_least = np.empty(class_rows.shape[1], np.int32)
    shortlist = np.empty(LANES, np.int64)
    for q in range(len(queries)):
        for lane in range(LANES):
            overall[lane] = _EMPTY
        for c in run_classes:
            class_least[c] = _EMPTY
        for run, c in enumerate(run_classes):
            least = np.int32(_EMPTY)
            for lane in range(LANES):
                overall[lane] = min(overall[lane], minima[q, run, 0, lane])
                least = min(least, minima[q, run, 0, lane])
            run_least[run], class_least[c] = least, min(class_least[c], least)
        kth = _kth_least(overall, rows.shape[1])  # k different rows are this near, or nearer
        for run, c in enumerate(run_classes):
            score = np.int32(max(kth, class_least[c]) | _STEP_BITS).view(np.float32)
            bound = np.float32(score + rounding * (norms[q] + score)).view(np.int32) | _STEP_BITS
            if run_least[run] > bound:
                continue
            listed = 0
            for lane in range(min(LANES, edges[run + 1] - edges[run])):
                shortlist[listed] = lane
                listed += minima[q, run, 0, lane] <= bound
            for entry in range(listed):
                lane = shortlist[entry]
                at, stop = edges[run] + lane, edges[run + 1]
                if minima[q, run, 1, lane] > bound:  # only the lane's best row can matter
                    at += (minima[q, run, 0, lane] & _STEP_BITS) * LANES
                    stop = at + 1
                for point in range(at, stop, LANES):
                    distance = 0.0
                    for j in range(width):
                        distance += (np.float64(queries[q, j]) - np.float64(points[np.uint64(point), j])) ** 2
                    if point == own[q]:
                        continue
                    row, nearest = origin[point], class_distances[q, c]
                    if distance <= distances[q, -1]:
                        _offer(row, distance, q, rows, distances)
                    if distance < nearest or (distance == nearest and row < class_rows[q, c]):
                        class_rows[q, c], class_distances[q, c] = row, distance


@compiled
def scan_gower(
    queries: Floats,
    points: Floats,
    weights: Floats,
    origin: Ints,
    starts: Ints,
    own: Ints,
    rows: Ints,
    distances: Floats,
    class_rows: Ints,
    class_distances: Floats,
) -> None:
    """No product gives this distance, so every pair is measured, a cache-sized stretch of rows at a time."""
    for c in range(len(starts) - 1):
        for start in range(starts[c], starts[c + 1], 256):
            for q in range(len(queries)):
                for point in range(start, min(start + 256, starts[c + 1])):
                    distance = 0.0
                    for j in range(len(weights)):
                        distance += weights[j] * abs(queries[q, j] - points[np.uint64(point), j])
                    if point == own[q]:
                        continue
                    if distance <= distances[q, -1]:
                        _offer(origin[point], distance, q, rows, distances)
                    if distance < class_distances[q, c]:
                        class_rows[q, c], class_distances[q, c] = origin[point], distance
