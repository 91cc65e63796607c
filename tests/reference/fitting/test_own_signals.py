"""A score of the user's own, which knows what the features do not."""

import numpy as np
import pytest
from scipy.special import expit

import reference
from monitor.messages.batching import batch_of_records
from monitor.messages.record import Record
from reference import InputError
from reference.data.tables.table import as_table
from reference.offline import batch_of
from reference.serving import Arrivals, Stream
from reference.stats.risk_coverage import augrc

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def world(count, seed):
    """The second model's score is that of "yes", so which way it points depends on the served class."""
    rng = np.random.default_rng(seed)
    seen, hidden = rng.normal(size=(2, count)) * 2
    labels, served = (np.where(odds > 0, "yes", "no") for odds in (seen + hidden, seen))
    wrong = labels != served
    own = {"second": expit(seen + hidden + rng.normal(size=count)), "agreeing": rng.binomial(5, 0.9 - 0.5 * wrong)}
    return own | {"noise": rng.random(count)}, labels, {"prediction": served, "confidence": expit(abs(seen))}, wrong


def fitted(name, **more):
    own, labels, outputs, _ = world(500, 0)
    return reference.fit({name: own[name]} | more, labels, **outputs, signals=name)


@pytest.mark.parametrize(("name", "most"), [("second", 0.85), ("agreeing", 0.85), ("noise", 1.02)])
def test_a_signal_counts_for_what_it_knows_whichever_way_it_points(name, most):
    own, _, outputs, wrong = world(3_000, 1)
    assert augrc(fitted(name).score(own, **outputs).risk, wrong) < most * augrc(-outputs["confidence"], wrong)


def test_it_is_stored_is_no_feature_and_may_be_in_a_records_context_or_missing(tmp_path):
    fitted("second", size=np.arange(500) % 7).save(tmp_path)
    snapshot = reference.load(tmp_path)
    assert snapshot.manifest.inputs.names == ["size"]
    records = [
        Record("a", {"size": 1, "second": 0.01}, "yes", confidence=0.8),
        Record("b", {"size": 1}, "yes", confidence=0.8, context={"second": 0.01}),
        Record("c", {"size": 1}, "yes", confidence=0.8),
        Record("d", {"size": 1, "second": 0.999}, "yes", confidence=0.8),
    ]
    verdicts, scores = snapshot.judge(batch_of_records(records, snapshot.manifest.inputs), np.ones(4, bool))
    assert verdicts.risk[0] == verdicts.risk[1] > verdicts.risk[2] > verdicts.risk[3]
    assert snapshot.raised_by(scores, np.array([0]))[0][0][0] == "own:second"


@pytest.mark.parametrize(("name", "cause"), [("other", "Check --signal"), ("word", "is a number"), ("label", "both")])
def test_what_cannot_be_a_signal_is_refused(name, cause):
    own, labels, outputs, _ = world(50, 0)
    with pytest.raises(InputError, match=cause):
        reference.fit(own | {"word": labels}, labels, **outputs, signals=[name])


def test_a_column_that_breaks_is_priced_across_a_swap_to_a_snapshot_with_a_signal():
    own, labels, outputs, _ = world(1_500, 0)
    table, stream = {"second": own["second"], "noise": own["noise"]}, Stream()
    before = reference.fit(table, labels, **outputs)
    after = reference.fit(table | {"agreeing": own["agreeing"]}, labels, **outputs, signals="agreeing")
    own, _, outputs, _ = world(1_000, 1)
    own["second"][480::4] = 0
    for snapshot, rows in ((before, slice(500)), (after, slice(500, None))):
        batch = batch_of(as_table(own | outputs), snapshot.manifest.inputs)[rows]
        stream.judge(snapshot, batch, batch.valid, Arrivals(np.zeros(500)))
    assert [change.features for change in stream.running] == [("second",)]
