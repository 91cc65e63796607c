"""Publishing a candidate, and activating it if nothing speaks against that. Being certified is no reason for one."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record
from monitor.snapshots.store import Store
from reference.core import InputError, objects, quoted
from reference.serving import Manifest, Snapshot
from reference.stats import advantage, augrc

_LEAST_ROWS, _LEAST_ERRORS = 50, 5
_SIGNIFICANT = 2.33  # standard errors: one-sided 1%
_LEAST_KEPT = 0.5  # of the rows
_THRESHOLD_FACTOR, _THRESHOLD_STEP = 5, 0.05  # a threshold must move by both to be held for it


def wild_change(candidate: Manifest, active: Manifest) -> str | None:
    """A change that is more likely an accident than a refresh. It needs no labels, and no loadable snapshot."""
    if active.rests_on != "labels":
        return None
    new, old = (one.labeled_rows or one.rows for one in (candidate, active))
    if new < _LEAST_KEPT * old:
        return f"it has {new:,} labeled rows, where {active.id} has {old:,}"
    if lost := set(active.classes) - set(candidate.classes) - _calibrated(candidate):
        return f"it lacks {len(lost):,} of the classes of {active.id}, such as {quoted(min(lost))}"
    if len(candidate.classes) > 2 * len(active.classes):
        return f"it has {len(candidate.classes):,} classes, where {active.id} has {len(active.classes):,}"
    if (candidate.judges, active.judges) == ("surrogate", "model"):
        return f"it judges a surrogate, where {active.id} judges the model"
    if candidate.model_version != active.model_version:
        return None
    if candidate.judged_rows and active.judged_rows and candidate.judged_rows < _LEAST_KEPT * active.judged_rows:
        return f"it has {candidate.judged_rows:,} rows with outputs, where {active.id} has {active.judged_rows:,}"
    ours, theirs = (one.threshold if one.cost_threshold is None else one.cost_threshold for one in (candidate, active))
    low, high = sorted((ours, theirs))
    by_rate = candidate.policy == active.policy and not (candidate.certified or active.certified)
    ordered = candidate.normal is not None and candidate.normal.source == "rebaseline"
    if by_rate and not ordered and low > 0 and high > max(_THRESHOLD_FACTOR * low, low + _THRESHOLD_STEP):
        return f"its threshold is {ours:.3g}, where that of {active.id} is {theirs:.3g}"
    return None


def _calibrated(manifest: Manifest) -> set[str]:
    """With an error target, every row of a tiny class may fall to calibration. The class is not lost then."""
    return set(manifest.certificate.per_class) if manifest.certificate else set()


def objection(candidate: Snapshot, active: Snapshot, held_out: Sequence[tuple[Record, str]] = ()) -> str | None:
    """`held_out` has the newest audit records with their labels. The candidate has not seen them."""
    ours, theirs = candidate.manifest.inputs, active.manifest.inputs
    if held_out:  # they suit the candidate, which shows that traffic has the outputs that it needs
        theirs = theirs.model_copy(update={"outputs": ours.outputs})
    if conflict := ours.conflict_with(theirs):
        return f"its input schema is incompatible: {conflict}"

    fitted = active.row_names()
    unseen = [(record, label) for record, label in held_out if record.id not in fitted]
    batches = [batch_of_records([record for record, _ in unseen], one.manifest.inputs) for one in (candidate, active)]
    valid = batches[0].valid & batches[1].valid
    if valid.sum() < _LEAST_ROWS:
        return None
    labels, results = objects([label for _, label in unseen])[valid], []
    for snapshot, batch in zip((candidate, active), batches, strict=True):
        verdicts = snapshot.judge_all(batch[valid], valid[valid])
        results.append((verdicts.risk, verdicts.prediction != labels))
    (new, new_wrong), (old, old_wrong) = results
    if np.sum(new_wrong) < _LEAST_ERRORS or advantage(old, new, old_wrong, other_wrong=new_wrong) < _SIGNIFICANT:
        return None
    return (
        f"it ranks errors significantly worse on the newest {len(labels)} audit labels: "
        f"AUGRC {augrc(new, new_wrong):.4f} against {augrc(old, old_wrong):.4f} for {active.manifest.id}"
    )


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
