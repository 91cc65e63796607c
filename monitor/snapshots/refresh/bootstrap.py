"""`reference.bootstrap`: from a topic and no label to a first fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from monitor.formats import make_format
from monitor.labels.database import Database
from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record, RecordKey, numbered
from monitor.settings import Settings
from monitor.snapshots.refresh.stored_rows import rows_of
from monitor.transport.base import Message, Transport
from reference.core import MAX_CLASSES, NO_CLASS, ColumnNames, InputError, Options, Schema, as_name, as_numbers, objects
from reference.offline import Roles, Rows, describe, table_of
from reference.serving import Manifest

MOST_RECORDS, LEAST_RECORDS = 5_000, 100
_LEAST_PRESENT = 0.05  # of the records, for a key to be a feature
_NEARLY_ALL = 0.9
_NO_LABEL = "(label)"


class Described(NamedTuple):
    roles: Roles
    rows: Rows  # the valid records, each once
    classes: list[str]


def decoded_sample(messages: Sequence[Message], settings: Settings, transport: Transport) -> list[Record]:
    """Oldest first. Raises if the messages are there and hardly any is a record."""
    decoded = make_format(settings, transport).decode(sorted(messages, key=lambda message: message.timestamp))
    if len(decoded.unreadable) >= max(LEAST_RECORDS, 9 * len(decoded.records)):
        raise InputError(
            f"The messages of {settings.topics.input} cannot be read: {decoded.unreadable[-1].error.cause}. "
            "Check [input], or let `hardness-monitor init` write it."
        )
    return [structs.replace(record, origin=()) for record in decoded.records[-MOST_RECORDS:]]


def describe_traffic(records: Sequence[Record], options: Options, name: str, classes: Sequence[str] = ()) -> Described:
    """As `fit` would read a file of them, but one odd record decides nothing. `classes` are known besides."""
    lenient = Schema(features=(), positions=(), outputs="none")
    served = batch_of_records([structs.replace(record, features={}) for record in records], lenient)
    has = {"probabilities": ~np.isnan(served.rival), "confidence": ~np.isnan(served.confidence)}
    has["prediction"] = served.predictions.astype(bool)
    outputs = next((kind for kind, held in has.items() if (held & has["prediction"]).mean() >= _NEARLY_ALL), "none")
    named = Counter(served.predictions[served.valid].tolist())
    # Beside one class's score, the other class has no entry until both are known.
    named.update(
        name for name, count in Counter(served.predictions[has["probabilities"]].tolist()).items() if count > 1
    )
    for record in records:
        named.update(map(as_name, record.probabilities) if isinstance(record.probabilities, dict) else ())
    known = sorted({*filter(None, named), *filter(None, map(as_name, classes))} - {NO_CLASS})
    if len(known) > MAX_CLASSES:
        raise InputError(f"{name} has {len(known):,} different predictions; the limit is {MAX_CLASSES:,} classes.")

    columns = _columns(records)
    ignored = (*options.ignore, *(name for name in (options.label, options.time) if name in columns))  # no features
    # Stand-ins for what a file would hold. A column that is named to be ignored need not be in the sample.
    lacking = [_NO_LABEL, *options.ignore, *options.signals, *filter(None, [options.group])]
    # The outputs' stand-ins take other names where a flat message's own keys are ignored.
    needed = ("prediction", "confidence") if outputs in ("confidence", "probabilities") else ()
    own = {f"{role}_column": f"({role})" if role in ignored else role for role in needed}
    lacking += own.values()
    stand_ins = {column: np.full(len(records), None) for column in lacking if column not in columns}
    table = table_of(name, list((columns | stand_ins).items()))
    roles = describe(
        table,
        options.model_copy(
            update=dict(ColumnNames()) | own | {"label": _NO_LABEL, "weight": None, "time": None, "ignore": ignored}
        ),
    )
    given = {"outputs": outputs, "classes": tuple(known) if outputs == "probabilities" else ()}
    if not isinstance(records[-1].features, dict):  # an array holds its ignored values too
        given["positions"] = tuple(columns)
    schema = roles.schema.model_copy(
        update=given | {"column_names": roles.schema.column_names.model_copy(update=dict.fromkeys(own))}
    )
    return Described(
        Roles(schema, {column: roles.columns[column.strip()] for column in columns}, roles.warnings),
        valid_rows(records, schema),
        known,
    )


def _columns(records: Sequence[Record]) -> dict[str, Any]:
    named = [numbered(record.features) for record in records]
    counts = Counter(key for features in named for key in features if key.strip())
    keys = [key for key, count in counts.items() if count >= _LEAST_PRESENT * len(records)]
    return {key: _without_strays(objects([features.get(key) for features in named])) for key in keys}


def _without_strays(cells: Any) -> Any:
    """Where nearly all values are numbers, or lists of one length, the others are emptied: they are invalid."""
    lengths = np.array([len(cell) if isinstance(cell, list | dict) else -1 for cell in cells.tolist()])
    kinds = np.where(lengths >= 0, lengths, np.where(as_numbers(cells)[1], -2, -1))
    present = np.array([cell is not None for cell in cells.tolist()])
    for kind, count in Counter(kinds[present].tolist()).most_common(1):
        if count >= _NEARLY_ALL * present.sum():
            cells[kinds != kind] = None
    return cells


def valid_rows(records: Sequence[Record], schema: Schema) -> Rows:
    # A shadow model's copies would count twice.
    by_key = {(record.id, repr(record.features)): record for record in records}
    versions = {record.id: record.model_version for record in records}
    once = [record for record in by_key.values() if record.model_version == versions[record.id]]
    batch, ids, nothing = (
        batch_of_records(once, schema),
        objects(_names(once)),
        np.full(len(once), None),
    )
    rows = Rows(
        records=batch,
        labels=nothing,
        ids=ids,
        names=ids,
        groups=nothing,
        versions=nothing,
        weights=np.ones(len(once)),
        sampled=np.ones(len(once), bool),
        times=np.full(len(once), np.nan),
        certifies=np.zeros(len(once), bool),
    )
    return rows[batch.valid & ~(abs(batch.numbers) > 1e30).any(axis=1)]


def _names(records: Sequence[Record]) -> list[str]:
    firsts = {record.id: at for at, record in reversed(list(enumerate(records)))}
    return [RecordKey(one.id, at).row_name(is_first=firsts[one.id] == at) for at, one in enumerate(records)]


_SHAPING = {"ignore", "categorical", "text", "group", "costs", "cost_scale"}  # the options that decide the schema


def starting_point(
    settings: Settings, sample: Sequence[Record], in_use: Manifest | None, database: Database
) -> tuple[Rows, Roles, Described | None]:
    """An empty file with its roles, and the sample. Once labels are fitted, only the settings change the features."""
    options, topic = settings.fit_options, f"The topic {settings.topics.input}"
    shaping, described = repr(options.model_dump(include=_SHAPING | ({"signals"} if options.signals else set()))), None
    is_settled = in_use and in_use.rests_on == "labels" and database.fact("shaped_by") in (None, shaping)
    if len(sample) >= LEAST_RECORDS and not is_settled:
        described = describe_traffic(sample, options, topic, [*settings.reference.classes, *settings.input.classes])
        if len(described.rows) < LEAST_RECORDS // 2:
            raise InputError(f"{topic} has too few different valid records: {len(described.rows)} of {len(sample):,}.")
        database.set_facts(shaped_by=shaping)
        roles = described.roles
    elif in_use:
        roles = Roles(in_use.inputs, {}, [])
    else:
        raise InputError(f"{topic} has {len(sample)} records, and reference.bootstrap needs {LEAST_RECORDS}.")
    return rows_of([], roles.schema), roles, described


def lending_classes(described: Described) -> Rows:
    """Training rows must share a class with the reference. Here the classes are those that the model names."""
    rows = described.rows
    return replace(rows, labels=np.resize(objects(described.classes or [None]), len(rows)))
