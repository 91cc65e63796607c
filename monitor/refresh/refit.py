"""One refresh: read the file and the labels, fit, and publish. It runs in a child process."""

import multiprocessing
import os
import signal
import sqlite3
import threading
import traceback
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from threadpoolctl import threadpool_limits

from monitor.refresh.promotion import promote, usable_active
from monitor.refresh.selection import Selection, select
from monitor.settings import Settings
from monitor.state.database import Database
from monitor.state.labeled import Stored
from monitor.store import Store
from reference.core import InputError, as_name
from reference.offline import fit_rows, labeled_rows, read_table, training_from_file
from reference.serving import Manifest


@dataclass(frozen=True)
class Outcome:
    snapshot: str | None = None
    held_back: str | None = None
    warnings: list[str] = field(default_factory=list)
    unused: dict[str, int] = field(default_factory=dict)
    error: str | None = None
    bad_input: bool = False  # trying again cannot help until a person changes something


def refit(settings: Settings, path: Path) -> Outcome:
    reference, options, store = settings.reference, settings.fit_options, Store(settings.snapshots)
    file, roles = labeled_rows(read_table(path, encoding=reference.encoding, decimal=reference.decimal), options)
    if not file.versions.astype(bool).any():
        file = file.with_version(options.model_version)
    # Producers that send arrays keep the order that they were built for, however the file is rearranged.
    if (active := usable_active(store)) and set(roles.schema.names) <= set(active.manifest.inputs.positions):
        roles = replace(roles, schema=roles.schema.model_copy(update={"positions": active.manifest.inputs.positions}))
    with closing(Database(settings.state.path)) as database:
        store.claim(database.fact("curator_id"))
        last_in_use = Manifest.model_validate_json(noted) if (noted := database.fact("in_use")) else None
        classes = {*map(as_name, reference.classes), *(active.manifest.classes if active else ())} - {None}
        rebaselines = database.fact("rebaselines")
        outcomes = partial(_with_outcomes, settings=settings, database=database)
        chosen = select(
            file, roles.schema, database, reference.max_rows, options.group, set(map(str, classes)), outcomes
        )
        roles.warnings.extend(chosen.warnings)
        options = options.model_copy(update={"model_version": chosen.model_version})
        training = None
        if reference.training:
            training = training_from_file(
                *(reference.training, chosen.rows, roles.schema, options),
                earlier=active,
                is_erased=chosen.is_erased if chosen.erased else None,
                encoding=reference.encoding,
                decimal=reference.decimal,
            )
        candidate = fit_rows(
            chosen.rows, roles, options, normal=chosen.normal, skipped=chosen.skipped, training=training
        )
        if database.fact("rebaselines") != rebaselines:  # this candidate would undo it
            return refit(settings, path)
    manual = settings.snapshots.promotion == "manual"
    held_back = promote(store, candidate, manual=manual, held_out=chosen.held_out, last_in_use=last_in_use)
    _erase_from(store, chosen, settings)
    return Outcome(candidate.manifest.id, held_back, candidate.manifest.warnings, chosen.unused)


def _with_outcomes(stored: Stored, settings: Settings, database: Database) -> Stored:
    """A history that is away fails the refresh, rather than let a snapshot forget all that it has taught."""
    if not settings.history.keep_days:
        return stored
    from monitor.refresh.outcomes import with_outcomes

    return with_outcomes(stored, settings, database)


def _erase_from(store: Store, chosen: Selection, settings: Settings) -> None:
    """After each refresh, until no stored snapshot holds an erased row."""
    with closing(Database(settings.state.path)) as database:
        if len(chosen.erased) != (database.fact("erased_in_store") or 0) and not store.erase(chosen.is_erased)[1]:
            database.set_fact("erased_in_store", len(chosen.erased))


def refit_in_child(settings: Settings, path: Path, parent: Connection, scoring: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(5 if scoring else 0)  # scoring comes first, unless it is waiting for this fit
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the libraries not yet loaded
    try:
        with threadpool_limits(1):
            parent.send(refit(settings, path))
    except (InputError, OSError, sqlite3.Error) as error:
        parent.send(Outcome(error=str(error), bad_input=isinstance(error, InputError)))
    except MemoryError:
        parent.send(Outcome(error="The fit ran out of memory. Give it more, or lower reference.max_rows."))
    except Exception as error:
        parent.send(Outcome(error=f"The fit raised {type(error).__name__}: {error}\n{traceback.format_exc()}"))


def _end_with_parent() -> None:
    """An orphan could publish over the work of the curator that replaced its parent."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
