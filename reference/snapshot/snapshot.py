"""One immutable fit of a reference set."""

import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from reference.core.arrays import Bools, Cells, Floats, Ints, chunks
from reference.core.errors import InputError
from reference.core.files import own_folder, replacing
from reference.core.values import as_name, objects
from reference.data.batch import Batch
from reference.data.tables.outputs import with_outputs
from reference.data.tables.table import as_table
from reference.data.traffic import batch_of, outputs_in, versions_in
from reference.measures.encoding.encoder import Value
from reference.scoring import explanations
from reference.scoring.baseline import Baseline
from reference.scoring.columns.baseline import ColumnBaseline
from reference.scoring.columns.repair import Repair
from reference.scoring.decision import FAR, Bound
from reference.scoring.scorer import CHUNK, Scorer, Scores
from reference.scoring.verdicts import Verdicts
from reference.snapshot.codec import UnknownPart
from reference.snapshot.manifest import Manifest
from reference.snapshot.stored import ARRAYS, MANIFEST, Stored, shared_arrays, shared_part

ANOTHER_VERSION = "another_version"
_DECISIONS = objects(["accept", "review", "invalid"])


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """Made by `reference.fit` or `reference.load`. Its public parts are `manifest`, `score` and `save`.

    The other methods are the service's, which never reaches into the scorer.
    """

    manifest: Manifest
    scorer: Scorer
    baseline: Baseline
    stored: Stored
    columns: ColumnBaseline | None = None  # format 1 has none, and suspects no value

    def __repr__(self) -> str:
        return f"<Snapshot {self.manifest.id}: {self.manifest.rows} rows, judges the {self.manifest.judges}>"

    def score(
        self,
        X: Any,
        *,
        prediction: Any = None,
        probabilities: Any = None,
        classes: Sequence[Any] | None = None,
        confidence: Any = None,
        model_version: str | None = None,
    ) -> Verdicts:
        """Judge each row of `X`. The model's outputs are given as for `reference.fit`."""
        table = as_table(X, positions=self.manifest.inputs.positions)
        table = with_outputs(table, prediction, probabilities, classes, confidence)
        batch = batch_of(table, self.manifest.inputs, outputs_in(table, self.manifest.inputs, self.manifest.classes))
        given = [as_name(model_version)] * len(batch)
        return self.judge_all(
            batch,
            self.is_current(given if model_version is not None else versions_in(table, self.manifest.inputs).tolist()),
        )

    def is_current(self, versions: Sequence[str | None]) -> Bools:
        """Which records come from the version of the model that this snapshot was calibrated on."""
        own, has_labels = self.manifest.model_version, self.manifest.rests_on == "labels"
        return np.array([version == own or not has_labels for version in versions], dtype=bool)

    def judge(self, batch: Batch, current: Bools) -> tuple[Verdicts, Scores]:
        """Each record's verdict depends on that record alone."""
        manifest, chances = self.manifest, self.gaps(batch)
        scores = self.discounted(batch, self.scores(batch), chances)
        limits = np.full(len(batch), manifest.threshold), manifest.distance_gate, manifest.cost_threshold
        return self.decide(batch, scores, chances, current, limits), scores

    def scores(self, batch: Batch) -> Scores:
        """With every value taken as sound."""
        return self.scorer.score(batch)

    def gaps(self, batch: Batch) -> Floats:
        """(features, records): 1 where a value is missing in a column that never had a gap, and so is broken."""
        gapless = self.columns.gapless if self.columns else False
        gaps: Floats = (batch.missing(self.manifest.inputs) & gapless & batch.valid[:, None]).T.astype(float)
        return gaps

    def discounted(self, batch: Batch, scores: Scores, chances: Floats) -> Scores:
        """The scores without the values that are broken by these chances."""
        if not (self.has_rows and chances.any()):
            return scores
        return scores._replace(doubts=self.repair.discount(batch, scores, chances))

    def decide(
        self, batch: Batch, scores: Scores, chances: Floats, current: Bools, limits: tuple[Floats, Bound, Bound | None]
    ) -> Verdicts:
        """`limits` are those of the risk, the distance and the expected cost."""
        valid, suspects = batch.valid, objects([[] for _ in range(len(batch))])
        for column, row in np.argwhere(chances).tolist():
            suspects[row].append(self.manifest.inputs.names[column])
        reasons = scores.doubts.reasons(*limits)
        doubtful = np.logical_or.reduce(list(reasons.values()))
        is_whole = valid & ~chances.any(axis=0) & ~np.isnan(batch.signals).any(axis=1)
        return Verdicts(
            decision=_DECISIONS[np.where(valid, doubtful, 2)],
            reasons={reason: holds & valid for reason, holds in reasons.items()},
            risk=np.where(valid, scores.doubts.risk, np.nan),
            threshold=limits[0],
            prediction=np.where(valid, scores.predictions, batch.predictions),
            measures={name: np.where(valid, values.round(6), np.nan) for name, values in scores.measures.items()},
            certified=current & is_whole & ~reasons[FAR] & self.manifest.certified,
            error=batch.errors if valid.all() else objects([problem and str(problem) for problem in batch.errors]),
            suspect_features=suspects,
            expected_cost=np.where(valid, scores.doubts.expected_cost, np.nan) if self.scorer.costs else None,
            rests_on=self._bases[current.astype(np.intp)],
        )

    @cached_property
    def _bases(self) -> Cells:
        """What a verdict rests on, for a record of another version and for one of this snapshot's own."""
        manifest = self.manifest
        if manifest.rests_on != "labels":
            return objects([manifest.rests_on] * 2)
        return objects([ANOTHER_VERSION if manifest.model_version and manifest.judges == "model" else None, None])

    def judge_all(self, batch: Batch, current: Bools) -> Verdicts:
        """Any number of records, in bounded memory."""
        parts = [self.judge(batch[part], current[part])[0] for part in chunks(max(1, len(batch)), CHUNK)]
        while len(parts) > 1:  # in pairs, so that the copying stays n log n
            parts = [sum(parts[at + 1 : at + 2], parts[at]) for at in range(0, len(parts), 2)]
        return parts[0]

    def points(self, batch: Batch) -> Floats:
        """As in `Scores`."""
        return self.scorer.encoder.encode(batch)[0].native

    def held_out_risk(self, batch: Batch, ids: Sequence[str]) -> Floats:
        """A record that it was fitted on would meet itself, so it takes its out-of-fold risk. 1 if there is none."""
        names, held_out = self.scorer.row_names.tolist(), self.scorer.held_out_risk
        fitted = dict(zip(names, [1.0] * len(names) if held_out is None else held_out.tolist(), strict=True))
        risks = zip(ids, self.judge_all(batch, batch.valid).risk.tolist(), strict=True)
        return np.nan_to_num([fitted.get(name.encode(errors="replace"), risk) for name, risk in risks], nan=1.0)

    def raised_by(self, scores: Scores, rows: Ints) -> list[list[tuple[str, float]]]:
        return explanations.raised_by(scores, rows)

    def nearest_rows(self, scores: Scores, rows: Ints) -> list[list[tuple[str, str, float]]]:
        return explanations.nearest_rows(self.scorer, scores, rows)

    def row_names(self, *, training: bool = False) -> set[str]:
        """Of the reference rows that it was fitted on, and perhaps of the training rows."""
        parts = (self.scorer, self.scorer.training if training else None)
        return {name.decode() for part in parts if part for name in part.row_names.tolist()}

    def explanations(self, scores: Scores) -> tuple[explanations.Effects, explanations.Neighbours]:
        """What `raised_by` and `nearest_rows` give, for every record and as arrays."""
        rows = np.arange(len(scores.predictions))
        return explanations.effects(scores, rows), explanations.neighbours(self.scorer, scores, rows)

    def costs_if_missed(self, batch: Batch) -> Floats:
        """For each record and each of `inputs.costed`, what a wrong prediction costs if that class is the truth."""
        costed, costs = self.manifest.inputs.costed, self.scorer.costs
        return costs.prices.each(batch)[:, : len(costed)] if costs else np.empty((len(batch), 0))

    def row_values(self, name: str) -> dict[str, Value]:
        """The features of a fitted row, as far as they can be recovered. Empty if there is no such row."""
        for part in (self.scorer, self.scorer.training):
            if part and (measures := part.assessor.measures):
                for row in np.flatnonzero(part.row_names == name.encode())[:1].tolist():
                    schema, texts = self.manifest.inputs, part.excerpts.of_row(row) if part.excerpts else []
                    values = part.encoder.decode(measures.index.point(row), schema)
                    return values | dict(zip(schema.free_texts, map(Value, texts), strict=False))
        return {}

    @property
    def has_rows(self) -> bool:
        """Without labeled rows, nothing can say what a broken value may have been."""
        return bool(self.manifest.rows or self.manifest.training_rows)

    @cached_property
    def repair(self) -> Repair:
        return Repair(self.scorer, self.manifest.inputs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the folder `path`, for `reference.load`."""
        folder = Path(path)
        own_folder(folder)
        for name, content in self.files().items():
            with replacing(folder / name) as partial:
                partial.write_bytes(content)

    def sharing_with(self, others: Sequence["Snapshot"]) -> "Snapshot":
        """The same snapshot, but for the memory of what it has in common with these."""
        held = (array for other in others for array in other.stored.arrays.values())
        stored = self.stored._replace(arrays=shared_arrays(self.stored.arrays, held))
        parts = stored.parts()
        for other in others:
            parts["scorer"] = shared_part(parts["scorer"], other.scorer)
        return Snapshot(self.manifest, stored=stored, **parts)

    def files(self) -> dict[str, bytes]:
        return self.stored.files()


def sealed(manifest: Manifest, scorer: Scorer, baseline: Baseline, columns: ColumnBaseline | None = None) -> Snapshot:
    """A snapshot whose id is its checksum: the same reference and options give the same id."""
    stored = Stored.of(manifest, {"scorer": scorer, "baseline": baseline, "columns": columns})
    return Snapshot(Manifest(**stored.manifest), scorer, baseline, stored, columns)


def load(path: str | os.PathLike[str]) -> Snapshot:
    """Read the folder that `Snapshot.save` or `hardness-monitor fit` wrote. This runs no code from it."""
    try:
        return from_files((Path(path) / MANIFEST).read_bytes(), (Path(path) / ARRAYS).read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path} is not a snapshot: {error.filename}: {error.strerror}.") from error


def from_files(manifest: bytes, arrays: bytes, name: str) -> Snapshot:
    try:
        stored = Stored.read(manifest, arrays, name)
        return Snapshot(Manifest.read(manifest, name), stored=stored, **stored.parts())
    except InputError:
        raise
    except UnknownPart as error:
        raise InputError(f"{name} has {error}, which this release does not know. Upgrade it.") from error
    except (ValueError, KeyError, TypeError, EOFError, OSError, RuntimeError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is damaged or was changed: {error}. Fit or publish it again.") from error
