"""`reference.bootstrap`: a monitor that starts with no label."""

import httpx
import numpy as np
import pytest

from harness.histories import Remembering
from harness.monitors import InMemory, tables
from harness.reviews import Seat
from harness.traffic import NUMBERS, traffic, write_reference
from monitor.formats import to_record
from monitor.messages.batching import batch_of_records
from monitor.metrics import Registry
from monitor.service.service import Service
from monitor.settings import PolicySettings, Settings
from monitor.snapshots.follower import InUse
from monitor.snapshots.refresh.bootstrap import describe_traffic
from monitor.snapshots.refresh.first_fit import Countdown
from monitor.snapshots.refresh.refit import refit
from monitor.snapshots.store import Store
from monitor.worker.judge import Judge
from monitor.worker.metrics import WorkerMetrics
from monitor.worker.watch import StreamWatch
from reference import InputError
from reference.core import NO_CLASS, Options
from reference.stats import augrc

BOOTSTRAP = {"bootstrap": True}


def as_records(bodies):
    return [to_record(body, "") for body in bodies]


def refreshed(folder, sample=(), reference=None, **overrides):
    settings = Settings(**tables(folder, reference=BOOTSTRAP | (reference or {}), **overrides))
    outcome, store = refit(settings, None, as_records(sample)), Store(settings.snapshots)
    return outcome, store.load(store.active())


def judged(snapshot, bodies):
    batch = batch_of_records(as_records(bodies), snapshot.manifest.inputs)
    return snapshot.judge(batch, batch.valid)


def without(records, *parts):
    return [{key: value for key, value in record.items() if key not in parts} for record in records]


def test_with_no_label_the_least_confident_are_reviewed_at_the_planned_rate(tmp_path):
    outcome, snapshot = refreshed(tmp_path, traffic(2000, seed=1)[0], policy={"review_rate": 0.2, "max_error": 0.2})
    records, _ = traffic(2000, seed=2)
    verdicts, doubt = judged(snapshot, records)[0], np.array([min(one["probabilities"].values()) for one in records])
    np.testing.assert_allclose(verdicts.risk, doubt, atol=0.002)
    assert 1 - verdicts.accepted.mean() == pytest.approx(0.2, abs=0.03)
    assert (set(verdicts.rests_on), verdicts.certified.any(), outcome.usable.audits) == ({"model_confidence"}, False, 0)
    assert snapshot.manifest.certificate.reason == "There are no labels yet."


def test_with_no_label_a_target_goes_by_what_the_model_claims(tmp_path):
    snapshot = refreshed(tmp_path, traffic(2000, seed=1)[0], policy={"max_error": 0.05})[1]
    verdicts = judged(snapshot, traffic(2000, seed=2)[0])[0]
    assert verdicts.risk[verdicts.accepted].mean() == pytest.approx(0.05, abs=0.005)


def test_costs_pick_the_reviews_from_the_start(tmp_path):
    records = [one | {"context": {"amount": 1 + 99 * (at % 10 == 0)}} for at, one in enumerate(traffic(1000, 1)[0])]
    verdicts = judged(refreshed(tmp_path, records, policy={"cost_scale": {"yes": "amount"}})[1], records)[0]
    large = np.arange(1000) % 10 == 0
    assert (~verdicts.accepted[large & (verdicts.prediction == "no")]).mean() > 0.7


@pytest.mark.parametrize("lacking", [["probabilities"], ["probabilities", "prediction"]])
def test_with_nothing_to_go_by_no_record_is_accepted(tmp_path, lacking):
    records = without(traffic(200, seed=1)[0], *lacking)
    verdicts = judged(refreshed(tmp_path, records)[1], records)[0]
    assert (set(verdicts.decision), set(verdicts.rests_on)) == ({"review"}, {"nothing"})
    assert list(verdicts.prediction) == [record.get("prediction") for record in records]


def test_a_model_that_gives_only_a_class_is_reviewed_at_the_planned_rate(tmp_path):
    snapshot = refreshed(tmp_path, without(traffic(200, seed=1)[0], "probabilities"), policy={"review_rate": 0.2})[1]
    records = without(traffic(2000, seed=2)[0], "probabilities")
    for at, record in enumerate(records):
        record |= {"id": f"customer-{at % 50}"} | ({"prediction": "maybe"} if at < 10 else {})
    metrics = WorkerMetrics(Registry("loans"))
    judge = Judge(PolicySettings(audit_rate=0.05), StreamWatch("loans", None, metrics), metrics)
    found = judge.decide(InUse.of(snapshot), as_records(records))
    decisions = found.verdicts.decision
    assert (set(decisions), set(decisions[:10]), set(decisions[found.audit])) == (
        {"review", "unreviewed"},
        {"review"},
        {"review"},
    )
    assert (decisions == "review").mean() == pytest.approx(snapshot.manifest.expected.review_rate, abs=0.03)
    assert snapshot.manifest.expected.review_rate == 0.2


@pytest.mark.slow
def test_training_rows_find_errors_and_neighbours_before_any_label(tmp_path):
    training = write_reference(tmp_path / "train.csv", rows=1500, seed=5)
    snapshot = refreshed(tmp_path, traffic(500, seed=1)[0], {"training": training})[1]
    records, labels = traffic(2000, seed=2)
    records[0]["features"]["x0"] = None
    verdicts, scores = judged(snapshot, records)
    wrong = verdicts.prediction != np.array(list(labels.values()))
    assert augrc(verdicts.risk, wrong) < 0.8 * augrc(
        np.array([min(r["probabilities"].values()) for r in records]), wrong
    )
    assert (set(verdicts.rests_on), verdicts.suspect_features[0]) == ({"training_rows"}, ["x0"])
    assert snapshot.nearest_rows(scores, np.arange(1))[0][0][0].startswith("training:")


def test_a_few_odd_records_do_not_decide_the_features():
    records, _ = traffic(300, seed=1)
    for record in records:
        record["features"] |= {"vector": [record["features"]["x0"], 1, 2], "label": "leaked"}
    records[0]["features"] |= {"x1": "n/a", "vector": [1], "stray": 1}
    records[1] = without([records[1]], "probabilities")[0]
    roles, rows, classes = describe_traffic(as_records(records), Options(), "The topic")
    kinds = {feature.name: feature.kind for feature in roles.schema.features}
    assert kinds == dict.fromkeys(NUMBERS, "number") | {"job": "text", "vector": "embedding"}
    assert (roles.schema.outputs, len(rows), classes) == ("probabilities", 298, ["no", "yes"])


def test_features_may_come_as_arrays(tmp_path):
    records = [one | {"features": list(one["features"].values())} for one in traffic(200, seed=1)[0]]
    snapshot = refreshed(tmp_path, records, {"ignore": ["x2"]})[1]
    assert "x2" not in snapshot.manifest.inputs.names
    assert "invalid" not in judged(snapshot, records)[0].decision


def test_labels_that_cannot_make_a_fit_say_why_and_the_first_snapshot_stays(desk, tmp_path):
    records, labels = traffic(400, seed=1)
    first = refreshed(tmp_path, records)[1].manifest.id
    desk.answer(records[:300], labels)  # none of them picked at random
    assert refreshed(tmp_path)[0].usable.audits == 0
    desk.label(*({"id": one["id"], "label": None} for one in records[:300]))
    desk.answer(records[300:], {one["id"]: one["prediction"] for one in records}, audit=True)
    outcome, snapshot = refreshed(tmp_path)
    assert (outcome.usable[:2], snapshot.manifest.id) == ((100, 0), first)


def test_the_countdown_says_what_is_really_lacking(desk, tmp_path):
    records, labels = traffic(400, seed=1)
    refreshed(tmp_path, records)
    wrong = [one for one in records[100:] if one["prediction"] != labels[one["id"]]]
    desk.answer(records[:60], {one["id"]: one["prediction"] for one in records}, audit=True)
    countdown, outcome = Countdown(desk.database, Registry("loans").readings("needed", "")), refreshed(tmp_path)[0]
    countdown.count_from(outcome.usable, outcome.stored, is_in_use=True)
    assert countdown.notices == [
        "Before the first fit: 60 of 100 random audits labeled; 0 of 5 of the model's errors found. "
        "No audit waits now: they come with new records."
    ]
    desk.answer(records[60:100], {one["id"]: one["prediction"] for one in records}, audit=True)
    for answered, notice in [
        (wrong[:1], "Before the first fit: 1 of 5 of the model's errors found."),
        (wrong[1:5], "The labels are being checked for the first fit."),
    ]:
        desk.answer(answered, labels)
        countdown.update()
        assert (countdown.notices, countdown.is_done) == ([notice], "checked" in notice)


@pytest.mark.slow
def test_classes_that_have_no_label_yet_stay_on_offer_after_the_first_fit(tmp_path):
    records, labels = traffic(1_000, seed=1)
    for at, record in enumerate(records):
        record["confidence"] = max(record.pop("probabilities").values())
        record["prediction"] = f"rare {at}" if at < 3 else record["prediction"]
    run = InMemory(tmp_path, reference=BOOTSTRAP, policy={"audit_rate": 0.15})
    run.send(records)
    with run.running():
        run.wait(lambda: run.metric("records_total") == len(records))
        run.label({one["id"]: labels[one["id"]] for one in run.read(run.topics.review)})
        run.wait(lambda: run.service.pipeline.follower.current.manifest.rests_on == "labels")
        offered = Seat(run.service.api_address).post("next").json()["classes"]
    assert {one["name"] for one in offered if not one["new"]} == {"no", "yes", "rare 0", "rare 1", "rare 2"}


def test_refusals_and_a_signal_of_the_users_last_from_the_first_day_into_the_first_fit(desk, tmp_path):
    records, labels = traffic(400, seed=1)
    for at, record in enumerate(records):
        record["features"]["agreeing"] = at % 3 + 2 * (labels[record["id"]] == record["prediction"])
        record |= {"prediction": NO_CLASS, "probabilities": None} if at % 25 == 0 else {}
    first = refreshed(tmp_path, records, {"signals": ["agreeing"]})[1]
    desk.answer(records, labels, audit=True)
    later = refreshed(tmp_path, records, {"signals": ["agreeing"]})[1]
    for snapshot in (first, later):
        verdicts = judged(snapshot, records)[0]
        assert (snapshot.manifest.classes, snapshot.manifest.inputs.names) == (["no", "yes"], [*NUMBERS, "job"])
        assert (set(verdicts.decision[::25]), set(verdicts.risk[::25])) == ({"review"}, {1.0})
    assert "own:agreeing" in later.scorer.risk_model.names


def test_a_topic_of_other_messages_is_an_error_with_the_remedy(tmp_path):
    run = InMemory(tmp_path, reference=BOOTSTRAP)
    run.send([{"colour": "red"}] * 120)
    with pytest.raises(InputError, match=r'"features" is missing\. Check \[input\]'), run.running():
        pass


@pytest.mark.slow
def test_from_an_empty_topic_to_a_snapshot_on_labels_with_no_other_step(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.snapshots.refresh.refresher._RETRY_SECONDS", 0.2)
    records, labels = traffic(1000, seed=1, version="v1")
    run = Remembering(tmp_path, reference=BOOTSTRAP)
    with Service([run.settings], run.connect) as run.service:
        curator, follower = run.service.pipeline.curator, run.service.pipeline.follower
        assert run.wait(curator.notices) == ["Nothing is scored until loans has 100 records. It has 0."]
        assert httpx.get(f"http://{run.service.metrics_address}/readyz", trust_env=False).status_code == 503
        run.remember(records)
        run.process(traffic(600, seed=2, prefix="broken", version="v1", zeroed=0.5)[0])
        assert run.metric("column_fault_ratio", feature="x0") > 0.3
        assert run.metric("column_fault_extra_error_ratio") is None
        assert run.metric("model_version_mismatches_total") == 0
        audits = [one["id"] for one in run.read(run.topics.verdicts) if one["audit"] and one["id"] in labels]
        run.label({name: labels[name] for name in audits[:60]})
        run.wait(lambda: run.metric("bootstrap_labels_needed") == 40)
        assert curator.notices()[0].startswith("Before the first fit: 60 of 100 random audits labeled")
        run.label({name: labels[name] for name in audits[60:]})
        run.wait(lambda: follower.current.manifest.rests_on == "labels" and "is done" in "".join(curator.notices()))
        assert (follower.current.manifest.model_version, follower.current.columns.values.shape[1]) == ("v1", 1000)
        assert (run.metric("bootstrap_labels_needed"), run.metric("version_snapshot_info")) == (None, 1)
        assert run.json("report")["overall"]["labeled"] == len(audits)
    assert {one["rests_on"] for one in run.read(run.topics.review)} == {"model_confidence"}


@pytest.mark.slow
def test_a_reference_file_takes_over_once_it_exists(tmp_path):
    run = InMemory(tmp_path, reference=BOOTSTRAP | {"path": tmp_path / "reference.csv", "refresh_seconds": 0.1})
    run.send(traffic(200, seed=1)[0])
    with run.running():
        assert run.service.pipeline.follower.current.manifest.rests_on == "model_confidence"
        note = run.refresh(lambda: write_reference(tmp_path / "reference.csv", rows=200))
        assert (note.held_back, run.store.manifest(note.id).rows) == (None, 200)
