"""One immutable fit of a reference set."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from reference.core.arrays import Bools, chunks
from reference.core.errors import InputError
from reference.core.values import as_name, objects
from reference.data.batch import Batch
from reference.data.roles import batch_of
from reference.scoring.baseline import Profile
from reference.scoring.scorer import CHUNK, Scorer, Scores
from reference.scoring.verdicts import Verdicts
from reference.snapshot.codec import flatten, restore
from reference.snapshot.manifest import FORMAT, Manifest
from reference.tables.outputs import with_outputs
from reference.tables.table import as_table

MANIFEST, ARRAYS = "manifest.json", "arrays.npz"
_DECISIONS = objects(["accept", "review", "invalid"])


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """Made by `reference.fit` or `reference.load`. Its public parts are `manifest`, `score` and `save`."""

    manifest: Manifest
    scorer: Scorer
    profile: Profile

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
        batch = batch_of(table, self.manifest.inputs)
        column = table.find("model_version")
        versions = table.columns[column] if column and model_version is None else [model_version] * len(batch)
        current = self.is_current([as_name(version) for version in versions])
        parts = [self.judge(batch[part], current[part])[0] for part in chunks(max(1, len(batch)), CHUNK)]
        while len(parts) > 1:  # in pairs, so that the copying stays n log n
            parts = [sum(parts[at + 1 : at + 2], parts[at]) for at in range(0, len(parts), 2)]
        return parts[0]

    def is_current(self, versions: Sequence[str | None]) -> Bools:
        """Which records come from the version of the model that this snapshot was calibrated on."""
        own = self.manifest.model_version
        return np.array([version == own for version in versions], dtype=bool)

    def judge(self, batch: Batch, current: Bools) -> tuple[Verdicts, Scores]:
        scores, valid = self.scorer.score(batch), batch.valid
        reasons = scores.doubts.reasons(self.manifest.threshold, self.manifest.distance_gate)
        doubtful = np.logical_or.reduce(list(reasons.values()))
        verdicts = Verdicts(
            decision=_DECISIONS[np.where(valid, doubtful, 2)],
            reasons={reason: holds & valid for reason, holds in reasons.items()},
            risk=np.where(valid, scores.doubts.risk, np.nan),
            prediction=np.where(valid, scores.predictions, batch.predictions),
            measures={name: np.where(valid, values.round(6), np.nan) for name, values in scores.measures.items()},
            certified=current & valid & self.manifest.certified,
            error=batch.errors,
        )
        return verdicts, scores

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the folder `path`, for `reference.load`."""
        folder = Path(path)
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files().items():
            (folder / f"{name}.partial").write_bytes(content)
            (folder / f"{name}.partial").replace(folder / name)

    def files(self) -> dict[str, bytes]:
        """The manifest comes last, so that a folder with a manifest is whole."""
        packed = io.BytesIO()
        np.savez(packed, **_arrays(self.scorer, self.profile))
        return {ARRAYS: packed.getvalue(), MANIFEST: self.manifest.model_dump_json(indent=2).encode() + b"\n"}


def sealed(manifest: Manifest, scorer: Scorer, profile: Profile) -> Snapshot:
    """A snapshot whose id is its checksum: the same reference and options give the same id."""
    digest = _digest(json.loads(manifest.model_dump_json()), _arrays(scorer, profile))
    return Snapshot(manifest.model_copy(update={"id": digest}), scorer, profile)


def load(path: str | os.PathLike[str]) -> Snapshot:
    """Read the folder that `Snapshot.save` or `hardness-monitor fit` wrote. This runs no code from it."""
    try:
        return from_files((Path(path) / MANIFEST).read_bytes(), (Path(path) / ARRAYS).read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path} is not a snapshot: {error.filename}: {error.strerror}.") from error


def from_files(manifest: bytes, arrays: bytes, name: str) -> Snapshot:
    try:
        fields = json.loads(manifest)
        if fields["format"] != FORMAT:
            raise InputError(f"{name} has format {fields['format']!r}, and this release reads {FORMAT}. Upgrade it.")
        with np.load(io.BytesIO(arrays), allow_pickle=False) as archive:
            stored = dict(archive)
        if _digest(fields, stored) != fields["id"]:
            raise ValueError("its content does not match its id")
        return Snapshot(Manifest(**fields), restore(Scorer, "scorer", stored), restore(Profile, "profile", stored))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, EOFError, OSError, RuntimeError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} is damaged or was changed: {error}. Fit or publish it again.") from error


def _arrays(scorer: Scorer, profile: Profile) -> dict[str, Any]:
    return flatten(scorer, "scorer") | flatten(profile, "profile")


def _digest(manifest: Mapping[str, Any], arrays: Mapping[str, Any]) -> str:
    # Warnings are left out with the time, since they speak of how the file was saved and not of what was learned.
    fixed = {name: value for name, value in manifest.items() if name not in ("id", "created_at", "warnings")}
    digest = hashlib.sha256(json.dumps(fixed, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:20]
