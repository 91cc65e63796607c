"""Whatever is done to labels, the site, the fit, the export, the report and the metrics say the same."""

import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from harness.monitors import sql
from harness.traffic import traffic
from monitor.history import upkeep
from monitor.labels import recovery
from monitor.labels.desk import AnswerInput, Seat
from monitor.labels.queue import Conflict
from monitor.labels.sqlite import FILE
from monitor.messages.record import digest_text, id_digest
from tests.one_home.rig import CLASSES, Home, name_of

BODIES = traffic(100, seed=1)[0]
IDS, LABELS, PLACES = st.sampled_from("abcd"), st.sampled_from([*CLASSES, "maybe"]), st.integers(0, 99)
has_records = precondition(lambda self: self.verdicts)


class Labeling(RuleBasedStateMachine):
    """`said` is all that was said, in order. `truth` works out from it what must stand."""

    def __init__(self, snapshot, state):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.home, self.unused = Home(self.folder, snapshot, state=state), iter(BODIES)
        self.verdicts, self.bodies, self.stored, self.erased, self.said = {}, {}, set(), set(), []

    def teardown(self):
        self.home.close()
        shutil.rmtree(self.folder)

    def pick(self, place, among=None):
        names = sorted(self.verdicts if among is None else among)
        return names[place % len(names)]

    def note(self, name, by_id, label, is_outcome=False):
        """A label with an id alone means a record only if no other has that id."""
        is_ambiguous = by_id and sum(other[0] == name[0] for other in self.verdicts) > 1
        self.said.append((name[0], None if is_ambiguous else name, label, is_outcome))

    def truth(self):
        readings, outcomes = (
            {name: label for _, name, label, kind in self.said if kind == own} for own in (False, True)
        )
        return {name: label for name, label in (readings | outcomes).items() if label and name in self.verdicts}

    @initialize()
    def begin(self):
        for name in "abb":
            self.arrive(name, True)

    @rule(name=IDS, reviewed=st.booleans())
    def arrive(self, name, reviewed):
        if name not in self.erased:
            (verdict,) = self.home.serve([body := next(self.unused) | {"id": name}], reviewed=reviewed)
            self.verdicts[name_of(verdict)], self.bodies[name_of(verdict)] = verdict, body
            self.stored.update([name_of(verdict)] * reviewed)

    @rule(label=LABELS, undone=st.booleans())
    def answer(self, label, undone):
        seat, desk = Seat("first", "first"), self.home.desk
        if record := desk.take(seat):
            desk.answer(seat, record.key, AnswerInput("label", label))
            self.note(name := (record.id, digest_text(record.digest)), False, label)
            if undone:
                desk.undo(seat)
                self.note(name, False, None)

    @has_records
    @rule(place=PLACES, by_id=st.booleans(), label=LABELS | st.none())
    def label_elsewhere(self, place, by_id, label):
        name = self.pick(place)
        self.home.tell({"id": name[0], "label": label} | ({} if by_id else {"digest": name[1]}))
        self.note(name, by_id, label)

    @precondition(lambda self: self.stored)
    @rule(place=PLACES, label=LABELS | st.none())
    def correct_or_withdraw(self, place, label):
        name = self.pick(place, self.stored)
        if any(own == name and is_outcome for _, own, _, is_outcome in self.said):
            with pytest.raises(Conflict, match="imported outcome"):
                self.home.correct(name, label)
        else:
            self.home.correct(name, label)
            self.note(name, False, label)

    @has_records
    @rule(place=PLACES, by_id=st.booleans(), label=st.sampled_from(CLASSES))
    def import_outcome(self, place, by_id, label):
        name = self.pick(place)
        self.home.import_outcomes({(name[0], None if by_id else name[1]): label})
        self.note(name, by_id, label, True)

    @has_records
    @rule(place=PLACES)
    def replay(self, place):
        body = self.bodies[name := self.pick(place)]
        self.home.serve([body | {"features": dict(reversed(body["features"].items()))}], reviewed=name in self.stored)

    @precondition(lambda self: len({name for name, _ in self.verdicts}) > 1)
    @rule(place=PLACES)
    def erase(self, place):
        self.erased.add(gone := self.pick(place)[0])
        self.home.tell({"id": gone, "erase": True})
        self.home.upkeep.erase()
        self.verdicts = {name: verdict for name, verdict in self.verdicts.items() if name[0] != gone}
        self.stored, self.said = self.stored & self.verdicts.keys(), [one for one in self.said if one[0] != gone]

    @rule()
    def catch_up(self):
        self.home.sender.send()
        self.home.take_in()
        self.home.upkeep.hand_labels_over()
        upkeep.merge(self.home.archive, time.time() + 700, {id_digest(name) for name in self.erased})

    @rule(how=st.sampled_from(["restart", "rebuild", "rebuild from nothing"]))
    def reopen(self, how):
        how = how if self.home.database.folder else "restart"  # only a file is rebuilt
        if how == "rebuild from nothing":  # which loses what is on no topic
            self.home.sender.send()
        self.home.close()
        if how == "rebuild from nothing":
            (self.home.database.folder / FILE).unlink()
        if how != "restart":
            recovery.rebuild(self.home.database.folder, None)
        self.home.open()
        self.home.take_in()

    @invariant()
    def all_agree(self):
        home, truth = self.home, self.truth()
        wrong = {name for name, label in truth.items() if label != self.verdicts[name]["prediction"]}
        assert home.exported() == truth
        cells = Counter((label, self.verdicts[name]["prediction"]) for name, label in truth.items())
        report = home.reported()
        assert {(one.label, one.prediction): one.records for one in report.confusion} == cells
        assert report.overall.records == len(self.verdicts)

        home.upkeep.read_outcomes()  # which the running curator does every few seconds
        assert {name: home.on_the_site(name) for name in self.stored} == {name: truth.get(name) for name in self.stored}
        assert home.fitted() == truth
        asked = sql(home.database, "SELECT id, digest FROM records WHERE asked AND accepted")
        asked = {(name, digest_text(digest)) for name, digest in asked}
        metric, audited = home.metrics(), asked & truth.keys()
        assert metric("audited_accepted_records", state="labeled") == len(audited)
        assert metric("audited_error_ratio", bound="observed") == (
            len(audited & wrong) / len(audited) if audited else None
        )
        assert metric("review_queue_records") == len(self.stored - truth.keys())
        is_any_ambiguous = any(name is None and label for _, name, label, _ in self.said)
        assert bool(metric("unused_labels", reason="ambiguous")) == is_any_ambiguous


@pytest.mark.slow
def test_after_every_step_all_readers_agree(loans_snapshot, new_state):
    how = {
        "derandomize": True,
        "deadline": None,
        "phases": [Phase.generate],
        "suppress_health_check": list(HealthCheck),
    }
    run_state_machine_as_test(
        lambda: Labeling(loans_snapshot, new_state()), settings=settings(max_examples=5, stateful_step_count=14, **how)
    )
