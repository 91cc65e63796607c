"""A version of the model that takes other features than the reference has is fitted on its own records alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.labels.labeled import LabeledRecord
from monitor.snapshots.refresh.bootstrap import describe_traffic
from monitor.snapshots.refresh.selection import VersionRows
from monitor.snapshots.refresh.stored_rows import rows_of
from reference.core import Options, Schema, as_name, quoted
from reference.offline import Roles, Rows, Skipped

_LATEST = 1_000  # records, that show which features it takes


def on_own_columns(
    chosen: VersionRows, stored: Sequence[LabeledRecord], shared: Schema, before: Schema | None, options: Options
) -> tuple[VersionRows, Roles] | None:
    """None unless it never sends one of the `shared` features. `before` is the schema of its last snapshot."""
    if (version := chosen.model_version) is None:
        return None
    rows = [row._replace(predictions=(own,)) for row in stored for own in row.predictions]
    pairs = [(row, record) for row in rows for record in row.records() if as_name(record.model_version) == version]
    records = [record for _, record in pairs[-_LATEST:] if isinstance(record.features, dict)]
    sent = {str(key).casefold() for record in records for key in record.features}
    if not records or all(name.casefold() in sent for name in shared.names):
        return None
    if before and before.features != shared.features and all(name.casefold() in sent for name in before.names):
        roles = Roles(before, {}, [])
    else:
        kept = {
            name: [own for own in getattr(options, name) if own.casefold() in sent] for name in ("categorical", "text")
        }
        roles = describe_traffic(
            records, options.model_copy(update=kept), f"Model version {quoted(version)}", shared.classes
        ).roles
    own = rows_of([row for row, _ in pairs], roles.schema, options.group)
    skipped = Skipped(_as_in(own, chosen.skipped.rows), chosen.skipped.forgotten)
    return chosen._replace(rows=_as_in(own, chosen.rows), skipped=skipped, normal=None), roles


def _as_in(own: Rows, chosen: Rows) -> Rows:
    """The chosen rows, with all that was decided of them, and the records of `own`."""
    places = {name: row for row, name in enumerate(own.ids.tolist())}
    rows = np.array([places.get(name, -1) for name in chosen.ids.tolist()], np.intp)
    return replace(chosen[rows >= 0], records=own.records[rows[rows >= 0]])
