"""Publishing a candidate, and activating it if nothing speaks against that."""

from collections.abc import Sequence
from contextlib import suppress

from monitor.messages.record import Record
from monitor.refresh.objections import objection, wild_change
from monitor.store import Store
from reference.core import InputError
from reference.serving import Manifest, Snapshot


def usable_active(store: Store) -> Snapshot | None:
    try:
        return store.load(active) if (active := store.active()) else None
    except InputError:
        return None


def promote(
    store: Store,
    candidate: Snapshot,
    *,
    manual: bool,
    held_out: Sequence[tuple[Record, str]] = (),
    last_in_use: Manifest | None = None,
) -> str | None:
    """Returns why the candidate is not in use, if it is not. The first snapshot always is, or nothing would run.

    If the active snapshot is damaged or gone, the candidate is held to its manifest, or else to `last_in_use`.
    """
    active, own = usable_active(store), candidate.manifest.id
    standard, active_id, reason = last_in_use, last_in_use and last_in_use.id, None
    with suppress(InputError):
        active_id = store.active() or active_id
        standard = store.manifest(active_id) if active_id else None
    if active_id != own and (standard or store.has_promoted()):
        reason = objection(candidate, active, held_out) if active else None
        reason = reason or (wild_change(candidate.manifest, standard) if standard else None)
        reason = reason or ("promotion is manual" if manual else None)
    if (pinned := store.pinned()) and pinned != own:
        reason = reason or f"{pinned} is pinned"
    store.publish(candidate, reason)
    return reason
