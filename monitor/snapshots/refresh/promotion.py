"""Publishing a candidate, and activating it if nothing speaks against that."""

from collections.abc import Sequence
from contextlib import suppress

from monitor.messages.record import Record
from monitor.snapshots.refresh.objections import objection, wild_change
from monitor.snapshots.store import Store
from reference.core import InputError
from reference.serving import Manifest, Snapshot


def usable_active(store: Store) -> Snapshot | None:
    try:
        return usable(store, store.active())
    except InputError:
        return None


def promote(
    store: Store,
    candidate: Snapshot,
    *,
    manual: bool,
    held_out: Sequence[tuple[Record, str]] = (),
    last_in_use: Manifest | None = None,
    main: bool = True,
) -> str | None:
    """Returns why the candidate is not in use, if it is not. The first snapshot always is, or nothing would run.

    It must do as well as the snapshot that judges its version now. If that is damaged or gone, the candidate is held
    to its manifest, or else to `last_in_use`.
    """
    own, standard, reason = candidate.manifest.id, last_in_use, None
    rival_id = last_in_use.id if last_in_use else None
    with suppress(InputError):
        rival_id = store.active() or rival_id
        standard = store.manifest(rival_id) if rival_id else None
    with suppress(InputError):
        version = candidate.manifest.model_version
        if standard and standard.model_version != version and (theirs := store.versions().get(version)):
            standard, rival_id = store.manifest(theirs), theirs
    if rival_id != own and (standard or store.has_promoted()):
        has_labels = candidate.manifest.rests_on == "labels" or (standard and standard.rests_on == "labels")
        if has_labels and not _is_another_model(candidate.manifest, standard):
            rival = usable(store, rival_id)
            reason = objection(candidate, rival, held_out) if rival else None
            reason = reason or (wild_change(candidate.manifest, standard) if standard else None)
        reason = reason or ("promotion is manual" if manual else None)
    if (pinned := store.pinned()) and pinned != own:
        reason = reason or f"{pinned} is pinned"
    store.publish(candidate, reason, main=main)
    return reason


def _is_another_model(candidate: Manifest, standard: Manifest | None) -> bool:
    """A version with other features cannot be held to the snapshot that has only stood in for it."""
    if standard is None or candidate.model_version in (None, standard.model_version):
        return False
    return not set(standard.inputs.names) <= set(candidate.inputs.names)


def usable(store: Store, snapshot_id: str | None) -> Snapshot | None:
    try:
        return store.load(snapshot_id) if snapshot_id else None
    except InputError:
        return None
