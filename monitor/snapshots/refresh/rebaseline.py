"""An operator's word that the traffic of today is normal."""

import numpy as np

from monitor.labels.database import existing
from monitor.labels.labeled import mark_normal, newest_audits
from monitor.settings import Settings
from monitor.snapshots.refresh.selection import NORMAL_AUDITS
from monitor.snapshots.refresh.stored_rows import among, rows_of, scorable
from monitor.snapshots.refresh.versions import among_versions, each_once
from monitor.snapshots.store import Store
from reference.core import InputError
from reference.offline import Rows, rebaselined
from reference.serving import Snapshot, latest_change

LEAST_AUDITS = 100


def rebaseline(settings: Settings) -> tuple[Rows, Snapshot | None]:
    """The audits that now count as normal, and the snapshot that was activated; None if that takes a refresh."""
    store = Store(settings.snapshots)
    if (active_id := store.active()) is None:
        raise InputError(f"No snapshot is active in {store}.")
    if store.pinned():
        raise InputError(f"{active_id} is pinned. Release it first, with `snapshots activate --no-pin`.")
    active = store.load(active_id)
    others = [store.load(own) for name, own in store.versions().items() if name != active.manifest.model_version]
    schema = active.manifest.inputs
    with existing(settings.state.place, to_write=True) as database:
        with database.read() as db:
            stored = newest_audits(db, NORMAL_AUDITS)
        audits = scorable(rows_of(stored, schema), schema)
        ids = set(_since_the_change(each_once(audits, active.manifest.model_version), active).ids)
        with database.write() as db:
            mark_normal(db, [row.seq for row in stored if row.name in ids])
    rows, named = audits[among(audits, ids)], [one.manifest.model_version for one in others]
    for other in (one for one in others if one.manifest.inputs == schema):
        _publish(store, other, rows[among_versions(rows, [other.manifest.model_version])], main=False)
    return each_once(rows, None), _publish(store, active, rows[~among_versions(rows, named)], main=True)


def _publish(store: Store, snapshot: Snapshot, rows: Rows, *, main: bool) -> Snapshot | None:
    rows = each_once(rows, snapshot.manifest.model_version)
    unseen = rows[~among(rows, snapshot.row_names())]  # a fitted row would meet itself, and look easy
    if len(unseen) < LEAST_AUDITS:
        return None
    store.publish(snapshot := rebaselined(snapshot, unseen), main=main)
    return snapshot


def _since_the_change(rows: Rows, snapshot: Snapshot) -> Rows:
    if len(rows) >= LEAST_AUDITS:
        _, scores = snapshot.judge(rows.records, rows.records.valid)
        risk = snapshot.baseline.percentiles("risk", scores.doubts.risk)
        rows = rows[latest_change(np.column_stack([scores.points, risk])) :]
    if len(rows) < LEAST_AUDITS:
        raise InputError(
            f"Only {len(rows)} usable audits show the traffic as it is now, and a baseline needs {LEAST_AUDITS}. "
            "Wait for more, or raise policy.audit_rate. Audits whose features are withheld cannot be used."
        )
    return rows
