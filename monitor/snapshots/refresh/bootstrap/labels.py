"""What a refresh starts from when there is no reference file, and whether its labels are enough for a fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.labels.database import Database
from monitor.messages.record import Record
from monitor.settings import Settings
from monitor.snapshots.refresh.bootstrap.sample import LEAST_RECORDS, Described, describe_traffic
from monitor.snapshots.refresh.selection import VersionRows
from monitor.snapshots.refresh.stored_rows import judged, rows_of
from reference.core import InputError, Schema, objects
from reference.offline import Roles, Rows
from reference.serving import Manifest

FIRST_AUDITS = 100  # labeled ones
_LEAST_OF_A_KIND, _TRY_AGAIN_AFTER = 5, 10
_SHAPING = {"ignore", "categorical", "text", "group", "costs", "cost_scale"}  # the options that decide the schema


class Lack(NamedTuple):
    labels: int  # of audits, before it is worth looking again
    reason: str = ""  # if it is not just their number


def starting_point(
    settings: Settings, sample: Sequence[Record], in_use: Manifest | None, database: Database
) -> tuple[Rows, Roles, Described | None]:
    """An empty file with its roles, and the sample. Once labels are fitted, only the settings change the features."""
    options, topic = settings.fit_options, f"The topic {settings.topics.input}"
    shaping, described = repr(options.model_dump(include=_SHAPING)), None
    is_settled = in_use and in_use.rests_on == "labels" and database.fact("shaped_by") in (None, shaping)
    if len(sample) >= LEAST_RECORDS and not is_settled:
        described = describe_traffic(sample, options, topic, settings.reference.classes)
        if len(described.rows) < LEAST_RECORDS // 2:
            raise InputError(
                f"{topic} has too few valid records with different ids: {len(described.rows)} of {len(sample):,}."
            )
        database.set_fact("shaped_by", shaping)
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


def lack(chosen: VersionRows, schema: Schema) -> Lack | None:
    """What the labels lack for a fit."""
    rows = chosen.rows
    own = judged(rows, schema, chosen.model_version)
    if (needed := FIRST_AUDITS - int((own & rows.sampled).sum()) - len(chosen.held_out)) > 0:
        return Lack(needed)
    if sum(count >= _LEAST_OF_A_KIND for count in Counter(rows.labels.tolist()).values()) < 2:
        return Lack(_TRY_AGAIN_AFTER, f"Two classes need {_LEAST_OF_A_KIND} labels each.")
    if schema.outputs != "none" and (own & (rows.records.predictions != rows.labels)).sum() < _LEAST_OF_A_KIND:
        return Lack(_TRY_AGAIN_AFTER, f"The labels must show at least {_LEAST_OF_A_KIND} of the model's errors.")
    return None
