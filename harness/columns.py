"""Columns of many shapes, and ways to break them, for the column watch alone. No snapshot is fitted."""

import numpy as np

from reference.core.arrays import chunks
from reference.core.schema import Feature, Schema
from reference.data.batch import Batch
from reference.scoring.columns.baseline import ColumnBaseline, cells_of
from reference.stream.columns.watch import ColumnWatch

JOBS = np.array(["nurse", "driver", "clerk", "cook", "pilot"], object)
SHAPES = {  # the first ten columns. Further ones repeat the numbers.
    "age": lambda rng, count: rng.integers(18, 90, count).astype(float),
    "amount": lambda rng, count: rng.lognormal(6, 1.2, count).round(2),
    "score": lambda rng, count: rng.normal(size=count),
    "visits": lambda rng, count: rng.poisson(3, count).astype(float),
    "flag": lambda rng, count: (rng.random(count) < 0.05).astype(float),
    "gappy": lambda rng, count: np.where(rng.random(count) < 0.1, np.nan, rng.standard_t(2, count)),
    "vector": lambda rng, count: rng.normal(size=(count, 8)),
    "job": lambda rng, count: rng.choice(JOBS, count, p=[0.4, 0.3, 0.2, 0.09, 0.01]),
    "town": lambda rng, count: rng.zipf(1.3, count).astype(str).astype(object),
    "note": lambda rng, count: np.array(
        [f"{n}" + " word" * (n % 17) for n in rng.integers(10**6, size=count).tolist()], object
    ),
}
NUMBERS = list(SHAPES)[:6]
FAULTS = {  # the columns, and their broken values
    "missing": (["score"], lambda rows: [rows["score"] * np.nan]),
    "zero": (["amount"], lambda rows: [rows["amount"] * 0]),
    "sentinel": (["age"], lambda rows: [rows["age"] * 0 - 999]),
    "stuck": (["score"], lambda rows: [rows["score"] * 0 + 0.731]),
    "× 100": (["amount"], lambda rows: [rows["amount"] * 100]),
    "÷ 100": (["age"], lambda rows: [rows["age"] / 100]),
    "offset": (["score"], lambda rows: [rows["score"] + 273.15]),
    "swapped": (["age", "amount"], lambda rows: [rows["amount"], rows["age"]]),
    "renamed": (["job"], lambda rows: [np.array([job.upper() for job in rows["job"]], object)]),
    "zero embedding": (["vector"], lambda rows: [rows["vector"] * 0]),
    "stuck text": (["note"], lambda rows: [np.full(len(rows["note"]), "Internal Server Error", object)]),
}


class World:
    """Its baseline is a reference of `rows` rows."""

    def __init__(self, columns=10, seed=0, rows=1000):
        self.rng, self._rows = np.random.default_rng(seed), rows
        self._shapes = SHAPES | {f"more{at}": SHAPES[NUMBERS[at % 6]] for at in range(columns - 10)}
        kinds = {"vector": "embedding", "job": "text", "town": "text", "note": "free_text"}
        features = [
            Feature(name=name, kind=kinds.get(name, "number"), width=8 if name == "vector" else 1)
            for name in self._shapes
        ]
        self.schema = Schema(features=features, positions=list(self._shapes), outputs="none")

    def draw(self, count):
        return {name: shape(self.rng, count) for name, shape in self._shapes.items()}

    def broken(self, count, kind, share):
        rows, (columns, change), hit = self.draw(count), FAULTS[kind], self.rng.random(count) < share
        for name, values in zip(columns, [values.copy() for values in change(rows)], strict=True):
            rows[name][hit] = values[hit]
        self.hit = hit
        return rows

    def batch(self, rows):
        numbers = np.column_stack([rows[name] for name in (*self.schema.numbers, "vector")])
        nothing, empty = np.full(len(numbers), None), np.empty((len(numbers), 0))
        texts = np.column_stack([rows[name] for name in ("job", "town", "note")])
        return Batch(numbers, texts, nothing, numbers[:, 0], numbers[:, 0], empty, empty, empty, nothing)

    def baseline(self):
        return ColumnBaseline.fit(
            self.batch(self.draw(self._rows)), np.ones(self._rows), self.schema, np.zeros(len(self._shapes), bool)
        )

    def watch(self):
        """Its `found` lists every change."""
        watch = ColumnWatch(self.baseline(), self.schema, lambda change: watch.found.append(change))
        watch.found = []
        return watch

    def feed(self, watch, rows):
        """A record's time is its place. Returns the chance that each value is broken."""
        cells = cells_of(self.batch(rows), self.schema)
        places = watch.seen + np.arange(cells.shape[1], dtype=float)
        found = watch.suspicion(cells, places, np.zeros(len(places), int), lambda *_: None)
        return np.zeros(cells.shape) if found is None else found.by_others


def false_faults(columns: int, records: int, seed: int) -> list[str]:
    world = World(columns, seed)
    watch = world.watch()
    for part in chunks(records, 5_000):
        world.feed(watch, world.draw(part.stop - part.start))
    return [fault.describe() for fault in watch.found]


def records_to_find(kind: str, share: float, seed: int, rows: int = 1_000, most: int = 10_000) -> float:
    """From the onset, until a fault names the right columns. Infinite if none does."""
    world, (columns, _) = World(10, seed, rows), FAULTS[kind]
    watch = world.watch()
    world.feed(watch, world.draw(3_000 + int(world.rng.integers(1_000))))
    for seen in range(50, most + 1, 50):
        world.feed(watch, world.broken(50, kind, share))
        if any(set(fault.features) == set(columns) for fault in watch.running):
            return seen
    return np.inf
