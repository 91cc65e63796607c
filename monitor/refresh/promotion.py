"""Publishing a candidate, and activating it if nothing speaks against that."""

from collections.abc import Sequence

from monitor.messages.record import Record
from monitor.refresh.objections import objection
from monitor.store import Store
from reference.core import InputError
from reference.serving import Snapshot


def usable_active(store: Store) -> Snapshot | None:
    """A damaged snapshot is no standard to be held to."""
    try:
        return store.load(active) if (active := store.active()) else None
    except InputError:
        return None


def promote(
    store: Store, candidate: Snapshot, *, manual: bool, held_out: Sequence[tuple[Record, str]] = ()
) -> str | None:
    """Returns why the candidate is not in use, if it is not. The first snapshot always is, or nothing would run."""
    active, reason = usable_active(store), None
    if active and active.manifest.id != candidate.manifest.id:
        reason = objection(candidate, active, held_out) or ("promotion is manual" if manual else None)
    if (pinned := store.pinned()) and pinned != candidate.manifest.id:
        reason = reason or f"{pinned} is pinned"
    store.publish(candidate, reason)
    return reason
