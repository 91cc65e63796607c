"""A million training rows of an embedding, and the search by cells against faiss's own approximate ones."""

from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import softmax

from benchmarks.speed.scoring import BATCH, best_rates
from benchmarks.speed.world import Fitted, World, measured_fit
from reference.core.arrays import unit_length
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of
from reference.measures.neighbours import K
from reference.measures.search.base import Nearest
from reference.measures.search.cells import CellSearch
from reference.measures.search.exact import ExactSearch

MILLION, REFERENCE_ROWS = World(1_000_000, 384, 20), 5_000
_PART, _INNER = 20_000, 24
_TRAINING_SEEDS = range(10, 10 + MILLION.rows // _PART)


def embedded(count: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vectors, labels and a model's probabilities. Like real ones, the vectors vary mostly in a few directions."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    centres, spread = fixed.normal(size=(MILLION.classes, _INNER)) * 0.8, fixed.normal(size=(_INNER, MILLION.features))
    labels = rng.integers(MILLION.classes, size=count)
    inner, believed = centres[labels] + rng.normal(size=(count, _INNER)), centres + fixed.normal(0, 0.3, centres.shape)
    vectors = unit_length(inner @ spread + 2 * rng.standard_normal((count, MILLION.features), np.float32))
    return vectors.astype(np.float32), labels, softmax(inner @ believed.T - (believed**2).sum(axis=1) / 2, axis=1)


def _table(count: int, seed: int, *, outputs: bool = True) -> pa.Table:
    vectors, labels, shares = embedded(count, seed)
    columns = {"vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), MILLION.features), "label": labels}
    return pa.table(columns | {f"proba_{at}": own for at, own in enumerate(shares.T) if outputs})


def fitted_on_a_million(folder: Path) -> Fitted:
    (home := folder / "million").mkdir(parents=True, exist_ok=True)
    if not (home / "reference.parquet").exists():
        schema = _table(1, 0, outputs=False).schema
        with pq.ParquetWriter(home / "training.parquet", schema, compression="none", use_dictionary=False) as writer:
            for seed in _TRAINING_SEEDS:
                writer.write_table(_table(_PART, seed, outputs=False))
        pq.write_table(_table(REFERENCE_ROWS, 0), home / "reference.parquet")
    return measured_fit(MILLION, home / "reference.parquet", "--training", home / "training.parquet")


def rates(fit: Fitted) -> dict[str, float]:
    """The scorer has sampled the training rows. The two searches hold them all."""
    points, labels, _ = map(np.concatenate, zip(*(embedded(_PART, seed) for seed in _TRAINING_SEEDS), strict=True))
    flat, cells = faiss.IndexFlatL2(MILLION.features), CellSearch.fit(points, labels, MILLION.classes, seed=0)
    flat.add(points)
    queries, batch = embedded(BATCH, 1)[0], batch_of(as_table(_table(BATCH, 1)), fit.snapshot.manifest.inputs)
    contenders = {
        "scorer": (lambda: fit.snapshot.judge(batch, batch.valid), BATCH),
        "search by cells": (lambda: cells.search(queries, K), BATCH),
        "faiss flat": (lambda: flat.search(queries, K), BATCH),
    }
    return best_rates(contenders, rounds=2)


def searches(rows: int = 26_000) -> dict[str, dict[str, float]]:
    """At the most rows of this width that are fitted. Both inverted files have and search as many cells."""
    (points, labels, _), queries = embedded(rows, 2), embedded(BATCH, 1)[0]
    cells = CellSearch.fit(points, labels, MILLION.classes, seed=0)
    true = ExactSearch.fit(points, labels, MILLION.classes).search(queries, K)
    inverted = faiss.index_factory(MILLION.features, f"IVF{len(cells.centres)},Flat")
    graph = faiss.index_factory(MILLION.features, "HNSW32")
    inverted.nprobe, graph.hnsw.efSearch = cells.searched // len(cells.centres), 64
    for index in (inverted, graph):
        index.train(points)
        index.add(points)
    ways = {
        "search by cells": lambda: cells.search(queries, K).rows,
        "faiss inverted file": lambda: inverted.search(queries, K)[1],
        "faiss HNSW": lambda: graph.search(queries, K)[1],
    }
    speeds, enemies = best_rates({name: (way, BATCH) for name, way in ways.items()}), _nearest_enemies(true)
    found = {name: way() for name, way in ways.items()}
    offered = found | {"search by cells": cells.search(queries, K).class_rows}
    return {
        name: {
            "records a second": speeds[name],
            "true neighbours found": (found[name][:, :, None] == true.rows[:, None]).any(axis=1).mean(),
            "nearest of another class found": (offered[name] == enemies[:, None]).any(axis=1).mean(),
        }
        for name in ways
    }


def _nearest_enemies(true: Nearest) -> np.ndarray:
    return np.take_along_axis(true.class_rows, np.argsort(true.class_distances, axis=1)[:, 1:2], 1)[:, 0]
