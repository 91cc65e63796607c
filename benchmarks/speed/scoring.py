"""The whole scorer against the bare product, and against other ways to find only the neighbours."""

import time
from collections.abc import Callable

import faiss
import numpy as np
from sklearn.neighbors import KDTree, NearestNeighbors

from benchmarks.speed.world import Fitted
from reference.data.roles import batch_of
from reference.measures.neighbours import K
from reference.scoring.columns.suspicion import Stream, suspect
from reference.scoring.scorer import CHUNK
from reference.tables.table import as_table

ROUNDS = 7
_TILES = ((CHUNK, None), (256, None), (256, 4096), (512, 2048), (CHUNK, 256))  # records × rows; None is all rows


def rates(fit: Fitted, *, peers: bool = True) -> dict[str, float]:
    """Records a second on one core: each contender's best round. They take turns, so that noise hits all alike."""
    snapshot, index = fit.snapshot, fit.snapshot.scorer.assessor.measures.index
    batch = batch_of(as_table(fit.world.draw(CHUNK, 1)), snapshot.manifest.inputs)
    points, queries = index.points, snapshot.scorer.encoder.encode(batch)[0].standard.astype(np.float32)
    contenders = {f"product {tile}": (_product(queries, points, *tile), CHUNK) for tile in _TILES}
    contenders["scorer"] = lambda: snapshot.judge(batch, batch.valid), CHUNK
    if peers:
        flat = faiss.IndexFlatL2(points.shape[1])
        flat.add(points)
        brute = NearestNeighbors(n_neighbors=K, algorithm="brute").fit(points)
        trees = [KDTree(members) for members in np.split(points, index.starts[1:-1])]
        contenders["faiss"] = lambda: flat.search(queries, K), CHUNK
        contenders["scikit-learn"] = lambda: brute.kneighbors(queries), CHUNK
        contenders["KD-tree"] = lambda: [tree.query(queries[:32], 1) for tree in trees], 32
    best = dict.fromkeys(contenders, 0.0)
    for _ in range(ROUNDS):
        for name, (work, records) in contenders.items():
            started = time.perf_counter()
            work()
            best[name] = max(best[name], records / (time.perf_counter() - started))
    floor = max(best.pop(name) for name in list(best) if name.startswith("product"))
    return {"product": floor} | best


def watch_rate(fit: Fitted) -> float:
    """Records a second that the column watch alone gets through, while nothing is broken."""
    snapshot, schema = fit.snapshot, fit.snapshot.manifest.inputs
    batches = [batch_of(as_table(fit.world.draw(CHUNK, seed)), schema) for seed in range(1, 11)]
    stream, best = Stream(None, snapshot.column_watch(), np.zeros(CHUNK)), 0.0
    for _ in range(ROUNDS):
        started = time.perf_counter()
        found = [suspect(batch, schema, snapshot.columns, stream) for batch in batches]
        best = max(best, len(batches) * CHUNK / (time.perf_counter() - started))
        assert not any(found)
    return best


def _product(queries: np.ndarray, points: np.ndarray, records: int, rows: int | None) -> Callable[[], None]:
    rows = rows or len(points)
    output = np.zeros(records * rows, np.float32)

    def multiply() -> None:
        for first in range(0, len(queries), records):
            for start in range(0, len(points), rows):
                tile = points[start : start + rows]
                np.matmul(
                    queries[first : first + records], tile.T, out=output[: records * len(tile)].reshape(records, -1)
                )

    return multiply
