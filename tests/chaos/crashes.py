"""Work that a child process does until it kills itself, as kill -9 would, just before its nth step."""

import itertools
import multiprocessing
import os
import signal
import sys
from types import SimpleNamespace

from sqlalchemy import Engine, event

from monitor.labels.database import Database
from monitor.labels.intake import Intake
from monitor.snapshots.store import Store

_FILE_EVENTS = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"}


def was_killed(work, step, *arguments):
    """False if the work has fewer steps than that, and so finished."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "pytest"])  # so that each child starts in milliseconds
    child = context.Process(target=work, args=(step, *arguments))
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0


def write_down(step, folder, labels_topic, batches):
    """A step is an SQL statement."""
    database, next_step = Database(folder), _countdown(step)
    event.listen(Engine, "before_cursor_execute", next_step)
    event.listen(Engine, "commit", next_step)
    for batch in batches:
        Intake(database, labels_topic).write(batch)


def publish(step, settings, manifest, files):
    """A step is opening, making, renaming or removing a file or a folder, or writing to a file."""
    store, next_step = Store(settings), _countdown(step)
    sys.addaudithook(lambda name, _: name in _FILE_EVENTS and next_step())
    sys.setprofile(lambda _, kind, call: kind == "c_call" and call.__name__ == "write" and next_step())
    store.publish(SimpleNamespace(manifest=manifest, files=lambda: files))  # packed already: that is no step
    os._exit(0)  # an orderly exit has steps of its own


def _countdown(step):
    steps = itertools.count()

    def next_step(*_):
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    return next_step
