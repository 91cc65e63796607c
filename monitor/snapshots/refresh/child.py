"""The process that a refresh runs in, so that it can neither slow scoring down nor take it down."""

import multiprocessing
import os
import signal
import sqlite3
import threading
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from threadpoolctl import threadpool_limits

from monitor.messages.record import Record
from monitor.settings import Settings
from monitor.snapshots.refresh.refit import Outcome, refit
from reference.core import InputError


class Child:
    def __init__(self, settings: Settings, path: Path | None, sample: Sequence[Record], *, scoring: bool) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would inherit the clients' threads and locks
        self._pipe, childs_end = context.Pipe(duplex=False)
        self.process = context.Process(
            target=refit_in_child, args=(settings, path, childs_end, scoring, sample), daemon=True
        )
        self.process.start()
        childs_end.close()

    def outcome(self) -> Outcome | None:
        """None while it is at work."""
        if self.process.is_alive() and not self._pipe.poll():
            return None
        try:
            outcome: Outcome = self._pipe.recv()
        except EOFError:
            self.process.join()
            code = self.process.exitcode
            killed = " It was killed, as a process is when memory runs out." if code == -signal.SIGKILL else ""
            outcome = Outcome(error=f"The fit ended with exit code {code}.{killed}")
        self._pipe.close()
        return outcome

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        self._pipe.close()


def refit_in_child(
    settings: Settings, path: Path | None, parent: Connection, scoring: bool, sample: Sequence[Record] = ()
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(5 if scoring else 0)  # scoring comes first, unless it is waiting for this fit
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the libraries not yet loaded
    try:
        with threadpool_limits(1):
            parent.send(refit(settings, path, sample))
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
