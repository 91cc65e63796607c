"""What the labels of a first day still lack for a fit, and the countdown that reviewers see."""

import logging
import time
from collections import Counter

from monitor.labels.database import Database
from monitor.labels.labeled import FirstLabels, count_first_labels, has_waiting_audit
from monitor.metrics import Readings
from monitor.snapshots.refresh.bootstrap import LEAST_RECORDS
from monitor.snapshots.refresh.selection import VersionRows
from monitor.snapshots.refresh.stored_rows import judged
from reference.core import Schema

log = logging.getLogger(__name__)

NEEDED = FirstLabels(audits=100, errors=5, second_class=5)
_WORDS = ("random audits labeled", "of the model's errors found", "labels given to a second class")
_DONE_SECONDS = 86_400


def lacking(chosen: VersionRows, schema: Schema) -> FirstLabels | None:
    """What a fit could use, unless it is enough."""
    rows = chosen.rows
    own = judged(rows, schema, chosen.model_version)
    found = FirstLabels(
        int((own & rows.sampled).sum()) + len(chosen.held_out),
        NEEDED.errors if schema.outputs == "none" else int((own & (rows.records.predictions != rows.labels)).sum()),
        sorted([0, 0, *Counter(rows.labels.tolist()).values()])[-2],
    )
    return None if _is_enough(found) else found


def _is_enough(found: FirstLabels) -> bool:
    return all(count >= least for count, least in zip(found, NEEDED, strict=True))


class Countdown:
    """A refresh says what a fit could use. Until the next one, the labels that come are added to that."""

    def __init__(self, database: Database, gauge: Readings) -> None:
        self._database, self._gauge = database, gauge
        self._counts: tuple[FirstLabels, FirstLabels] | None = None  # usable, and stored
        self._notices: list[str] = []
        self._done_at: float = database.fact("first_fit_at") or 0
        self.is_done = False

    @property
    def notices(self) -> list[str]:
        done = "The first fit is done, and the risk now rests on your labels. Further ones keep it fresh."
        return self._notices or [done] * (time.time() - self._done_at < _DONE_SECONDS)

    def await_traffic(self, topic: str, records: int) -> None:
        if not self._notices:
            log.info("Waiting for %d records in %s. It has %d.", LEAST_RECORDS, topic, records)
        self._notices = [f"Nothing is scored until {topic} has {LEAST_RECORDS} records. It has {records}."]
        self._gauge.set({(): NEEDED.audits})

    def count_from(self, usable: FirstLabels | None, stored: FirstLabels, *, is_in_use: bool) -> None:
        """Nothing is `usable` once a fit has been made, which may or may not be in use."""
        if self._counts and not usable and is_in_use:
            self._done_at = time.time()
            self._database.set_facts(first_fit_at=self._done_at)
        self._counts, self._notices, self.is_done = usable and (usable, stored), [], False
        self._gauge.set({})
        self.update()

    def update(self) -> None:
        if self._counts is None:
            return
        with self._database.read() as db:
            stored, has_audit = count_first_labels(db), has_waiting_audit(db)
        found = FirstLabels(
            *(max(0, usable + now - then) for usable, then, now in zip(*self._counts, stored, strict=True))
        )
        short = [
            (count, least, words) for count, least, words in zip(found, NEEDED, _WORDS, strict=True) if count < least
        ]
        self._gauge.set({(): max((least - count for count, least, _ in short), default=0)})
        self.is_done = not short
        if self.is_done:
            self._notices = ["The labels are being checked for the first fit."]
            return
        where = "Audits are mixed into the queue." if has_audit else "No audit waits now: they come with new records."
        counts = "; ".join(f"{count} of {least} {words}" for count, least, words in short)
        self._notices = [f"Before the first fit: {counts}." + f" {where}" * (found.audits < NEEDED.audits)]
