"""One refresh: read the file and the labels, fit, and publish."""

import time
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from monitor.labels.curators import Led
from monitor.labels.database import Database
from monitor.labels.erasure import erase_digests
from monitor.labels.labeled import FirstLabels, Stored, count_first_labels
from monitor.labels.versions import expect_version, gone_versions
from monitor.messages.record import Record
from monitor.settings import Settings
from monitor.snapshots.changes import ChangeLog
from monitor.snapshots.refresh.bootstrap import Described, lending_classes, starting_point
from monitor.snapshots.refresh.first_fit import lacking
from monitor.snapshots.refresh.own_columns import on_own_columns
from monitor.snapshots.refresh.promotion import promote, usable, usable_active
from monitor.snapshots.refresh.selection import Selection, VersionRows, select
from monitor.snapshots.refresh.stored_rows import Soundness, judged
from monitor.snapshots.refresh.versions import VersionState
from monitor.snapshots.store import Store
from reference.core import InputError, Schema, as_name, quoted
from reference.offline import (
    Roles,
    Rows,
    SharedFit,
    Table,
    Training,
    fit_rows,
    fit_unlabeled,
    labeled_rows,
    read_table,
    training_from_file,
)
from reference.serving import Manifest, Snapshot


@dataclass(frozen=True)
class Outcome:
    snapshot: str | None = None  # the main one
    held_back: str | None = None
    warnings: list[str] = field(default_factory=list)
    unused: dict[str, int] = field(default_factory=dict)
    error: str | None = None
    bad_input: bool = False  # trying again cannot help until a person changes something
    others: dict[str, str | None] = field(default_factory=dict)  # the other versions' snapshots, and why any is held
    version_labels_needed: list[tuple[str | None, int]] = field(default_factory=list)
    # With reference.bootstrap, while the labels are too few to fit: those that it could use, and those that were there.
    usable: FirstLabels | None = None
    stored: FirstLabels = field(default_factory=FirstLabels)

    @property
    def held(self) -> dict[str, str]:
        return {own: why for own, why in [(self.snapshot, self.held_back), *self.others.items()] if own and why}


def refit(settings: Settings, path: Path | None, sample: Sequence[Record] = (), leader: str = "") -> Outcome:
    """Without a file, `sample` is what the input topic holds. On a shared database, the `leader` has asked for it."""
    with closing(Database(settings.state.place)) as database:
        while (outcome := _Refit(settings, Led(database, leader)).run(path, sample)) is None:
            pass
    return outcome


class _Refit:
    def __init__(self, settings: Settings, database: Led) -> None:
        self._settings, self._database, self._store = settings, database, Store(settings.snapshots, database.fence)
        self._store.check_owner(settings.name)
        self._store.claim(database.fact("curator_id"))
        erase_digests(database, self._store.erased())
        self._active, self._changes = usable_active(self._store), ChangeLog(settings.snapshots)
        self._last_in_use = Manifest.model_validate_json(noted) if (noted := database.fact("in_use")) else None

    def run(self, path: Path | None, sample: Sequence[Record]) -> Outcome | None:
        """None if an operator has set a new baseline meanwhile, which these candidates would undo."""
        database, active, described = self._database, self._active, None
        with database.read() as db:
            rebaselines, stored = database.fact("rebaselines"), FirstLabels() if path else count_first_labels(db)
        if path:
            file, roles = self._read(path)
        else:
            in_use = active.manifest if active else self._last_in_use
            file, roles, described = starting_point(
                self._ignoring(self._settings.review.media), sample, in_use, database
            )
        chosen = self._select(file, roles.schema, described.classes if described else [])
        if not path and (too_few := lacking(chosen.main, roles.schema)):
            return replace(self._without_labels(described, chosen), usable=too_few, stored=stored)
        roles.warnings.extend(chosen.warnings)
        candidates, failures = self._fit(chosen, roles, keeps_columns=not path)
        if database.fact("rebaselines") != rebaselines:
            return None
        self._store.retire(chosen.choice.crowded_out)
        # The main one goes last, so that no version is judged by another's snapshot in between.
        held = {one.manifest.id: self._promote(one, own.held_out, own is chosen.main) for own, one in candidates[::-1]}
        self._erase(chosen)
        self._changes.prune()
        main = candidates[0][1].manifest
        warnings = main.warnings + self._retire_damaged({own.model_version for own in chosen.versions})
        for own, one in candidates[1:]:
            news = (warning for warning in one.manifest.warnings if warning not in main.warnings)
            warnings += [f"Model version {quoted(own.model_version)}: {warning}" for warning in news]
        needed, error = list(chosen.choice.labels_needed.items()), " ".join(failures) or None
        return Outcome(
            main.id, held.pop(main.id), warnings, chosen.unused, error, others=held, version_labels_needed=needed
        )

    def _read(self, path: Path) -> tuple[Rows, Roles]:
        table, active = read_table(path, **self._settings.reference.reading), self._active
        options = self._ignoring(media_columns(table, self._settings.review.media).values()).fit_options
        file, roles = labeled_rows(table, options)
        if not file.versions.astype(bool).any():
            file = file.with_version(options.model_version)
        # Producers that send arrays keep the order that they were built for, however the file is rearranged.
        if active and set(roles.schema.names) <= set(active.manifest.inputs.positions):
            roles = replace(
                roles, schema=roles.schema.model_copy(update={"positions": active.manifest.inputs.positions})
            )
        return file, roles

    def _ignoring(self, columns: Collection[str]) -> Settings:
        """The address of a picture is no feature."""
        own = self._settings.reference
        more = own.model_copy(update={"ignore": tuple(dict.fromkeys([*own.ignore, *columns]))})
        return self._settings.model_copy(update={"reference": more})

    def _select(self, file: Rows, schema: Schema, classes: Sequence[str]) -> Selection:
        settings, database, reference = self._settings, self._database, self._settings.reference
        active = self._active.manifest if self._active else None
        known = {*classes, *filter(None, map(as_name, reference.classes)), *(active.classes if active else ())}
        known.update(database.fact("first_classes") or ())
        in_use = [active.model_version] if active and active.rests_on == "labels" else []
        with suppress(InputError):  # the promotion mends a damaged note
            in_use += self._store.versions() if in_use else ()
        with database.read() as db:
            gone = gone_versions(db, reference.retire_after_seconds)
        state = VersionState(reference.model_version, in_use, gone=gone, most=reference.max_versions)
        soundness = Soundness(self._changes.known())
        outcomes = partial(_with_outcomes, settings=settings, database=database, soundness=soundness)
        return select(file, schema, database, reference.max_rows, reference.group, known, outcomes, state, soundness)

    def _fit(
        self, chosen: Selection, roles: Roles, *, keeps_columns: bool
    ) -> tuple[list[tuple[VersionRows, Snapshot]], list[str]]:
        """The candidates, and why a version other than the main one has none."""
        training, common = self._training(chosen.main.rows, roles.schema, chosen), _common(chosen, roles.schema)
        active, candidates, failures = self._active, [], []
        # The first sample of a bootstrap says more of the columns than the first few labels do.
        columns = active.columns if keeps_columns and active and active.manifest.inputs == roles.schema else None
        for own in chosen.versions:
            options = self._settings.fit_options.model_copy(update={"model_version": own.model_version})
            known: dict[str, Any] = {"normal": own.normal, "skipped": own.skipped, "common": common, "columns": columns}
            try:
                if apart := on_own_columns(
                    own, chosen.stored, roles.schema, self._schema_of(own.model_version), options
                ):
                    candidates.append((own, fit_rows(apart[0].rows, apart[1], options, skipped=apart[0].skipped)))
                else:
                    candidates.append((own, fit_rows(own.rows, roles, options, training=training, **known)))
            except InputError as error:
                if own is chosen.main:
                    raise
                failures.append(f"Model version {quoted(own.model_version)}: {error}")
        return candidates, failures

    def _schema_of(self, version: str | None) -> Schema | None:
        with suppress(InputError, KeyError):
            return self._store.manifest(self._store.versions()[version]).inputs
        return None

    def _without_labels(self, described: Described | None, chosen: Selection) -> Outcome:
        active = self._active
        if described is None or (active and active.manifest.rests_on == "labels"):
            return Outcome(unused=chosen.unused)
        training = self._training(lending_classes(described), described.roles.schema, chosen)
        snapshot = fit_unlabeled(
            described.rows, described.roles, described.classes, self._settings.fit_options, training
        )
        return Outcome(
            snapshot.manifest.id, self._promote(snapshot, [], True), snapshot.manifest.warnings, chosen.unused
        )

    def _training(self, rows: Rows, schema: Schema, chosen: Selection) -> Training | None:
        reference = self._settings.reference
        if reference.training is None:
            return None
        return training_from_file(
            *(reference.training, rows, schema, self._settings.fit_options),
            earlier=self._active,
            is_erased=chosen.is_erased if chosen.erased else None,
            **reference.reading,
        )

    def _promote(self, candidate: Snapshot, held_out: Sequence[tuple[Record, str]], main: bool) -> str | None:
        if candidate.manifest.rests_on == "labels":
            with self._database.write() as db:
                expect_version(db, candidate.manifest.model_version, time.time())
        manual = self._settings.snapshots.promotion == "manual"
        return promote(
            self._store, candidate, manual=manual, held_out=held_out, last_in_use=self._last_in_use, main=main
        )

    def _retire_damaged(self, fitted: Collection[str | None]) -> list[str]:
        """Those snapshots that no fit will replace, and that would otherwise fail to load for ever."""
        try:
            others = {name: own for name, own in self._store.versions().items() if name not in fitted}
        except InputError:
            return []
        if damaged := {name: own for name, own in others.items() if not usable(self._store, own)}:
            self._store.retire(damaged)
        return [f"The damaged snapshot {own} is retired, and this one judges its version." for own in damaged.values()]

    def _erase(self, chosen: Selection) -> None:
        """After each refresh, until no stored snapshot holds an erased row."""
        is_new = len(chosen.erased) != (self._database.fact("erased_in_store") or 0)
        if is_new and not self._store.erase(chosen.is_erased)[1]:
            self._database.set_facts(erased_in_store=len(chosen.erased))


def media_columns(table: Table, names: Sequence[str]) -> dict[str, str]:
    """For those of `review.media` that the table has."""
    return {name: column for name in names if (column := table.find(name) or table.find(f"context.{name}"))}


def _common(chosen: Selection, schema: Schema) -> SharedFit | None:
    if len(chosen.versions) == 1:
        return None
    pools = [(own.rows + own.skipped.rows, own.model_version) for own in chosen.versions]
    return SharedFit(frozenset(name for rows, version in pools for name in rows.names[judged(rows, schema, version)]))


def _with_outcomes(stored: Stored, settings: Settings, database: Database, soundness: Soundness) -> Stored:
    """A history that is away fails the refresh, rather than let a snapshot forget all that it has taught."""
    if not settings.history.keep_days:
        return stored
    from monitor.snapshots.refresh.outcomes import with_outcomes

    return with_outcomes(stored, settings, database, soundness)
