"""The snapshots in use. The next one is loaded off the scoring thread, so a swap costs one assignment."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record
from monitor.metrics import Registry, bucket_names, reference_shares
from monitor.settings import MOST_VERSIONS
from monitor.snapshots.erased import Erased
from monitor.snapshots.store import Bulletin, Store
from reference.core import InputError, as_name, quoted
from reference.serving import Arrivals, Correction, Snapshot, Stream

NO_VERSION = "(none)"  # as a label of a series, since Prometheus drops an empty one


class InUse(NamedTuple):
    main: Snapshot  # it judges every version that has no snapshot
    by_version: Mapping[str | None, Snapshot]  # the main one among them
    corrections: Mapping[tuple[str, str | None], Correction] = {}  # by the snapshot's id and the model's version
    secret: bytes = b""  # the key of the records' digests
    erased: Erased = Erased()
    bulletin: Bulletin = Bulletin()

    @classmethod
    def of(cls, main: Snapshot, *others: Snapshot) -> "InUse":
        return cls(main, {one.manifest.model_version: one for one in (*others, main)})

    def for_version(self, model_version: str | None) -> Snapshot:
        return self.by_version.get(model_version, self.main)

    def correction(self, model_version: str | None) -> Correction | None:
        return self.corrections.get((self.for_version(model_version).manifest.id, model_version))


class SnapshotMetrics:
    def __init__(self, registry: Registry) -> None:
        readings, self.monitor = registry.readings, registry.monitor
        self.moved_threshold: Callable[[Snapshot], float | None] = lambda _: None  # a worker sets this
        self.load_failures = registry.counter(
            "snapshot_load_failures", "Failed attempts to follow the store, also when it has been deleted."
        )
        self._info = readings(
            "snapshot_info",
            "1 for the main snapshot, which series without a `model_version` describe. Absent without one.",
            ["snapshot", "judges"],
        )
        self._age = readings("snapshot_age_seconds", "Time since the snapshot in use was fitted.")
        self._certified = registry.gauge("certified", "1 if the snapshot's error targets are certified.")
        self._wanted = registry.gauge("certificate_wanted", "1 if the snapshot was fitted with an error target.")
        self._threshold = readings(
            "risk_threshold", "The highest risk that is accepted. On a worker, easy traffic may lower it."
        )
        self._cost_threshold = readings("cost_threshold", "With costs: the highest expected cost that is accepted.")
        self._planned = readings("planned_review_ratio", "The share of records that the snapshot expects to doubt.")
        self._error = readings(
            "reference_error_ratio",
            "The model's error on the snapshot's random labeled rows. Absent if it has none, or judges a surrogate.",
        )
        self._measures = readings(
            "reference_measure_ratio",
            "The reference's share in each bucket of a measure; not cumulative.",
            ["measure", "bucket"],
        )
        self._mix = readings(
            "reference_prediction_ratio", "The share of each served class on normal traffic.", ["class"]
        )
        self._risk = readings(
            "reference_risk_ratio",
            "The reference's share in each bucket of risk. `bucket` is the upper edge, as `le` is, but the shares are "
            "not cumulative.",
            ["bucket"],
        )
        version = ["model_version"]
        self._versions = readings(
            "version_snapshot_info",
            "1 for each version of the model that has a snapshot of its own.",
            [*version, "snapshot"],
        )
        self._version_certified = readings("version_certified", "1 if a version's targets are certified.", version)
        self._version_risk = readings("version_risk_threshold", "A version's highest accepted risk.", version)
        self._version_cost = readings(
            "version_cost_threshold", "With costs: a version's highest accepted cost.", version
        )
        self._learned = readings(
            "correction_labels",
            "The recent labels that correct a version's risk between refreshes. Absent without any.",
            version,
        )

    def show(self, in_use: InUse) -> None:
        self._learned.set({(name or NO_VERSION,): own.labels for (_, name), own in in_use.corrections.items()})
        self._show_main(in_use.main)
        own = {(name or NO_VERSION,): snapshot for name, snapshot in in_use.by_version.items()}
        self._versions.set({(*key, snapshot.manifest.id): 1 for key, snapshot in own.items()})
        self._version_certified.set({key: snapshot.manifest.certified for key, snapshot in own.items()})
        for risk, cost, snapshots in (
            (self._threshold, self._cost_threshold, {(): in_use.main}),
            (self._version_risk, self._version_cost, own),
        ):
            risk.set_function(partial(self._thresholds, snapshots, of_cost=False))
            cost.set_function(partial(self._thresholds, snapshots, of_cost=True))

    def _thresholds(self, snapshots: Mapping[Any, Snapshot], *, of_cost: bool) -> dict[tuple[str, ...], float]:
        """With costs, it is the threshold on cost that moves."""
        found = {}
        for key, snapshot in snapshots.items():
            manifest = snapshot.manifest
            if (own := manifest.cost_threshold if of_cost else manifest.threshold) is not None:
                moved = self.moved_threshold(snapshot) if of_cost == (manifest.cost_threshold is not None) else None
                found[key] = own if moved is None else moved
        return found

    def _show_main(self, snapshot: Snapshot) -> None:
        manifest = snapshot.manifest
        self._info.set({(manifest.id, manifest.judges): 1})
        self._age.set_function(lambda: {(): time.time() - manifest.created_at.timestamp()})
        self._certified.set(manifest.certified)
        self._wanted.set(manifest.policy.has_target)
        self._planned.set({(): manifest.expected.review_rate})
        self._error.set(
            {(): manifest.expected.error} if (manifest.rests_on, manifest.judges) == ("labels", "model") else {}
        )
        mix = snapshot.columns.predictions if snapshot.columns else {}
        self._mix.set({(name,): share for name, share in mix.items() if name in manifest.classes})
        shares: dict[tuple[str, ...], float] = {
            (score, bucket): share
            for score, own in reference_shares(snapshot.baseline.quantiles).items()
            for bucket, share in zip(bucket_names(score), own, strict=True)
        }
        self._risk.set({key[1:]: share for key, share in shares.items() if key[0] == "risk"})
        self._measures.set({key: share for key, share in shares.items() if key[0] not in ("risk", "distance")})


log = logging.getLogger(__name__)


class Follower:
    def __init__(
        self, store: Store, metrics: SnapshotMetrics, most_versions: int = MOST_VERSIONS, *, keyed: bool = False
    ) -> None:
        """If digests must be `keyed` and the store has no secret yet, one of this process's own stands in."""
        self._secret = secrets.token_bytes(16) if keyed else b""
        self.in_use: InUse | None = None
        self.erased = Erased()
        self._store, self._metrics, self._most = store, metrics, most_versions
        self._lock = threading.Lock()
        self._problem: str | None = None
        self.has_looked = threading.Event()

    @property
    def current(self) -> Snapshot | None:
        """The main one."""
        return in_use.main if (in_use := self.in_use) else None

    @property
    def failing(self) -> bool:
        return self._problem is not None

    def for_version(self, model_version: str | None) -> Snapshot | None:
        """The snapshot that judges this version of the model."""
        return in_use.for_version(as_name(model_version)) if (in_use := self.in_use) else None

    def check(self) -> None:
        """Follow the store. Whatever goes wrong there, the last good snapshots stay."""
        with self._lock:
            try:
                self._follow()
                self._problem = None
            except (InputError, OSError) as error:
                self._metrics.load_failures.inc()
                if str(error) != self._problem:
                    keeping = f"Keeping {self.current.manifest.id}." if self.current else "Not scoring yet."
                    log.error("%s %s", error, keeping)
                self._problem = str(error)
            self.has_looked.set()

    def _follow(self) -> None:
        if self._store.erased_count() != len(self.erased.digests):
            self.erased = Erased(self._store.erased())
        wanted = self._store.active()
        if wanted is None:
            if self.current:
                raise InputError(f"The snapshot store {self._store} no longer names a snapshot. Was it deleted?")
            return
        if self._secret and (shared := self._store.secret()):
            self._secret = shared.encode()
        before = dict(self.in_use.by_version) if self.in_use else {}
        main = self._loaded(wanted, [*before.values()])
        others = before.copy()
        try:  # one version's damaged snapshot holds up no other's
            named = [pair for pair in self._store.versions().items() if pair[0] != main.manifest.model_version]
            named, problems = named[max(0, len(named) + 1 - self._most) :], []
            others = {name: before[name] for name, _ in named if name in before}
            for name, snapshot_id in named:
                try:
                    others[name] = self._loaded(snapshot_id, [main, *others.values(), *before.values()])
                except InputError as error:
                    problems.append(error)
            if problems:
                raise problems[0]
        finally:
            in_use = InUse.of(main, *others.values())._replace(secret=self._secret, erased=self.erased)
            for snapshot in in_use.by_version.values():
                self.erased.rows_of(snapshot)  # or the next batch would have to find them
            try:
                in_use = in_use._replace(bulletin=self._store.bulletin())
                in_use = in_use._replace(corrections=self._corrections(in_use))
            finally:  # nor does a snapshot wait for a correction that cannot be read
                self._swap(in_use)

    def _corrections(self, in_use: InUse) -> dict[tuple[str, str | None], Correction]:
        """A pinned snapshot judges as it was fitted."""
        ids = {one.manifest.id for one in in_use.by_version.values()} - {self._store.pinned()}
        return {(own, version): found for own in ids for version, found in self._store.corrections(own).items()}

    def _loaded(self, snapshot_id: str, held: list[Snapshot]) -> Snapshot:
        for snapshot in held:
            if snapshot.manifest.id == snapshot_id:
                self._store.manifest(snapshot_id)  # a worker that restarts will need it to be there still
                return snapshot
        self._store.check_owner(self._metrics.monitor)
        snapshot = self._store.load(snapshot_id).sharing_with(held)
        # The first batch would otherwise pay for compiling the loops and laying out the index.
        blank = batch_of_records([Record("", {}), Record("", {})], snapshot.manifest.inputs)
        Stream().judge(snapshot, blank, blank.valid, Arrivals(np.zeros(2)))
        return snapshot

    def _swap(self, in_use: InUse) -> None:
        if in_use == (before := self.in_use):
            return
        self._metrics.show(in_use)
        self.in_use = in_use
        for snapshot in in_use.by_version.values():
            if not (before and snapshot in before.by_version.values()):
                manifest = snapshot.manifest
                log.info(
                    "Using snapshot %s%s: %d rows, judges the %s, threshold %.4g, %s",
                    manifest.id,
                    f" for the model version {quoted(manifest.model_version)}" if manifest.model_version else "",
                    *(manifest.rows, manifest.judges, manifest.threshold),
                    "certified" if manifest.certified else "not certified",
                )
