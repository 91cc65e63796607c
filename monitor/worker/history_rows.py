"""A judged batch as rows of the history. All but the record's own JSON is built a column at a time."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from monitor.history.archive import TIME, VERDICTS
from monitor.messages.record import Record, named, redacted
from monitor.settings import PrivacySettings
from monitor.worker.judged import Judged
from reference.core import Bools, Floats, Ints

_encode = msgspec.json.Encoder().encode


def history_rows(judged: Judged, privacy: PrivacySettings) -> pa.Table:
    manifest, verdicts, valid, count = judged.snapshot.manifest, judged.verdicts, judged.valid, len(judged.ids)
    origins = [record.origin[0] if record.origin else None for record in judged.records]
    errors = [] if valid.all() else judged.batch.errors.tolist()
    cost = verdicts.expected_cost if privacy.shows_costs(manifest.inputs) else None
    columns = {
        "id": judged.ids,
        "time": (judged.times * 1e3).round().astype(np.int64) * 1000,
        "scored_at": np.full(count, int(time.time() * 1e3) * 1000),
        "decision": verdicts.decision.tolist(),
        "reasons": _names(list(verdicts.reasons), np.column_stack(list(verdicts.reasons.values()))),
        "audit": judged.audit,
        "risk": _known(verdicts.risk),
        "threshold": np.broadcast_to(verdicts.threshold, count).astype(float),
        "expected_cost": None if cost is None else _known(cost),
        "prediction": verdicts.prediction,
        "judges": pa.repeat(manifest.judges, count),
        "certified": verdicts.certified,
        "snapshot": pa.repeat(manifest.id, count),
        "model_version": judged.versions,
        "suspect_features": verdicts.suspect_features.tolist(),
        "drifting": np.full(count, judged.drifting),
        "watched": np.full(count, judged.snapshot.columns is not None),
        "error": [one and (one.cause if privacy.hides_values else str(one)) for one in errors] or None,
        "confidence": _known(judged.batch.confidence),
        "withheld": np.full(count, not privacy.shows(manifest.inputs.names)),
        "source_topic": [one and one.topic for one in origins],
        "source_partition": [one and one.partition for one in origins],
        "source_offset": [one and one.offset for one in origins],
        **_record(judged, privacy),
        **_reasoning(judged, privacy),
    }
    rows = pa.Table.from_arrays([_typed(columns[field.name], field.type, count) for field in VERDICTS], schema=VERDICTS)
    return rows.filter(~gone) if (gone := judged.erased.among(judged.ids)).any() else rows


def _typed(column: Any, kind: pa.DataType, count: int) -> pa.Array:
    if column is None:
        return pa.nulls(count, kind)
    if isinstance(column, pa.Array):
        return column.cast(kind)
    return pa.array(column, pa.int64()).cast(TIME) if kind == TIME else pa.array(column, kind)


def _record(judged: Judged, privacy: PrivacySettings) -> dict[str, Any]:
    records, schema = judged.records, judged.snapshot.manifest.inputs
    if privacy.dead_letters == "pointer" and not judged.valid.all():
        records = [one if is_valid else Record(one.id, {}) for one, is_valid in zip(records, judged.valid, strict=True)]
    features = [_encode(redacted(named(record.features, schema), privacy)) for record in records]
    return {
        "features": _text(features),
        "digest": judged.digests,
        "probabilities": _json([record.probabilities for record in records]),
        "context": _json([record.context for record in records]) if privacy.context else None,
    }


def _reasoning(judged: Judged, privacy: PrivacySettings) -> dict[str, pa.Array]:
    """With these, a verdict can be explained when its snapshot is long gone."""
    snapshot, valid = judged.snapshot, judged.valid[:, None]
    effects, near = snapshot.explanations(judged.scores)
    raised, found = valid & (effects.added > 0), np.broadcast_to(valid, near.ids.shape)
    if gone := judged.erased.rows_of(snapshot):
        found = found & ~np.isin(near.ids, [name.encode() for name in gone])
    signals = {"name": _taken(effects.names, effects.signals[raised]), "effect": effects.added[raised].astype(float)}
    neighbours = {
        "id": pa.array(near.ids[found]).cast(pa.string()),
        "label": _taken(near.classes, near.labels[found]),
        "distance": near.distances[found].astype(float),
    }
    measures, schema = judged.verdicts.measures, snapshot.manifest.inputs
    costs = snapshot.costs_if_missed(judged.batch)
    if not privacy.shows_costs(schema):
        costs = costs * np.nan
    return {
        "signals": pa.ListArray.from_arrays(_offsets(raised), pa.StructArray.from_arrays(signals.values(), signals)),
        "neighbours": pa.ListArray.from_arrays(
            _offsets(found), pa.StructArray.from_arrays(neighbours.values(), neighbours)
        ),
        "measures": _map(list(measures), np.column_stack([np.empty((len(valid), 0)), *measures.values()]), valid),
        "costs": _map(schema.costed[: costs.shape[1]], costs, valid),
    }


def _known(values: Floats) -> pa.Array:
    return pa.array(values, pa.float64(), mask=np.isnan(values))


def _json(values: Sequence[Any]) -> pa.Array:
    return _text([None if value is None else _encode(value) for value in values])


def _text(encoded: Sequence[bytes | None]) -> pa.Array:
    return pa.array(encoded, pa.binary()).view(pa.string())


def _taken(names: Sequence[str], places: Ints) -> pa.Array:
    return pa.array(names, pa.string()).take(places)


def _offsets(held: Bools) -> pa.Array:
    return pa.array(np.append(0, held.sum(axis=1).cumsum()), pa.int32())


def _names(names: Sequence[str], held: Bools) -> pa.Array:
    return pa.ListArray.from_arrays(_offsets(held), _taken(names, held.nonzero()[1]))


def _map(names: Sequence[str], values: Floats, valid: Bools) -> pa.Array:
    held = np.broadcast_to(valid, values.shape)
    return pa.MapArray.from_arrays(_offsets(held), _taken(names, held.nonzero()[1]), _known(values[held]))
