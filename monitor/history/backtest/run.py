"""A file of traffic through a worker's judge, in order, summed up as a timeline."""

from collections.abc import Iterator

import numpy as np

from monitor.history.backtest.notices import Labels, Notices
from monitor.history.backtest.traffic import Logged, TrafficFile
from monitor.messages.record import STEM_BITS
from monitor.metrics import Registry
from monitor.settings import PolicySettings
from monitor.snapshots.changes import Known, Note
from monitor.worker.judge import Judge
from monitor.worker.judged import Judged
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.watch import StreamWatch
from reference.core import Bools, Cells, Floats, InputError, Ints, as_category, as_names
from reference.offline import (
    BEFORE,
    MOST_VALUES,
    Axis,
    Groups,
    Incident,
    Moment,
    Outcomes,
    Peer,
    Periods,
    Timeline,
    Times,
    moment,
    sorted_by_harm,
    terms,
)
from reference.serving import MOST_LABELS, Change, Correction, Labeled, Seen, Snapshot, learn

_NAME = "backtest"
_ROW_SECONDS = 60  # without times, rows count as this far apart, so that what a stream remembers goes by records


class Backtest:
    def __init__(
        self, traffic: TrafficFile, snapshot: Snapshot, time: str | None, by: str | None, learn: int | None = None
    ) -> None:
        for name, flag in ((time, "--time"), (by, "--by")):
            if name is not None:
                traffic.require(name, flag)
        if learn is not None and traffic.label is None:
            raise InputError(
                f"--learn needs the true classes, and {traffic.name} has no column of them. Check --label."
            )
        self._late_labels = None if learn is None else LateLabels(learn)
        self._traffic, self._snapshot = traffic, snapshot
        metrics = WorkerMetrics(Registry(_NAME))
        self._watch = StreamWatch(_NAME, None, metrics)
        self._judge = Judge(PolicySettings(audit_rate=0) if learn is None else PolicySettings(), self._watch, metrics)
        self._axis: Axis = "row" if time is None else "time"
        self._times = None if time is None else Times(time)
        self._periods, self._groups = Periods(self._axis), None if by is None else Groups(by)
        self._labels, self._notices = Labels(snapshot.manifest), Notices(snapshot.manifest)
        self._peer = Peer()
        self._results = Results()
        self._changes: dict[Change, Note] = {}  # in order; the watch itself forgets old ones

    def batches(self) -> Iterator[Judged]:
        late = self._late_labels
        for logged in self._traffic.parts(STEP if late else None):
            times, part = self._times_of(logged), logged.part
            judged = self._judge.decide_batch(
                self._snapshot,
                logged.batch,
                logged.ids,
                np.arange(part.start, part.start + len(part)) << STEM_BITS,
                logged.versions,
                self._clock(times),
                None,
                late.correction if late else None,
            )
            self._judge.account(judged)
            labeled, wrong = self._labels.read(part, self._traffic.label, judged.verdicts.prediction)
            self._add(logged, judged, times, labeled, wrong)
            if late:
                late.add(judged, labeled, wrong, part.start)
            yield judged

    def timeline(self) -> Timeline:
        """Call it once, after the last batch."""
        periods, by = self._periods.finish(), self._groups.finish() if self._groups else None
        warnings = [
            line for source in (self._notices, self._labels, self._times) if source for line in source.warnings()
        ]
        if by and not by.complete:
            warnings.append(f"--by tells only the first {MOST_VALUES:,} values apart. Later ones are among the others.")
        known = [Known([note], None) for note in sorted(self._changes.values(), key=lambda note: note.start)]
        incidents, changes = sorted_by_harm(
            [(self._listed(one), one.is_incident) for one in known],
            lambda at: self._results.around(known[at].start.timestamp(), known[at].last.last_seen.timestamp()),
        )
        return Timeline(
            snapshot=self._snapshot.manifest.id,
            judges=self._snapshot.manifest.judges,
            overall=self._periods.overall().beside(self._peer),
            unknown_labels=self._labels.unknown,
            incidents=None if self._snapshot.columns is None else incidents,
            changes=changes,
            axis=self._axis,
            period_width=self._periods.width,
            periods=periods,
            by=by,
            warnings=warnings,
        )

    def _times_of(self, logged: Logged) -> Floats:
        part = logged.part
        if self._times is None:
            return part.start + 1 + np.arange(len(part), dtype=float)
        return self._times.read(part, self._traffic.cells(part, self._times.column), logged.batch.valid)

    def _clock(self, times: Floats) -> Floats:
        return times if self._times else times * _ROW_SECONDS

    def _moment(self, seconds: float) -> Moment:
        return moment(seconds if self._times else seconds / _ROW_SECONDS, self._axis)

    def _add(self, logged: Logged, judged: Judged, times: Floats, labeled: Bools, wrong: Bools) -> None:
        part, verdicts = logged.part, judged.verdicts
        each = terms(verdicts.decision, verdicts.risk, labeled, wrong, self._watch.drifting)
        self._periods.add(times, each)
        self._peer.add(judged.batch.confidence[judged.valid], wrong[judged.valid])
        if self._groups:
            self._groups.add(as_names(self._traffic.cells(part, self._groups.column), as_category), each)
        self._notices.add(part, judged)
        if self._traffic.label:
            self._results.add(judged, labeled, wrong)
        self._changes |= self._watch.changes.notes(but={one for one, note in self._changes.items() if note.ended})

    def _listed(self, known: Known) -> Incident:
        start, end = (self._moment(at.timestamp()) for at in (known.start, known.last.last_seen))
        return known.listed().model_copy(update={"start": start, "end": None if known.is_open else end})


STEP = 100  # records that are judged between two corrections


class LateLabels:
    """`late` is in records."""

    def __init__(self, late: int) -> None:
        self.correction: Correction | None = None
        self._late, self._back = late, 0  # and how many of the labels have been learned from
        self._asked: Labeled | None = None
        self._places: Ints = np.empty(0, int)

    def add(self, judged: Judged, labeled: Bools, wrong: Bools, start: int) -> None:
        """`start` is the place of the first record in the file."""
        verdicts = judged.verdicts
        rows = np.flatnonzero(((verdicts.decision == "review") | judged.audit) & labeled)
        seen = Seen.of(judged.batch, judged.snapshot_risk, judged.scores.points, verdicts.prediction)
        new = Labeled(*seen, wrong, verdicts.decision != "review", judged.times).take(rows)
        asked, places = self._asked.then(new) if self._asked else new, np.append(self._places, start + rows)
        if (back := int(np.searchsorted(places, start + len(wrong) - self._late))) > self._back:
            self.correction = learn(judged.snapshot, asked.take(slice(back)))
        old = max(0, back - MOST_LABELS)
        self._asked, self._places, self._back = asked.take(slice(old, None)), places[old:], back - old


_KEPT = np.dtype([("time", float), ("outcome", bool, 3)])


class Results:
    def __init__(self) -> None:
        self._parts: list[Cells] = [np.empty(0, _KEPT)]

    def add(self, judged: Judged, labeled: Bools, wrong: Bools) -> None:
        part = np.empty(len(wrong), _KEPT)
        part["time"] = judged.times
        part["outcome"] = np.column_stack([labeled, wrong, judged.verdicts.suspect_features.astype(bool)])
        self._parts.append(part[judged.valid])

    def around(self, start: float, end: float) -> Outcomes | None:
        """None unless the period is labeled whole."""
        (rows,) = self._parts = [np.concatenate(self._parts)] if len(self._parts) > 1 else self._parts
        before, during = rows[rows["time"] < start][-BEFORE:], rows[(rows["time"] >= start) & (rows["time"] <= end)]
        return Outcomes.of(before["outcome"], during["outcome"])
