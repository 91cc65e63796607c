"""The whole scorer against the bare product, and against other ways to find only the neighbours."""

import time
from collections.abc import Callable

import faiss
import llvmlite.binding
import numpy as np
from sklearn.neighbors import KDTree, NearestNeighbors
from threadpoolctl import threadpool_info

from benchmarks.speed.world import Fitted
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of
from reference.measures.neighbours import K
from reference.scoring.columns.baseline import cells_of
from reference.stream.columns.watch import ColumnWatch

ROUNDS, BATCH = 15, 1_024
_TILES = ((BATCH, None), (256, None), (256, 4032), (128, 4032), (512, 2000), (BATCH, 256))  # records × rows, or all


def rates(fit: Fitted, *, peers: bool = True) -> dict[str, float]:
    """Records a second on one core: each contender's best round."""
    snapshot, measures = fit.snapshot, fit.snapshot.scorer.assessor.measures
    batch = batch_of(as_table(fit.world.draw(BATCH, 1)), snapshot.manifest.inputs)
    points, labels = measures.index.points, measures.labels[measures.index.rows]
    queries = snapshot.scorer.encoder.encode(batch)[0].standard.astype(np.float32)
    contenders = {f"product {tile}": (_product(queries, points, *tile), BATCH) for tile in _TILES}
    contenders["scorer"] = lambda: snapshot.judge(batch, batch.valid), BATCH
    if peers:
        flat = faiss.IndexFlatL2(points.shape[1])
        flat.add(points)
        brute = NearestNeighbors(n_neighbors=K, algorithm="brute").fit(points)
        trees = [KDTree(points[labels == code]) for code in np.unique(labels)]
        contenders["faiss"] = lambda: flat.search(queries, K), BATCH
        contenders["scikit-learn"] = lambda: brute.kneighbors(queries), BATCH
        contenders["KD-tree"] = lambda: [tree.query(queries[:32], 1) for tree in trees], 32
    best = best_rates(contenders)
    floor = max(best.pop(name) for name in list(best) if name.startswith("product"))
    return {"product": floor} | best


def best_rates(contenders: dict[str, tuple[Callable[[], object], int]], rounds: int = ROUNDS) -> dict[str, float]:
    """Each contender is some work, and the number of records in it. They take turns, so that noise hits all alike."""
    best = dict.fromkeys(contenders, 0.0)
    for _ in range(rounds):
        for name, (work, records) in contenders.items():
            started = time.perf_counter()
            work()
            best[name] = max(best[name], records / (time.perf_counter() - started))
    return best


def vector_instructions() -> str:
    blas = {own["architecture"] for own in threadpool_info() if "numpy" in own["filepath"]}
    host = llvmlite.binding.get_host_cpu_features()
    widest = next((name for name in ("avx512f", "avx2", "sse2", "sve", "neon") if host.get(name)), "unknown")
    return f"The compiled loops may use {widest}, and NumPy's OpenBLAS uses its {' and '.join(blas)} kernels."


def watch_rate(fit: Fitted) -> float:
    """Records a second that the column watch alone gets through, while nothing is broken."""
    snapshot, schema = fit.snapshot, fit.snapshot.manifest.inputs
    batches = [batch_of(as_table(fit.world.draw(BATCH, seed)), schema) for seed in range(1, 11)]
    watch, best = ColumnWatch(snapshot.columns, schema, print), 0.0
    times, partitions = np.zeros(BATCH), np.zeros(BATCH, int)
    for _ in range(ROUNDS):
        started = time.perf_counter()
        found = [watch.suspicion(cells_of(batch, schema), times, partitions, print) for batch in batches]
        best = max(best, len(batches) * BATCH / (time.perf_counter() - started))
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
